//! Between prost's types and the project's own.

mod experience;
mod jobs;
mod leases;
mod trajectory;

use crate::Fault;

/// Proto3 makes every message field optional, so presence is checked here.
pub fn required<T>(field: Option<T>, name: &str) -> Result<T, Fault> {
    field.ok_or_else(|| Fault::BadInput(format!("the message has no {name}")))
}
