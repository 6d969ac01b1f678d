//! The product as a user meets it: real processes, real sockets and real faults, on tiny models.
//!
//! Tests named `full_disk_` mount a tmpfs, and those named `real_data_` need `REAL_DATA_DIR` and
//! a pretrained model. Both kinds run only with `--ignored`.

mod ending;
mod process;
mod sandbox;

mod bad_input;
mod bank;
mod cluster;
mod commands;
mod crashes;
mod damage;
mod disk_space;
mod evaluation;
mod experience;
mod learning;
mod qdrant_server;
mod real_data;
mod refusals;
mod resuming;
mod roles;
mod settings;
mod supervision;
mod warnings;
