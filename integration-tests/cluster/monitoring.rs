//! Every role shows its work in Prometheus metrics and JSON logs.

use super::deployment::Deployment;
use crate::process::{Launch, json_lines};
use crate::sandbox::Sandbox;

#[test]
fn metrics_and_logs_of_every_role_count_the_work_that_was_done() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let leases_a_step = [("rollout", 4), ("summarizer", 2), ("bank", 2), ("learner", 1)];
    let workers = leases_a_step.map(|(role, _)| cluster.join(role));
    cluster.submit("job", &["train.steps=3"]).arg("--wait").json();

    for ((role, leases), worker) in leases_a_step.into_iter().zip(&workers) {
        assert_eq!(worker.leases(role), f64::from(3 * leases), "{role}");
        let log = json_lines(&worker.log());
        let logged = log.iter().filter(|line| line["role"] == role && line["ok"] == true);
        assert_eq!(logged.count(), 3 * leases as usize, "{role}");
        assert!(worker.page("/healthz").starts_with("HTTP/1.0 200"));
    }
    let generated: f64 = sandbox.series("runs/job", "generated_tokens").iter().sum();
    assert_eq!(workers[0].metric("lease_tokens_total{role=\"rollout\"}"), generated);

    let coordinator = &cluster.coordinator;
    assert_eq!(coordinator.metric("step"), 3.0);
    assert_eq!(coordinator.metric("bank_entries"), 12.0);
    assert_eq!(coordinator.metric("reward"), sandbox.series("runs/job", "reward_mean")[2]);
    assert!(coordinator.page("/metrics").ends_with("# EOF\n"));
    assert!(coordinator.page("/other").starts_with("HTTP/1.0 404"));
    let log = json_lines(&coordinator.log());
    assert!(log.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    assert_eq!(log.iter().filter(|line| line["target"] == "step").count(), 3);
}
