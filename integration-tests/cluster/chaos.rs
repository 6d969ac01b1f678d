//! Many random faults in one run. `CHAOS_SEED` picks other ones.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::family::{Family, with_workers};
use super::job::{JOB, assert_unbroken};
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;

const ROUNDS: usize = 50;

#[test]
#[ignore = "takes minutes"]
fn chaos_of_fifty_random_faults_changes_nothing() {
    let seed = std::env::var("CHAOS_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (sandbox, mut random) = (Sandbox::new(), StdRng::seed_from_u64(seed));
    let settings = ["memory.lag=2", "memory.capacity=100", "train.checkpoint_every=3"];
    let mut family = Family::start(&sandbox, &settings);
    wait_until("all children are listed", || family.members().len() == 6);
    for round in 0..ROUNDS {
        std::thread::sleep(Duration::from_millis(random.random_range(0..150)));
        let mut victims = family.members();
        victims.shuffle(&mut random);
        victims.truncate(if random.random_bool(0.25) { 2 } else { 1 });
        let roles: Vec<_> = victims.iter().map(|victim| &victim.role).collect();
        let kind = random.random_range(0..10);
        println!("seed {seed}, round {round}: fault {kind} for {roles:?}");
        match kind {
            0..6 => family.strike(&victims, libc::SIGKILL),
            6..8 => family.strike(&victims, libc::SIGSTOP),
            // A stall too short to count as a loss.
            _ => {
                victims.iter().for_each(|victim| victim.signal(libc::SIGSTOP));
                std::thread::sleep(Duration::from_millis(random.random_range(0..1000)));
                victims.iter().for_each(|victim| victim.signal(libc::SIGCONT));
            }
        }
        // Every other fault lands while the job may still be recovering from the one before.
        if round % 2 == 1 {
            family.advance(2);
        }
    }
    let length = format!("train.steps={}", family.interrupt()["steps"].as_u64().unwrap() + 2);
    let result = with_workers(&sandbox, "run", 2, JOB).set(&settings).set(&[&length]).json();
    assert_unbroken(&sandbox, "run", &result, &settings);
}
