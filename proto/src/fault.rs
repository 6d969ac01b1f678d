use expweaver_engine::EngineError;
use serde::{Deserialize, Serialize};
use tonic::{Code, Status};

/// Why a role could not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The user's files or settings, or the request, are at fault.
    #[error("{0}")]
    BadInput(String),
    /// The role is gone or busy. Another worker may succeed.
    #[error("{0}")]
    Unavailable(String),
    /// Weights, bank or store are not in the state that the work needs. Only a recovery helps.
    #[error("{0}")]
    StateLost(String),
    /// A later recovery has taken over.
    #[error("{0}")]
    Fenced(String),
    #[error("{0}")]
    Failed(String),
}

impl Fault {
    pub fn bad_input(cause: impl ToString) -> Self {
        Self::BadInput(cause.to_string())
    }

    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }

    /// For a call that a worker makes: if that role is gone, the worker itself is not at fault.
    pub fn upstream(self) -> Self {
        match self {
            Self::Unavailable(cause) => Self::StateLost(cause),
            other => other,
        }
    }
}

impl From<EngineError> for Fault {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Cancelled => Self::Unavailable(error.to_string()),
            EngineError::NotFinite => Self::failed(error),
            _ => Self::bad_input(error),
        }
    }
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::BadInput(message) => Self::invalid_argument(message),
            Fault::Unavailable(message) => Self::unavailable(message),
            Fault::StateLost(message) => Self::not_found(message),
            Fault::Fenced(message) => Self::aborted(message),
            Fault::Failed(message) => Self::failed_precondition(message),
        }
    }
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        let message = status.message().to_owned();
        match status.code() {
            Code::InvalidArgument => Self::BadInput(message),
            Code::NotFound => Self::StateLost(message),
            Code::Aborted => Self::Fenced(message),
            Code::FailedPrecondition | Code::OutOfRange | Code::Unauthenticated => {
                Self::Failed(message)
            }
            // A process that has restarted serves no role until it has loaded the job.
            Code::Unimplemented => {
                Self::Unavailable("that process does not serve the role now".into())
            }
            // A broken connection surfaces under several codes, with its cause at the end of a chain.
            _ => {
                let causes = std::iter::successors(std::error::Error::source(&status), |cause| {
                    cause.source()
                });
                Self::Unavailable(causes.last().map_or(message, ToString::to_string))
            }
        }
    }
}
