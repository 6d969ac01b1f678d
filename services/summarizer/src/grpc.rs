use expweaver_node::{Mailbox, leased};
use expweaver_proto::v1::summarizer_service_server::{SummarizerService, SummarizerServiceServer};
use expweaver_proto::v1::{SummarizeRequest, SummarizeResponse};
use expweaver_proto::{MAX_MESSAGE_BYTES, Replies};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::actor::{Lease, Message};

pub(crate) fn routes(mailbox: Mailbox<Message>) -> Routes {
    Routes::new(
        SummarizerServiceServer::new(Service(mailbox)).max_decoding_message_size(MAX_MESSAGE_BYTES),
    )
}

struct Service(Mailbox<Message>);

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
        let mailbox = self.0.clone();
        Ok(leased(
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
