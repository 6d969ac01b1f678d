use expweaver_engine::EngineError;
use tonic::{Code, Status};

/// Why a role could not do what it was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The user's files or settings, or the request, are at fault.
    #[error("{0}")]
    BadInput(String),
    /// The role is gone, busy or has lost its state. Another try, or a recovery, may succeed.
    #[error("{0}")]
    Unavailable(String),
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
            Code::Aborted => Self::Fenced(message),
            Code::FailedPrecondition
            | Code::OutOfRange
            | Code::Unauthenticated
            | Code::Unimplemented => Self::Failed(message),
            // A broken connection surfaces under several codes.
            _ => Self::Unavailable(message),
        }
    }
}
