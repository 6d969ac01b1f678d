//! What the roles of one process share: the frozen model, the threads that run it, recent
//! policies, and the way that a role is supervised and served.

mod follower;
mod host;
mod lease;
mod relay;
mod shelf;
mod supervisor;

pub use follower::Follower;
pub use host::{Host, model_fault, open_model};
pub use lease::leased;
pub use relay::add_weight_service;
pub use supervisor::{MAILBOX_LIMIT, Mailbox, Reply, Supervisor, answer, supervise};
