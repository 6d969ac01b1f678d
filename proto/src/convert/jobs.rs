use crate::{Directive, Fault, JobSpec, JobState, JobStatus, Offer, Progress, Role, required, v1};

/// Both directions between an enum and its wire twin, whose zero value means "not set".
macro_rules! twin_enum {
    ($name:ident: $($variant:ident),+) => {
        impl From<$name> for v1::$name {
            fn from(value: $name) -> Self {
                match value { $($name::$variant => Self::$variant,)+ }
            }
        }

        impl TryFrom<v1::$name> for $name {
            type Error = Fault;

            fn try_from(value: v1::$name) -> Result<Self, Fault> {
                match value {
                    $(v1::$name::$variant => Ok(Self::$variant),)+
                    v1::$name::Unspecified => required(None, stringify!($name)),
                }
            }
        }
    };
}

twin_enum!(Role: Rollout, Summarizer, Bank, Learner);
twin_enum!(JobState: Queued, Running, Paused, Cancelled, Finished, Failed);
twin_enum!(Directive: Pause, Resume, Cancel, Checkpoint);

/// Both directions between two structs with the same fields.
macro_rules! twin_struct {
    ($name:ident: $($field:ident),+) => {
        impl From<$name> for v1::$name {
            fn from($name { $($field),+ }: $name) -> Self {
                Self { $($field),+ }
            }
        }

        impl From<v1::$name> for $name {
            fn from(v1::$name { $($field),+ }: v1::$name) -> Self {
                Self { $($field),+ }
            }
        }
    };
}

twin_struct!(JobSpec: id, run, settings_json, model_sha256);
twin_struct!(Progress: step, steps, activity, checkpoint_step, reward, tokens_per_second, seconds_left);

impl From<Fault> for v1::Failure {
    fn from(fault: Fault) -> Self {
        Self { message: fault.to_string(), bad_input: matches!(fault, Fault::BadInput(_)) }
    }
}

impl From<v1::Failure> for Fault {
    fn from(v1::Failure { message, bad_input }: v1::Failure) -> Self {
        if bad_input { Self::BadInput(message) } else { Self::Failed(message) }
    }
}

impl From<Offer> for v1::RegisterRequest {
    fn from(Offer { roles, address, job, failure, leaving }: Offer) -> Self {
        let roles = roles.into_iter().map(|role| v1::Role::from(role).into()).collect();
        Self { roles, address, job, failure: failure.map(Into::into), leaving }
    }
}

impl TryFrom<v1::RegisterRequest> for Offer {
    type Error = Fault;

    fn try_from(request: v1::RegisterRequest) -> Result<Self, Fault> {
        let roles = request.roles().map(TryInto::try_into).collect::<Result<_, _>>()?;
        let v1::RegisterRequest { address, job, failure, leaving, .. } = request;
        Ok(Self { roles, address, job, failure: failure.map(Into::into), leaving })
    }
}

impl From<JobStatus> for v1::Job {
    fn from(JobStatus { name, state, progress, failure, outcome_json }: JobStatus) -> Self {
        Self {
            name,
            state: v1::JobState::from(state).into(),
            progress: Some(progress.into()),
            failure: failure.map(Into::into),
            outcome_json: outcome_json.unwrap_or_default(),
        }
    }
}

impl TryFrom<v1::Job> for JobStatus {
    type Error = Fault;

    fn try_from(job: v1::Job) -> Result<Self, Fault> {
        Ok(Self {
            state: job.state().try_into()?,
            name: job.name,
            progress: job.progress.unwrap_or_default().into(),
            failure: job.failure.map(Into::into),
            outcome_json: Some(job.outcome_json).filter(|json| !json.is_empty()),
        })
    }
}
