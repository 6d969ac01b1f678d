//! Data sets, prompts and rewards.
//!
//! A source names files (`source`), a file is a run of rows whatever its format (`rows`), and a
//! task turns a row into a [`Problem`] and a completion into a [`Verdict`] (`task`). A new format
//! touches only `rows`, and a new task only `task` and [`TaskKind`].

mod answer;
mod completions;
mod dataset;
mod error;
mod kind;
mod problem;
mod rows;
mod source;
mod task;
mod words;

pub use completions::read_completions;
pub use dataset::{Dataset, read_prompts};
pub use error::DataError;
pub use kind::TaskKind;
pub use problem::{Choice, Problem, Verdict};
pub use source::Split;
