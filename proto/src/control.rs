//! Calls to the coordinator.

use futures::StreamExt;
use futures::stream::BoxStream;

use crate::network::Link;
use crate::v1::control_service_client::ControlServiceClient;
use crate::v1::coordinator_service_client::CoordinatorServiceClient;
use crate::{Directive, Fault, JobSpec, JobStatus, MAX_MESSAGE_BYTES, Offer, Peer, required, v1};

fn status(job: Option<v1::Job>) -> Result<JobStatus, Fault> {
    required(job, "job")?.try_into()
}

impl Peer {
    fn control(&self) -> ControlServiceClient<Link> {
        ControlServiceClient::new(self.link()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// Returns the job that the process should have loaded.
    pub async fn register(&self, offer: Offer) -> Result<Option<JobSpec>, Fault> {
        let response = CoordinatorServiceClient::new(self.link())
            .register(v1::RegisterRequest::from(offer))
            .await?;
        Ok(response.into_inner().job.map(Into::into))
    }

    pub async fn submit(&self, name: &str, settings_json: String) -> Result<JobStatus, Fault> {
        status(
            self.control()
                .submit_job(v1::SubmitJobRequest { name: name.into(), settings_json })
                .await?
                .into_inner()
                .job,
        )
    }

    pub async fn jobs(&self) -> Result<Vec<JobStatus>, Fault> {
        self.control()
            .list_jobs(v1::ListJobsRequest {})
            .await?
            .into_inner()
            .jobs
            .into_iter()
            .map(TryInto::try_into)
            .collect()
    }

    pub async fn job(&self, name: &str) -> Result<JobStatus, Fault> {
        status(
            self.control().get_job(v1::GetJobRequest { name: name.into() }).await?.into_inner().job,
        )
    }

    pub async fn watch(
        &self,
        name: &str,
    ) -> Result<BoxStream<'static, Result<JobStatus, Fault>>, Fault> {
        let changes =
            self.control().watch_job(v1::WatchJobRequest { name: name.into() }).await?.into_inner();
        Ok(changes.map(|change| status(change?.job)).boxed())
    }

    pub async fn direct(&self, name: &str, directive: Directive) -> Result<JobStatus, Fault> {
        let request = v1::DirectJobRequest {
            name: name.into(),
            directive: v1::Directive::from(directive).into(),
        };
        status(self.control().direct_job(request).await?.into_inner().job)
    }

    /// Pieces of files, each with its file's path within the run folder.
    pub async fn results(
        &self,
        name: &str,
    ) -> Result<BoxStream<'static, Result<(String, bytes::Bytes), Fault>>, Fault> {
        let chunks = self
            .control()
            .fetch_results(v1::FetchResultsRequest { name: name.into() })
            .await?
            .into_inner();
        Ok(chunks
            .map(|reply| required(reply?.chunk, "chunk").map(|chunk| (chunk.name, chunk.data)))
            .boxed())
    }
}
