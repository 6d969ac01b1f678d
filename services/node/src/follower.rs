use expweaver_engine::Replica;
use expweaver_proto::{Epoch, Fault, Versions};

use crate::Host;

/// A role's own copy of the bank's keys, kept up to date by deltas.
pub struct Follower {
    replica: Replica,
    /// A recovery reuses version numbers, so a copy from another epoch cannot be patched.
    epoch: Epoch,
}

impl Follower {
    pub fn new(host: &Host) -> Self {
        let replica = Replica::new(host.decoder.device(), host.decoder.architecture().hidden_size);
        Self { replica, epoch: Epoch::default() }
    }

    /// The copy at exactly the version named. It stays empty for a job with no memory.
    pub async fn at(&mut self, host: &Host, versions: &Versions) -> Result<&Replica, Fault> {
        let held = self.replica.version().filter(|_| self.epoch == versions.epoch);
        if let Some(wanted) = versions.bank.as_ref().filter(|wanted| held != Some(wanted.version)) {
            let bank = host.network.peer(&wanted.source)?;
            let delta = bank
                .changes(versions.epoch, held, wanted.version)
                .await
                .map_err(Fault::upstream)?;
            host.compute(|| self.replica.apply(delta))?;
            self.epoch = versions.epoch;
        }
        Ok(&self.replica)
    }
}
