//! Workers pass weights on to one another, so that the learner's traffic does not grow with them.

use super::deployment::Deployment;
use super::job::assert_unbroken;
use super::service::Service;
use crate::process::Launch;
use crate::sandbox::Sandbox;

#[test]
fn with_eight_workers_the_learner_sends_at_most_four_copies_of_each_policy() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let settings = ["train.steps=3", "train.prompts_per_step=16", "memory.kind=none"];
    let workers = [(); 8].map(|()| cluster.join("rollout"));
    cluster.submit("job", &settings).json();
    cluster.wait_until("job", "all have joined", || cluster.coordinator.workers("rollout") == 8.0);
    let learner = cluster.join("learner");
    let result = cluster.job("watch job");

    let sent = |service: &Service| service.metric("weights_sent_total");
    assert!(sent(&learner) <= 4.0 * 3.0, "the learner sent {}", sent(&learner));
    assert_eq!(sent(&learner) + workers.iter().map(sent).sum::<f64>(), 8.0 * 3.0);
    assert_unbroken(&sandbox, "runs/job", &result, &settings);
}
