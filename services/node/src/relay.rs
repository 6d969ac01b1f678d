use std::sync::Arc;

use expweaver_proto::v1::weight_service_server::{WeightService, WeightServiceServer};
use expweaver_proto::v1::{FetchWeightsRequest, FetchWeightsResponse};
use expweaver_proto::{METRICS, Replies, replies, required};
use tonic::service::RoutesBuilder;
use tonic::{Request, Response, Status};

use crate::Host;

/// Passes policies on to other processes. It needs no actor, so it answers while roles compute.
pub fn add_weight_service(host: &Arc<Host>, routes: &mut RoutesBuilder) {
    routes.add_service(WeightServiceServer::new(Relay(Arc::clone(host))));
}

struct Relay(Arc<Host>);

#[tonic::async_trait]
impl WeightService for Relay {
    type FetchWeightsStream = Replies<FetchWeightsResponse>;

    async fn fetch_weights(
        &self,
        request: Request<FetchWeightsRequest>,
    ) -> Result<Response<Self::FetchWeightsStream>, Status> {
        let files =
            self.0.policy_file(&required(request.into_inner().policy, "policy")?.into()).await?;
        METRICS.weights_sent.inc();
        Ok(replies(files.into_chunks().map(|chunk| FetchWeightsResponse { chunk: Some(chunk) })))
    }
}
