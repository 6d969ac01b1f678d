//! What the roles of one process share: the frozen model, the threads that run it, recent
//! policies, and the way that a role is supervised and served.

mod follower;
mod host;
mod lease;
mod running;
mod supervisor;

pub use follower::Follower;
pub use host::Host;
pub use lease::leased;
pub use running::Running;
pub use supervisor::{Mailbox, Reply, Supervisor, answer, supervise};
