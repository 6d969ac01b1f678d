//! A process that was given up for lost comes back, and does no harm.

use super::deployment::Deployment;
use super::link::{DETOUR, Link, behind_detour};
use crate::process::Launch;
use crate::sandbox::{ENDLESS, Sandbox};

/// A process with every worker role but `role`.
fn all_but(role: &str) -> String {
    let roles = ["rollout", "summarizer", "bank", "learner"];
    roles.into_iter().filter(|&other| other != role).collect::<Vec<_>>().join(",")
}

fn freezing_replacing_and_thawing_changes_nothing(role: &str) {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let (_others, mut first) = (cluster.join(&all_but(role)), cluster.join(role));
    cluster.submit("job", &[ENDLESS]).json();
    cluster.advance("job", 3);

    first.signal(libc::SIGSTOP);
    let second = cluster.join(role);
    cluster.advance("job", 3);
    assert!(second.leases(role) > 0.0);

    first.signal(libc::SIGCONT);
    cluster.wait_until("job", "it is back", || cluster.coordinator.workers(role) == 2.0);
    cluster.advance("job", 2);

    // The job now depends on the thawed process, whose state is from before the freeze.
    drop(second);
    cluster.advance("job", 3);
    cluster.pause_and_assert_unbroken("job");
}

#[test]
fn a_rollout_worker_that_is_frozen_replaced_and_thawed_changes_nothing() {
    freezing_replacing_and_thawing_changes_nothing("rollout");
}

#[test]
fn a_summarizer_that_is_frozen_replaced_and_thawed_changes_nothing() {
    freezing_replacing_and_thawing_changes_nothing("summarizer");
}

#[test]
fn a_bank_that_is_frozen_replaced_and_thawed_changes_nothing() {
    freezing_replacing_and_thawing_changes_nothing("bank");
}

#[test]
fn a_learner_that_is_frozen_replaced_and_thawed_changes_nothing() {
    freezing_replacing_and_thawing_changes_nothing("learner");
}

fn cutting_off_changes_nothing(role: &str) {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let outward = Link::open("127.0.0.1:0", &cluster.coordinator.address);
    let remote = cluster.join_via(&outward.address, &format!("{role} {DETOUR}"));
    let inward = Link::open(&remote.address, &behind_detour(&remote));
    let _others = cluster.join(&all_but(role));
    cluster.submit("job", &[ENDLESS]).json();
    cluster.advance("job", 3);

    let links = [outward, inward];
    links.iter().for_each(Link::cut);
    cluster.wait_until("job", "both ends notice", || {
        cluster.coordinator.workers(role) == 0.0
            && remote.log().contains("Waiting for the coordinator")
    });
    assert_eq!(cluster.job("status job")["state"], "running");
    links.iter().for_each(Link::heal);
    cluster.advance("job", 3);
    cluster.pause_and_assert_unbroken("job");
}

#[test]
fn a_link_to_a_rollout_worker_that_goes_silent_and_heals_changes_nothing() {
    cutting_off_changes_nothing("rollout");
}

#[test]
fn a_link_to_the_learner_that_goes_silent_and_heals_changes_nothing() {
    cutting_off_changes_nothing("learner");
}

#[test]
fn workers_join_and_leave_during_a_job_and_change_nothing() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let (_others, mut first) = (cluster.join("bank,learner"), cluster.join("rollout,summarizer"));
    cluster.submit("job", &[ENDLESS]).json();
    cluster.advance("job", 2);
    let second = cluster.join("rollout,summarizer");
    cluster.wait_until("job", "the newcomer works", || second.leases("rollout") > 0.0);
    first.signal(libc::SIGTERM);
    assert!(first.wait().success());
    cluster.advance("job", 2);
    assert_eq!(cluster.coordinator.metric("recoveries_total"), 0.0);
    cluster.pause_and_assert_unbroken("job");
}
