use expweaver_node::Mailbox;
use expweaver_proto::v1::coordinator_service_server::{
    CoordinatorService, CoordinatorServiceServer,
};
use expweaver_proto::v1::{
    GetProgressRequest, GetProgressResponse, RegisterRequest, RegisterResponse,
};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::actor::Message;

pub(crate) fn routes(mailbox: Mailbox<Message>) -> Routes {
    Routes::new(CoordinatorServiceServer::new(Service(mailbox)))
}

struct Service(Mailbox<Message>);

#[tonic::async_trait]
impl CoordinatorService for Service {
    async fn register(
        &self,
        request: Request<RegisterRequest>,
    ) -> Result<Response<RegisterResponse>, Status> {
        let request = request.into_inner();
        let role = request.role().try_into()?;
        self.0.call(|reply| Message::Register(role, request.address, reply)).await?;
        Ok(Response::new(RegisterResponse {}))
    }

    async fn get_progress(
        &self,
        _: Request<GetProgressRequest>,
    ) -> Result<Response<GetProgressResponse>, Status> {
        Ok(Response::new(self.0.call(Message::Progress).await?.into()))
    }
}
