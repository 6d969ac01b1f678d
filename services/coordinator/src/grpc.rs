use std::time::Duration;

use expweaver_config::Settings;
use expweaver_node::Mailbox;
use expweaver_proto::v1::control_service_server::{ControlService, ControlServiceServer};
use expweaver_proto::v1::coordinator_service_server::{
    CoordinatorService, CoordinatorServiceServer,
};
use expweaver_proto::v1::{
    DirectJobRequest, DirectJobResponse, FetchResultsRequest, FetchResultsResponse, FileChunk,
    GetJobRequest, GetJobResponse, ListJobsRequest, ListJobsResponse, RegisterRequest,
    RegisterResponse, SubmitJobRequest, SubmitJobResponse, WatchJobRequest, WatchJobResponse,
};
use expweaver_proto::{Fault, JobStatus, Offer, Replies};
use futures::{StreamExt, stream};
use tokio::task::block_in_place;
use tonic::service::RoutesBuilder;
use tonic::{Request, Response, Status};

use crate::actor::Message;
use crate::results;

/// Settings, names and addresses are all that arrives here.
const MAX_REQUEST_BYTES: usize = 64 << 10;
const WATCH_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct Service {
    pub(crate) mailbox: Mailbox<Message>,
    pub(crate) heartbeat: Duration,
}

impl Service {
    pub(crate) fn add_to(self, routes: &mut RoutesBuilder) {
        routes.add_service(
            CoordinatorServiceServer::new(self.clone())
                .max_decoding_message_size(MAX_REQUEST_BYTES),
        );
        routes.add_service(
            ControlServiceServer::new(self).max_decoding_message_size(MAX_REQUEST_BYTES),
        );
    }

    async fn status(&self, name: &str) -> Result<JobStatus, Fault> {
        self.mailbox.call(|reply| Message::Get(name.to_owned(), reply)).await
    }
}

#[tonic::async_trait]
impl CoordinatorService for Service {
    async fn register(
        &self,
        request: Request<RegisterRequest>,
    ) -> Result<Response<RegisterResponse>, Status> {
        let offer = Offer::try_from(request.into_inner())?;
        let (loaded, leaving) = (offer.job, offer.leaving);
        let mut spec = self.mailbox.call(|reply| Message::Register(offer, reply)).await?;
        // The reply is held for one heartbeat unless there is news, so a new job starts at once.
        if !leaving {
            let news = spec.wait_for(|spec| spec.as_ref().map_or(0, |spec| spec.id) != loaded);
            drop(tokio::time::timeout(self.heartbeat, news).await);
        }
        let job = spec.borrow().clone().map(Into::into);
        Ok(Response::new(RegisterResponse { job }))
    }
}

#[tonic::async_trait]
impl ControlService for Service {
    type WatchJobStream = Replies<WatchJobResponse>;
    type FetchResultsStream = Replies<FetchResultsResponse>;

    async fn submit_job(
        &self,
        request: Request<SubmitJobRequest>,
    ) -> Result<Response<SubmitJobResponse>, Status> {
        let SubmitJobRequest { name, settings_json } = request.into_inner();
        let settings: Box<Settings> = serde_json::from_str(&settings_json)
            .map_err(|error| Fault::BadInput(format!("settings_json: {error}")))?;
        let job = self.mailbox.call(|reply| Message::Submit(name, settings, reply)).await?;
        Ok(Response::new(SubmitJobResponse { job: Some(job.into()) }))
    }

    async fn list_jobs(
        &self,
        _: Request<ListJobsRequest>,
    ) -> Result<Response<ListJobsResponse>, Status> {
        let jobs = self.mailbox.call(Message::List).await?;
        Ok(Response::new(ListJobsResponse { jobs: jobs.into_iter().map(Into::into).collect() }))
    }

    async fn get_job(
        &self,
        request: Request<GetJobRequest>,
    ) -> Result<Response<GetJobResponse>, Status> {
        Ok(Response::new(GetJobResponse {
            job: Some(self.status(&request.into_inner().name).await?.into()),
        }))
    }

    async fn watch_job(
        &self,
        request: Request<WatchJobRequest>,
    ) -> Result<Response<Self::WatchJobStream>, Status> {
        let first = self.status(&request.into_inner().name).await?;
        let changes =
            stream::try_unfold((self.clone(), first.clone()), |(service, last)| async move {
                while last.state.is_active() {
                    tokio::time::sleep(WATCH_EVERY).await;
                    let now = service.status(&last.name).await?;
                    if now != last {
                        return Ok::<_, Status>(Some((now.clone(), (service, now))));
                    }
                }
                Ok(None)
            });
        let replies = stream::iter([Ok(first)])
            .chain(changes)
            .map(|job| Ok(WatchJobResponse { job: Some(job?.into()) }));
        Ok(Response::new(replies.boxed()))
    }

    async fn direct_job(
        &self,
        request: Request<DirectJobRequest>,
    ) -> Result<Response<DirectJobResponse>, Status> {
        let request = request.into_inner();
        let directive = request.directive().try_into()?;
        let job =
            self.mailbox.call(|reply| Message::Direct(request.name, directive, reply)).await?;
        Ok(Response::new(DirectJobResponse { job: Some(job.into()) }))
    }

    async fn fetch_results(
        &self,
        request: Request<FetchResultsRequest>,
    ) -> Result<Response<Self::FetchResultsStream>, Status> {
        let dir =
            self.mailbox.call(|reply| Message::Folder(request.into_inner().name, reply)).await?;
        let mut pieces = block_in_place(|| results::pieces(&dir))?;
        let replies = stream::iter(std::iter::from_fn(move || block_in_place(|| pieces.next())))
            .map(|piece| {
                let (name, data) = piece?;
                Ok(FetchResultsResponse { chunk: Some(FileChunk { name, data: data.into() }) })
            });
        Ok(Response::new(replies.boxed()))
    }
}
