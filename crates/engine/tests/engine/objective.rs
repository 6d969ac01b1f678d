//! Advantages, the loss of one token and the schedule, against worked examples.

use expweaver_config::{LossMode, Schedule, TrainSettings};
use expweaver_objective::{TokenInput, group_advantages, rate_share, token_loss, token_weights};

use crate::compare::assert_close;

fn on_policy(advantage: f32) -> TokenInput {
    TokenInput { policy: -2.0, before_update: -2.0, sampler: -2.0, reference: None, advantage }
}

#[test]
fn any_constant_group_gets_exact_zeros() {
    for reward in [0.0, 0.1, 0.2, 1.0 / 3.0, -7.3, 1e-30, 3e38] {
        for size in 0..40 {
            assert_eq!(group_advantages(&vec![reward; size]), vec![0.0; size]);
        }
    }
}

#[test]
fn advantages_are_scores_in_sample_deviations() {
    // The mean is 0.25 and the deviation 0.5.
    let expected = [0.75, -0.25, -0.25, -0.25].map(|centred| centred / 0.5001);
    assert_close(&group_advantages(&[1.0, 0.0, 0.0, 0.0]), &expected, 1e-6, "advantages");
}

#[test]
fn token_weights_match_a_worked_example_in_each_loss_mode() {
    assert_eq!(token_weights(&[1, 2, 5], LossMode::Sequence), [1.0 / 3.0, 1.0 / 6.0, 1.0 / 15.0]);
    assert_eq!(token_weights(&[1, 2, 5], LossMode::Token), [0.125; 3]);
}

#[test]
fn clipping_stops_only_a_ratio_that_has_moved_the_way_its_advantage_pulls() {
    for (ratio, advantage, loss, gradient) in [
        (1.1, 2.0, -2.2, -2.2),
        (1.5, 2.0, -2.4, 0.0),
        (0.5, 2.0, -1.0, -1.0),
        (1.5, -2.0, 3.0, 3.0),
        (0.5, -2.0, 1.6, 0.0),
    ] {
        let token = TokenInput { policy: -2.0 + f32::ln(ratio), ..on_policy(advantage) };
        let found = token_loss(token, &TrainSettings::default());
        assert_close(&[found.loss, found.gradient], &[loss, gradient], 1e-6, "clipping");
    }
}

#[test]
fn a_token_is_weighted_by_the_truncated_ratio_of_learner_to_sampler() {
    for (ratio, weight) in [(0.25, 0.25), (1.5, 1.5), (5.0, 2.0)] {
        let token = TokenInput { sampler: -2.0 - f32::ln(ratio), ..on_policy(1.0) };
        let found = token_loss(token, &TrainSettings::default());
        assert_close(&[found.loss, found.gradient], &[-weight; 2], 1e-6, "importance");
    }
}

#[test]
fn log_ratios_of_200_keep_a_tokens_loss_and_gradient_finite() {
    let gaps = [-200.0, 0.0, 200.0];
    for index in 0..27 {
        let [before_update, sampler, reference] = [1, 3, 9].map(|n| gaps[index / n % 3] - 200.0);
        for advantage in [-1.5, 0.0, 1.5] {
            let reference = Some(reference);
            let token = TokenInput { policy: -200.0, before_update, sampler, reference, advantage };
            let found = token_loss(token, &TrainSettings::default());
            let finite = [found.loss, found.gradient, found.kl].iter().all(|x| x.is_finite());
            assert!(finite && found.kl >= 0.0, "{token:?} gives {found:?}");
        }
    }
}

#[test]
fn the_rate_warms_up_and_then_follows_half_a_cosine() {
    let settings = TrainSettings { steps: 6, warmup_share: 0.3, ..Default::default() };
    let shares: Vec<f32> = (1..=6).map(|step| rate_share(step, &settings) as f32).collect();
    assert_close(&shares, &[0.5, 1.0, 1.0, 0.853_553_4, 0.5, 0.146_446_6], 1e-6, "cosine");

    let constant = TrainSettings { schedule: Schedule::Constant, ..settings };
    assert!((1..=6).all(|step| rate_share(step, &constant) == 1.0));
}

#[test]
fn every_step_of_any_run_has_a_positive_rate_and_one_has_the_peak() {
    for steps in [1, 2, 3, 10, 1000] {
        for warmup_share in [0.0, 0.1, 0.99, 1.0] {
            let settings = TrainSettings { steps, warmup_share, ..Default::default() };
            let shares: Vec<f64> = (1..=steps).map(|step| rate_share(step, &settings)).collect();
            assert!(shares.iter().all(|&share| share > 0.0 && share <= 1.0));
            assert!(shares.contains(&1.0));
        }
    }
}
