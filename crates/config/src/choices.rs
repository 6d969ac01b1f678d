//! Settings that take one of a few words.

use std::fmt;

use config::ValueKind;
use serde::{Deserialize, Serialize};

use crate::value::SettingValue;

/// Declares an enum that is written as the given words and read in any case. Words after
/// `refuses` get their own explanation in place of the list of choices.
macro_rules! choice {
    (
        $(#[$doc:meta])+
        pub enum $name:ident { $($(#[$variant_doc:meta])+ $variant:ident = $word:literal,)+ }
        $(refuses $refused:literal => $reason:literal;)*
    ) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])+ #[serde(rename = $word)] $variant,)+
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)+
                })
            }
        }

        impl SettingValue for $name {
            fn assign(&mut self, given: &ValueKind) -> Result<(), String> {
                *self = match given.to_string().trim().to_lowercase().as_str() {
                    $($word => Self::$variant,)+
                    $($refused => return Err($reason.into()),)*
                    _ => return Err(format!("must be one of {}", [$($word),+].join(", "))),
                };
                Ok(())
            }

            fn show(&self) -> String {
                self.to_string()
            }
        }
    };
}

choice! {
    /// The number type of the frozen weights.
    pub enum Precision {
        /// f32 on the CPU, bf16 on CUDA.
        Auto = "auto",
        /// Single precision.
        F32 = "f32",
        /// Half the memory of f32, with the same range.
        Bf16 = "bf16",
    }
}

choice! {
    /// How the learning rates change over a run.
    pub enum Schedule {
        /// The peak rate at every step.
        Constant = "constant",
        /// A linear warm-up, then a cosine decay.
        Cosine = "cosine",
    }
}

choice! {
    /// What the loss is averaged over.
    pub enum LossMode {
        /// Each answer's tokens, then the answers: every answer weighs the same.
        Sequence = "sequence",
        /// All the step's tokens: a longer answer weighs more.
        Token = "token",
    }
}

choice! {
    /// The memory that the policy decodes with.
    pub enum MemoryKind {
        /// Plain GRPO, with no summaries, bank or head.
        None = "none",
        /// Experience vectors, mixed into the final hidden state at every token.
        Latent = "latent",
    }
    refuses "procedural" => "this release does not have procedural memory; use none or latent";
}

choice! {
    /// The rollouts that become experience.
    pub enum SummaryOf {
        /// Every rollout.
        Every = "every",
        /// The best-rewarded rollout of each group.
        Best = "best",
        /// The rollouts that solved their problem.
        Successes = "successes",
    }
}
