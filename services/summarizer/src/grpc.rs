use std::time::Duration;

use expweaver_node::{Mailbox, leased};
use expweaver_proto::v1::summarizer_service_server::{SummarizerService, SummarizerServiceServer};
use expweaver_proto::v1::{SummarizeRequest, SummarizeResponse};
use expweaver_proto::{MAX_MESSAGE_BYTES, Replies, Role};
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
            SummarizerServiceServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES),
        );
    }
}

#[tonic::async_trait]
impl SummarizerService for Service {
    type SummarizeStream = Replies<SummarizeResponse>;

    async fn summarize(
        &self,
        request: Request<SummarizeRequest>,
    ) -> Result<Response<Self::SummarizeStream>, Status> {
        let SummarizeRequest { versions, seed, experiences } = request.into_inner();
        let versions = versions.try_into()?;
        let experiences =
            experiences.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?;
        let mailbox = self.mailbox.clone();
        Ok(leased(
            Role::Summarizer,
            self.heartbeat,
            |watch| async move {
                mailbox
                    .call(|reply| {
                        Message::Summarize(Lease { versions, seed, experiences, watch }, reply)
                    })
                    .await
            },
            |tokens, experience| SummarizeResponse {
                tokens,
                experience: experience.map(Into::into),
            },
        ))
    }
}
