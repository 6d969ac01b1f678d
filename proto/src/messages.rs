//! What roles say to one another, beyond groups and experiences.

use expweaver_memory::{BankVersion, PolicyVersion};
use expweaver_tasks::Problem;

use crate::Fault;

/// Raised by every recovery, and carried by every lease and write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(pub u64);

impl Epoch {
    /// Moves on to `seen`, or refuses it as out of date.
    pub fn admit(&mut self, seen: Self) -> Result<(), Fault> {
        if seen < *self {
            return Err(Fault::Fenced(format!(
                "epoch {} has been replaced by epoch {}",
                seen.0, self.0
            )));
        }
        *self = seen;
        Ok(())
    }

    /// For work on state, which belongs to the epoch that restored it. It never moves on.
    pub fn require(mut self, seen: Self) -> Result<(), Fault> {
        match seen > self {
            true => {
                Err(Fault::StateLost(format!("the role has not been restored in epoch {}", seen.0)))
            }
            false => self.admit(seen),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyRef {
    pub version: PolicyVersion,
    pub sha256: String,
    /// Where to fetch it, in order. Each source fetches from those after it.
    pub sources: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BankRef {
    pub version: BankVersion,
    pub source: String,
}

/// What a piece of work runs against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Versions {
    pub epoch: Epoch,
    pub policy: PolicyRef,
    pub bank: Option<BankRef>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub problem: Problem,
    pub samples: usize,
    pub seed: u64,
    pub exclude_own: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BankState {
    pub version: BankVersion,
    pub entries: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StepReport {
    pub weights_sha256: String,
    pub loss: expweaver_engine::LossReport,
    /// `None` when no update was made.
    pub gradient_norm: Option<f64>,
    pub learning_rate: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Rollout,
    Summarizer,
    Bank,
    Learner,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Rollout, Self::Summarizer, Self::Bank, Self::Learner];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rollout => "rollout",
            Self::Summarizer => "summarizer",
            Self::Bank => "bank",
            Self::Learner => "learner",
        }
    }
}

/// The learners of a step, and which of them is addressed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ring {
    pub learners: Vec<String>,
    pub rank: usize,
}

/// Names one message of the ring that adds up gradients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub epoch: Epoch,
    pub policy: PolicyVersion,
    pub round: usize,
}
