use std::time::Duration;

use expweaver_memory::{BankVersion, Delta};
use expweaver_node::{Mailbox, leased};
use expweaver_proto::v1::bank_service_server::{BankService, BankServiceServer};
use expweaver_proto::v1::{
    CommitRequest, CommitResponse, EmbedRequest, EmbedResponse, FetchChangesRequest,
    FetchChangesResponse, RestoreBankRequest, RestoreBankResponse, SaveBankRequest,
    SaveBankResponse,
};
use expweaver_proto::{Epoch, Files, MAX_MESSAGE_BYTES, Replies, Role, receive, replies, required};
use tonic::service::RoutesBuilder;
use tonic::{Request, Response, Status, Streaming};

use crate::actor::Message;

const KEYS_PER_MESSAGE: usize = 256;

pub(crate) struct Service {
    pub(crate) mailbox: Mailbox<Message>,
    pub(crate) heartbeat: Duration,
}

impl Service {
    pub(crate) fn add_to(self, routes: &mut RoutesBuilder) {
        routes
            .add_service(BankServiceServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES));
    }
}

#[tonic::async_trait]
impl BankService for Service {
    type EmbedStream = Replies<EmbedResponse>;
    type FetchChangesStream = Replies<FetchChangesResponse>;
    type SaveBankStream = Replies<SaveBankResponse>;

    async fn embed(
        &self,
        request: Request<EmbedRequest>,
    ) -> Result<Response<Self::EmbedStream>, Status> {
        let request = request.into_inner();
        let versions = request.versions.try_into()?;
        let batch =
            request.experiences.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?;
        let mailbox = self.mailbox.clone();
        Ok(leased(
            Role::Bank,
            self.heartbeat,
            |watch| async move {
                mailbox.call(|reply| Message::Embed(versions, batch, watch, reply)).await
            },
            |tokens, experience| EmbedResponse { tokens, experience: experience.map(Into::into) },
        ))
    }

    async fn commit(
        &self,
        request: Request<Streaming<CommitRequest>>,
    ) -> Result<Response<CommitResponse>, Status> {
        let mut messages = request.into_inner();
        let first = required(messages.message().await?, "first message")?;
        let batch = receive(messages, |message| message.experience).await?;
        let (epoch, onto) = (Epoch(first.epoch), BankVersion(first.onto_version));
        let state = self.mailbox.call(|reply| Message::Commit(epoch, onto, batch, reply)).await?;
        Ok(Response::new(CommitResponse { state: Some(state.into()) }))
    }

    async fn fetch_changes(
        &self,
        request: Request<FetchChangesRequest>,
    ) -> Result<Response<Self::FetchChangesStream>, Status> {
        let FetchChangesRequest { epoch, from_version, to_version } = request.into_inner();
        let changes = self.mailbox.call(|reply| {
            Message::Changes(
                Epoch(epoch),
                from_version.map(BankVersion),
                BankVersion(to_version),
                reply,
            )
        });
        let Delta { version, reset, removed, added } = changes.await?;
        let removed = removed.into_iter().map(|id| id.0).collect();
        let first = FetchChangesResponse { version: version.0, reset, removed, added: Vec::new() };
        let mut keys = added.into_iter().map(Into::into);
        let rest = std::iter::from_fn(move || {
            let added: Vec<_> = keys.by_ref().take(KEYS_PER_MESSAGE).collect();
            (!added.is_empty()).then(|| FetchChangesResponse { added, ..Default::default() })
        });
        Ok(replies(std::iter::once(first).chain(rest)))
    }

    async fn save_bank(
        &self,
        request: Request<SaveBankRequest>,
    ) -> Result<Response<Self::SaveBankStream>, Status> {
        let epoch = Epoch(request.into_inner().epoch);
        let files = self.mailbox.call(|reply| Message::Save(epoch, reply)).await?;
        Ok(replies(files.into_chunks().map(|chunk| SaveBankResponse { chunk: Some(chunk) })))
    }

    async fn restore_bank(
        &self,
        request: Request<Streaming<RestoreBankRequest>>,
    ) -> Result<Response<RestoreBankResponse>, Status> {
        let mut messages = request.into_inner();
        let epoch = Epoch(required(messages.message().await?, "first message")?.epoch);
        let files = Files::receive(messages, |message| message.chunk).await?;
        let state = self.mailbox.call(|reply| Message::Restore(epoch, files, reply)).await?;
        Ok(Response::new(RestoreBankResponse { state: Some(state.into()) }))
    }
}
