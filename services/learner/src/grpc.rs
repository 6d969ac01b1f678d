use std::sync::Arc;

use expweaver_memory::PolicyVersion;
use expweaver_node::{Mailbox, leased};
use expweaver_proto::v1::learner_service_server::{LearnerService, LearnerServiceServer};
use expweaver_proto::v1::{
    FetchWeightsRequest, FetchWeightsResponse, RestoreLearnerRequest, RestoreLearnerResponse,
    SaveLearnerRequest, SaveLearnerResponse, StepRequest, StepResponse,
};
use expweaver_proto::{Epoch, Files, MAX_MESSAGE_BYTES, Replies, receive, replies, required};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use crate::actor::Message;
use crate::published::Published;

pub(crate) fn routes(mailbox: Mailbox<Message>, published: Arc<Published>) -> Routes {
    Routes::new(
        LearnerServiceServer::new(Service { mailbox, published })
            .max_decoding_message_size(MAX_MESSAGE_BYTES),
    )
}

struct Service {
    mailbox: Mailbox<Message>,
    published: Arc<Published>,
}

#[tonic::async_trait]
impl LearnerService for Service {
    type StepStream = Replies<StepResponse>;
    type FetchWeightsStream = Replies<FetchWeightsResponse>;
    type SaveLearnerStream = Replies<SaveLearnerResponse>;

    async fn step(
        &self,
        request: Request<Streaming<StepRequest>>,
    ) -> Result<Response<Self::StepStream>, Status> {
        let mut messages = request.into_inner();
        let versions = required(messages.message().await?, "first message")?.versions.try_into()?;
        let groups = receive(messages, |message| message.group).await?;
        let mailbox = self.mailbox.clone();
        Ok(leased(
            |watch| async move {
                Ok(vec![mailbox.call(|reply| Message::Step(versions, groups, watch, reply)).await?])
            },
            |tokens, report| StepResponse { tokens, report: report.map(Into::into) },
        ))
    }

    async fn fetch_weights(
        &self,
        request: Request<FetchWeightsRequest>,
    ) -> Result<Response<Self::FetchWeightsStream>, Status> {
        let files = self.published.get(&request.into_inner().sha256)?;
        Ok(replies(files.into_chunks().map(|chunk| FetchWeightsResponse { chunk: Some(chunk) })))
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
