//! The kinds of task, and their names in settings and on the command line.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How a row becomes a prompt, and how a completion is scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskKind {
    /// The final answer must equal the reference text.
    Exact,
    /// The final answer must equal the reference number.
    Gsm8k,
    /// The final answer must pick the right option.
    Arc,
}

impl TaskKind {
    const ALL: [Self; 3] = [Self::Exact, Self::Gsm8k, Self::Arc];

    fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Gsm8k => "gsm8k",
            Self::Arc => "arc",
        }
    }
}

impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for TaskKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name.trim())).ok_or_else(
            || {
                let kinds = Self::ALL.map(Self::name).join(", ");
                format!("unknown task `{name}`: the tasks are {kinds}")
            },
        )
    }
}
