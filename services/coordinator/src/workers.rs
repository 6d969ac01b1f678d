//! The processes that have registered for the running job. Taking and freeing one costs the same
//! however many there are.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use expweaver_proto::{METRICS, Network, Peer, PolicyRef, Role};
use tokio::sync::Notify;

use crate::relays::Relays;

#[derive(Clone)]
pub(crate) struct Workers(Arc<Shared>);

struct Shared {
    pools: [(Mutex<Pool>, Notify); Role::ALL.len()],
    relays: Mutex<Relays>,
    timeout: Duration,
    heartbeat: Duration,
}

#[derive(Default)]
struct Pool {
    members: HashMap<String, Member>,
    /// Longest idle first. Entries of members that have left are skipped.
    idle: VecDeque<(String, u64)>,
    joined: u64,
}

struct Member {
    peer: Peer,
    heard: Instant,
    /// Tells this member from an earlier one at the same address.
    serial: u64,
}

/// Frees the worker when dropped.
pub(crate) struct Held<'a> {
    workers: &'a Workers,
    role: Role,
    serial: u64,
    pub(crate) peer: Peer,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.workers.pool(self.role).idle.push_back((self.peer.address().to_owned(), self.serial));
        self.workers.0.pools[self.role as usize].1.notify_one();
    }
}

impl Workers {
    pub(crate) fn new(network: &Network) -> Self {
        let (timeout, heartbeat) = (network.timeout(), network.heartbeat());
        Role::ALL.into_iter().for_each(|role| _ = METRICS.workers(role).set(0));
        Self(Arc::new(Shared {
            pools: Default::default(),
            relays: Mutex::default(),
            timeout,
            heartbeat,
        }))
    }

    fn pool(&self, role: Role) -> MutexGuard<'_, Pool> {
        self.0.pools[role as usize].0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn heartbeat(&self) -> Duration {
        self.0.heartbeat
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.0.timeout
    }

    /// Steps that are made again have the same hashes, but their relays may be gone.
    pub(crate) fn forget_relays(&self) {
        *self.0.relays.lock().unwrap_or_else(PoisonError::into_inner) = Relays::default();
    }

    pub(crate) fn has(&self, role: Role) -> bool {
        !self.pool(role).members.is_empty()
    }

    pub(crate) fn add(&self, role: Role, peer: &Peer) {
        let pool = &mut *self.pool(role);
        if let Some(member) = pool.members.get_mut(peer.address()) {
            member.heard = Instant::now();
            return;
        }
        pool.joined += 1;
        pool.members.insert(
            peer.address().to_owned(),
            Member { peer: peer.clone(), heard: Instant::now(), serial: pool.joined },
        );
        pool.idle.push_back((peer.address().to_owned(), pool.joined));
        METRICS.workers(role).set(pool.members.len() as i64);
        tracing::info!(target: "lease", role = role.name(), address = peer.address(), "A worker joined");
        self.0.pools[role as usize].1.notify_one();
    }

    /// A process that is alive registers again by itself.
    pub(crate) fn remove(&self, role: Role, address: &str) {
        let mut pool = self.pool(role);
        if pool.members.remove(address).is_some() {
            METRICS.workers(role).set(pool.members.len() as i64);
            tracing::info!(target: "lease", role = role.name(), address, "A worker left");
        }
    }

    /// The next free worker, once there is one.
    pub(crate) async fn take(&self, role: Role) -> Held<'_> {
        loop {
            let mut freed = std::pin::pin!(self.0.pools[role as usize].1.notified());
            freed.as_mut().enable();
            match self.try_take(role) {
                Some(held) => return held,
                None => freed.await,
            }
        }
    }

    fn try_take(&self, role: Role) -> Option<Held<'_>> {
        loop {
            let mut pool = self.pool(role);
            let (address, serial) = pool.idle.pop_front()?;
            match pool.members.get(&address).filter(|member| member.serial == serial) {
                Some(member) if member.heard.elapsed() < self.0.timeout => {
                    return Some(Held { workers: self, role, serial, peer: member.peer.clone() });
                }
                Some(_) => {
                    drop(pool);
                    self.remove(role, &address);
                }
                None => {}
            }
        }
    }

    /// `count` live holders of a role that has state, oldest first. Others stay as spares.
    pub(crate) async fn choose(&self, role: Role, count: usize) -> Vec<Peer> {
        let mut pause = Duration::from_millis(5);
        loop {
            let mut members: Vec<_> = self
                .pool(role)
                .members
                .values()
                .map(|member| (member.serial, member.peer.clone()))
                .collect();
            members.sort_by_key(|(serial, _)| *serial);
            let mut alive = Vec::new();
            for (_, peer) in members {
                if peer.is_alive().await {
                    alive.push(peer)
                } else {
                    self.remove(role, peer.address())
                }
                if alive.len() == count {
                    return alive;
                }
            }
            tokio::time::sleep(pause).await;
            pause = self.0.heartbeat.min(pause + pause / 4);
        }
    }

    /// `policy`, with the relays that `address` should fetch it through.
    pub(crate) fn routed(&self, policy: &PolicyRef, address: &str) -> PolicyRef {
        self.0.relays.lock().unwrap_or_else(PoisonError::into_inner).route(policy, address)
    }
}
