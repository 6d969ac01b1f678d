use std::sync::Arc;
use std::time::Duration;

use expweaver_memory::PolicyVersion;
use expweaver_node::{Mailbox, leased};
use expweaver_proto::v1::learner_service_server::{LearnerService, LearnerServiceServer};
use expweaver_proto::v1::{
    ExchangeRequest, ExchangeResponse, RestoreLearnerRequest, RestoreLearnerResponse,
    SaveLearnerRequest, SaveLearnerResponse, StepRequest, StepResponse,
};
use expweaver_proto::{
    Epoch, Files, MAX_MESSAGE_BYTES, Part, Replies, Ring, Role, receive, replies, required,
};
use tonic::service::RoutesBuilder;
use tonic::{Request, Response, Status, Streaming};

use crate::actor::Message;
use crate::ring::Inbox;

pub(crate) struct Service {
    pub(crate) mailbox: Mailbox<Message>,
    pub(crate) heartbeat: Duration,
    pub(crate) inbox: Arc<Inbox>,
}

impl Service {
    pub(crate) fn add_to(self, routes: &mut RoutesBuilder) {
        routes.add_service(
            LearnerServiceServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES),
        );
    }
}

#[tonic::async_trait]
impl LearnerService for Service {
    type StepStream = Replies<StepResponse>;

    type SaveLearnerStream = Replies<SaveLearnerResponse>;

    async fn step(
        &self,
        request: Request<Streaming<StepRequest>>,
    ) -> Result<Response<Self::StepStream>, Status> {
        let mut messages = request.into_inner();
        let first = required(messages.message().await?, "first message")?;
        let (versions, ring) =
            (first.versions.try_into()?, Ring { learners: first.ring, rank: first.rank as usize });
        let groups = receive(messages, |message| message.group).await?;
        let mailbox = self.mailbox.clone();
        Ok(leased(
            Role::Learner,
            self.heartbeat,
            |watch| async move {
                Ok(vec![
                    mailbox
                        .call(|reply| Message::Step(versions, ring, groups, watch, reply))
                        .await?,
                ])
            },
            |tokens, report| StepResponse { tokens, report: report.map(Into::into) },
        ))
    }

    async fn exchange(
        &self,
        request: Request<Streaming<ExchangeRequest>>,
    ) -> Result<Response<ExchangeResponse>, Status> {
        let mut messages = request.into_inner();
        let first = required(messages.message().await?, "first message")?;
        let part = Part {
            epoch: Epoch(first.epoch),
            policy: PolicyVersion(first.policy_version),
            round: first.round as usize,
        };
        let mut values = Vec::new();
        while let Some(message) = messages.message().await? {
            self.inbox.check_size(values.len() + message.values.len())?;
            values.extend(message.values);
        }
        self.inbox.deliver(part, values)?;
        Ok(Response::new(ExchangeResponse {}))
    }

    async fn save_learner(
        &self,
        request: Request<SaveLearnerRequest>,
    ) -> Result<Response<Self::SaveLearnerStream>, Status> {
        let epoch = Epoch(request.into_inner().epoch);
        let files = self.mailbox.call(|reply| Message::Save(epoch, reply)).await?;
        Ok(replies(files.into_chunks().map(|chunk| SaveLearnerResponse { chunk: Some(chunk) })))
    }

    async fn restore_learner(
        &self,
        request: Request<Streaming<RestoreLearnerRequest>>,
    ) -> Result<Response<RestoreLearnerResponse>, Status> {
        let mut messages = request.into_inner();
        let first = required(messages.message().await?, "first message")?;
        let files = Files::receive(messages, |message| message.chunk).await?;
        let (epoch, version) = (Epoch(first.epoch), PolicyVersion(first.policy_version));
        let weights_sha256 =
            self.mailbox.call(|reply| Message::Restore(epoch, version, files, reply)).await?;
        Ok(Response::new(RestoreLearnerResponse { weights_sha256 }))
    }
}
