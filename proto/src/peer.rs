//! Calls to another role, in the project's own types.

use std::iter::once;
use std::time::{Duration, Instant};

use expweaver_engine::{Group, Sampling};
use expweaver_memory::{BankVersion, Delta, EntryId, Experience, PolicyVersion};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tonic::{Response, Status, Streaming};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::network::{Link, STALL_TIMEOUTS};
use crate::v1::bank_service_client::BankServiceClient;
use crate::v1::learner_service_client::LearnerServiceClient;
use crate::v1::rollout_service_client::RolloutServiceClient;
use crate::v1::summarizer_service_client::SummarizerServiceClient;
use crate::v1::weight_service_client::WeightServiceClient;
use crate::{
    Assignment, BankState, Epoch, Fault, Files, MAX_MESSAGE_BYTES, Part, PolicyRef, Ring,
    StepReport, Versions, required, v1,
};

const FLOATS_PER_MESSAGE: usize = 1 << 18;

/// The response stream of a server method.
pub type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub fn replies<T: Send + 'static>(
    messages: impl Iterator<Item = T> + Send + 'static,
) -> Response<Replies<T>> {
    Response::new(stream::iter(messages.map(Ok)).boxed())
}

/// Converts the item that each remaining message of a stream holds.
pub async fn receive<T, Wire, Item: TryFrom<Wire, Error = Fault>>(
    messages: Streaming<T>,
    item_of: fn(T) -> Option<Wire>,
) -> Result<Vec<Item>, Fault> {
    messages.map(|message| required(item_of(message?), "item")?.try_into()).try_collect().await
}

fn wire<T: Into<Wire> + Clone, Wire>(items: &[T]) -> Vec<Wire> {
    items.iter().cloned().map(Into::into).collect()
}

#[derive(Clone)]
pub struct Peer {
    address: String,
    link: Link,
    timeout: Duration,
}

macro_rules! client {
    ($peer:ident, $client:ident) => {
        $client::new($peer.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    };
}

impl Peer {
    pub(crate) fn new(address: &str, link: Link, timeout: Duration) -> Self {
        Self { address: address.to_owned(), link, timeout }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub(crate) fn link(&self) -> Link {
        self.link.clone()
    }

    /// Whether the process answers a health check in time.
    pub async fn is_alive(&self) -> bool {
        let mut client = HealthClient::new(self.link());
        matches!(
            tokio::time::timeout(self.timeout, client.check(HealthCheckRequest::default())).await,
            Ok(Ok(_))
        )
    }

    /// Follows a lease's heartbeats, and returns its `expected` results.
    async fn follow<T, Wire, Item: TryFrom<Wire, Error = Fault>>(
        &self,
        call: impl Future<Output = Result<Response<Streaming<T>>, Status>>,
        expected: usize,
        parts_of: fn(T) -> (u64, Option<Wire>),
    ) -> Result<Vec<Item>, Fault> {
        let lost = |how: &str| Fault::Unavailable(format!("{} {how}", self.address));
        let mut messages = call.await?.into_inner();
        let (mut items, mut done, mut advanced) = (Vec::new(), 0, Instant::now());
        while let Some(message) = tokio::time::timeout(self.timeout, messages.message())
            .await
            .map_err(|_| lost("went silent"))??
        {
            let (tokens, item) = parts_of(message);
            if tokens > done || item.is_some() {
                (done, advanced) = (tokens, Instant::now());
            } else if advanced.elapsed() > self.timeout * STALL_TIMEOUTS {
                return Err(lost("made no progress"));
            }
            items.extend(item.map(Item::try_from).transpose()?);
        }
        if items.len() == expected { Ok(items) } else { Err(lost("ended a lease early")) }
    }

    pub async fn sample(
        &self,
        versions: &Versions,
        sampling: &Sampling,
        assignments: &[Assignment],
    ) -> Result<Vec<Group>, Fault> {
        let request = v1::SampleRequest {
            versions: Some(versions.into()),
            sampling: Some(sampling.clone().into()),
            assignments: wire(assignments),
        };
        self.follow(
            client!(self, RolloutServiceClient).sample(request),
            assignments.len(),
            |reply| (reply.tokens, reply.group),
        )
        .await
    }

    pub async fn summarize(
        &self,
        versions: &Versions,
        seed: u64,
        batch: &[Experience],
    ) -> Result<Vec<Experience>, Fault> {
        let request = v1::SummarizeRequest {
            versions: Some(versions.into()),
            seed,
            experiences: wire(batch),
        };
        self.follow(
            client!(self, SummarizerServiceClient).summarize(request),
            batch.len(),
            |reply| (reply.tokens, reply.experience),
        )
        .await
    }

    pub async fn embed(
        &self,
        versions: &Versions,
        batch: &[Experience],
    ) -> Result<Vec<Experience>, Fault> {
        let request =
            v1::EmbedRequest { versions: Some(versions.into()), experiences: wire(batch) };
        self.follow(client!(self, BankServiceClient).embed(request), batch.len(), |reply| {
            (reply.tokens, reply.experience)
        })
        .await
    }

    pub async fn commit(
        &self,
        epoch: Epoch,
        onto: BankVersion,
        batch: Vec<Experience>,
    ) -> Result<BankState, Fault> {
        let first = v1::CommitRequest { epoch: epoch.0, onto_version: onto.0, experience: None };
        let rest = batch
            .into_iter()
            .map(|item| v1::CommitRequest { experience: Some(item.into()), ..Default::default() });
        let response = client!(self, BankServiceClient).commit(sent(first, rest)).await?;
        Ok(required(response.into_inner().state, "state")?.into())
    }

    pub async fn changes(
        &self,
        epoch: Epoch,
        from: Option<BankVersion>,
        to: BankVersion,
    ) -> Result<Delta, Fault> {
        let request = v1::FetchChangesRequest {
            epoch: epoch.0,
            from_version: from.map(|version| version.0),
            to_version: to.0,
        };
        let mut messages =
            client!(self, BankServiceClient).fetch_changes(request).await?.into_inner();
        let first = required(messages.message().await?, "first message")?;
        let removed = first.removed.into_iter().map(EntryId).collect();
        let mut delta = Delta {
            version: BankVersion(first.version),
            reset: first.reset,
            removed,
            added: Vec::new(),
        };
        while let Some(message) = messages.message().await? {
            delta.added.extend(message.added.into_iter().map(Into::into));
        }
        Ok(delta)
    }

    pub async fn save_bank(&self, epoch: Epoch) -> Result<Files, Fault> {
        let response = client!(self, BankServiceClient)
            .save_bank(v1::SaveBankRequest { epoch: epoch.0 })
            .await?;
        Files::receive(response.into_inner(), |reply| reply.chunk).await
    }

    pub async fn restore_bank(&self, epoch: Epoch, files: Files) -> Result<BankState, Fault> {
        let first = v1::RestoreBankRequest { epoch: epoch.0, chunk: None };
        let rest = files
            .into_chunks()
            .map(|chunk| v1::RestoreBankRequest { epoch: 0, chunk: Some(chunk) });
        let response = client!(self, BankServiceClient).restore_bank(sent(first, rest)).await?;
        Ok(required(response.into_inner().state, "state")?.into())
    }

    pub async fn step(
        &self,
        versions: &Versions,
        ring: Ring,
        groups: &[Group],
    ) -> Result<StepReport, Fault> {
        let first = v1::StepRequest {
            versions: Some(versions.into()),
            group: None,
            ring: ring.learners,
            rank: ring.rank as u32,
        };
        let rest = wire(groups)
            .into_iter()
            .map(|group| v1::StepRequest { group: Some(group), ..Default::default() });
        let mut client = client!(self, LearnerServiceClient);
        let reports = self
            .follow(client.step(sent(first, rest)), 1, |reply| (reply.tokens, reply.report))
            .await?;
        required(reports.into_iter().next(), "report")
    }

    pub async fn exchange(&self, part: Part, values: &[f32]) -> Result<(), Fault> {
        let first = v1::ExchangeRequest {
            epoch: part.epoch.0,
            policy_version: part.policy.0,
            round: part.round as u32,
            values: Vec::new(),
        };
        let rest = values
            .chunks(FLOATS_PER_MESSAGE)
            .map(|values| v1::ExchangeRequest { values: values.to_vec(), ..Default::default() });
        client!(self, LearnerServiceClient).exchange(sent(first, rest)).await?;
        Ok(())
    }

    pub async fn weights(&self, policy: PolicyRef) -> Result<Files, Fault> {
        let request = v1::FetchWeightsRequest { policy: Some(policy.into()) };
        let response = client!(self, WeightServiceClient).fetch_weights(request).await?;
        Files::receive(response.into_inner(), |reply| reply.chunk).await
    }

    pub async fn save_learner(&self, epoch: Epoch) -> Result<Files, Fault> {
        let request = v1::SaveLearnerRequest { epoch: epoch.0 };
        let response = client!(self, LearnerServiceClient).save_learner(request).await?;
        Files::receive(response.into_inner(), |reply| reply.chunk).await
    }

    /// Returns the restored weights' hash.
    pub async fn restore_learner(
        &self,
        epoch: Epoch,
        version: PolicyVersion,
        files: Files,
    ) -> Result<String, Fault> {
        let first =
            v1::RestoreLearnerRequest { epoch: epoch.0, policy_version: version.0, chunk: None };
        let rest = files
            .into_chunks()
            .map(|chunk| v1::RestoreLearnerRequest { chunk: Some(chunk), ..Default::default() });
        let response =
            client!(self, LearnerServiceClient).restore_learner(sent(first, rest)).await?;
        Ok(response.into_inner().weights_sha256)
    }
}

fn sent<T: Send + 'static>(
    first: T,
    rest: impl Iterator<Item = T>,
) -> stream::Iter<std::vec::IntoIter<T>> {
    stream::iter(once(first).chain(rest).collect::<Vec<T>>())
}
