use std::time::Duration;

use expweaver_node::{Mailbox, leased};
use expweaver_proto::v1::rollout_service_server::{RolloutService, RolloutServiceServer};
use expweaver_proto::v1::{SampleRequest, SampleResponse};
use expweaver_proto::{MAX_MESSAGE_BYTES, Replies, Role, required};
use tonic::service::RoutesBuilder;
use tonic::{Request, Response, Status};

use crate::actor::{Lease, Message};

pub(crate) struct Service {
    pub(crate) mailbox: Mailbox<Message>,
    pub(crate) heartbeat: Duration,
}

impl Service {
    pub(crate) fn add_to(self, routes: &mut RoutesBuilder) {
        routes.add_service(
            RolloutServiceServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES),
        );
    }
}

#[tonic::async_trait]
impl RolloutService for Service {
    type SampleStream = Replies<SampleResponse>;

    async fn sample(
        &self,
        request: Request<SampleRequest>,
    ) -> Result<Response<Self::SampleStream>, Status> {
        let request = request.into_inner();
        let versions = request.versions.try_into()?;
        let sampling = required(request.sampling, "sampling settings")?.into();
        let assignments =
            request.assignments.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?;
        let mailbox = self.mailbox.clone();
        Ok(leased(
            Role::Rollout,
            self.heartbeat,
            |watch| async move {
                mailbox
                    .call(|reply| {
                        Message::Sample(Lease { versions, sampling, assignments, watch }, reply)
                    })
                    .await
            },
            |tokens, group| SampleResponse { tokens, group: group.map(Into::into) },
        ))
    }
}
