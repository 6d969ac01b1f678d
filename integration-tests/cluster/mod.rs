//! The roles as separate processes on loopback.
//!
//! The test named `chaos_` takes minutes, and runs only with `--ignored`.

mod deployment;
mod family;
mod job;
mod link;
mod service;

mod chaos;
mod confinement;
mod control;
mod learners;
mod monitoring;
mod outages;
mod quarantine;
mod relaying;
mod security;
mod staleness;
mod workers;
