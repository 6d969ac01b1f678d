//! Which tokens a step trains on, and what each counts for.

use expweaver_config::LossMode;
use expweaver_engine::{Finish, Group, LossReport, Share, Watch, gradient};
use expweaver_model::Optimizer;

use crate::compare::{assert_close, assert_tensors_close, flattened};
use crate::toy::{STOP_TOKENS, Toy, requests, written};

const MODES: [LossMode; 2] = [LossMode::Sequence, LossMode::Token];
const PROMPT: [u32; 3] = [20, 30, 40];

/// A winning and a losing answer, whose advantages are ±1 / √2 but for ε.
fn contest(toy: &Toy, winner: &[u32], loser: &[u32]) -> Group {
    let rollout = |answer, reward| written(answer, toy.log_probs(&PROMPT, answer), reward);
    toy.group(&PROMPT, vec![rollout(winner, 1.0), rollout(loser, 0.0)])
}

fn with_constant_rewards(mut group: Group) -> Group {
    group.rollouts.iter_mut().for_each(|rollout| rollout.reward = 0.2);
    group
}

#[test]
fn the_stop_token_gets_gradient_even_when_its_id_is_zero() {
    for mut toy in Toy::both() {
        (toy.settings.train.beta, toy.settings.train.loss_mode) = (0.0, LossMode::Token);
        toy.settings.train.learning_rate = 1e-3;
        // The first token wins once and loses once, so only the stop token can teach anything.
        let stopped = [50, STOP_TOKENS[0]];
        assert!(toy.learn(&[contest(&toy, &[50], &[50])]).parameters.norm() < 1e-5);
        let groups = [contest(&toy, &stopped, &[50])];
        assert_eq!(toy.learn(&groups).report.trained_tokens, 3);

        let before = toy.log_probs(&PROMPT, &stopped)[1];
        toy.update(&mut Optimizer::new(&toy.policy), &groups);
        assert!(toy.log_probs(&PROMPT, &stopped)[1] > before + 0.05, "{}", toy.name);
    }
}

#[test]
fn a_long_wrong_answer_outweighs_a_short_right_one_only_in_token_mode() {
    let mut toy = Toy::fused();
    toy.settings.train.beta = 0.0;
    let groups = [contest(&toy, &[50], &[51, 52, 53])];
    let advantage = 0.5 / (0.5_f64.sqrt() + 1e-4);
    for (mode, expected) in MODES.into_iter().zip([0.0, advantage * (3.0 - 1.0) / 4.0]) {
        toy.settings.train.loss_mode = mode;
        let report = toy.learn(&groups).report;
        assert!((report.loss - expected).abs() < 1e-5, "{mode}: {report:?}");
        assert_eq!(report.kl, None);
    }
}

#[test]
fn a_constant_group_dilutes_the_gradient_by_its_share_unless_it_is_skipped() {
    let mut toy = Toy::fused();
    toy.settings.train.beta = 0.0;
    let mut groups = toy.roll_out(&requests()[..2]);
    groups[1] = with_constant_rewards(groups[1].clone());
    assert_eq!(groups.iter().map(Group::is_constant).collect::<Vec<_>>(), [false, true]);
    assert_eq!(toy.learn(&groups[1..]).parameters.norm(), 0.0);

    let alone = toy.learn(&groups[..1]).parameters;
    let half = toy.edited(&alone, |_, values| values.iter_mut().for_each(|x| *x /= 2.0));
    assert_tensors_close(&toy.learn(&groups).parameters, &half, 2e-5, "kept");
    toy.settings.train.skip_constant_groups = true;
    assert_tensors_close(&toy.learn(&groups).parameters, &alone, 0.0, "skipped");
}

#[test]
fn masking_a_truncated_answer_equals_removing_it() {
    for mode in MODES {
        let mut toy = Toy::fused();
        toy.settings.train.loss_mode = mode;
        let groups = toy.roll_out(&requests());
        let mut stopped = groups.clone();
        for group in &mut stopped {
            group.rollouts.retain(|rollout| rollout.completion.finish == Finish::Stop);
        }
        let [whole, removed] = [&groups, &stopped].map(|groups| toy.learn(groups));
        assert!((1..whole.report.trained_tokens).contains(&removed.report.trained_tokens));

        toy.settings.train.mask_truncated = true;
        let masked = toy.learn(&groups);
        assert_eq!(masked.report, removed.report);
        assert_eq!(masked.parameters.sha256(), removed.parameters.sha256());
    }
}

#[test]
fn a_batch_with_nothing_left_gives_a_zero_gradient_and_no_trained_tokens() {
    let mut toy = Toy::fused();
    let constant: Vec<_> =
        toy.roll_out(&requests()).into_iter().map(with_constant_rewards).collect();
    toy.settings.sampling.min_new_tokens = toy.settings.sampling.max_new_tokens;
    let truncated = toy.roll_out(&requests());
    (toy.settings.train.mask_truncated, toy.settings.train.skip_constant_groups) = (true, true);
    for groups in [constant, truncated, vec![toy.group(&PROMPT, Vec::new())], Vec::new()] {
        let found = toy.learn(&groups);
        assert_eq!(found.report, LossReport { kl: Some(0.0), ..LossReport::default() });
        assert_eq!(found.parameters.norm(), 0.0);
    }
}

#[test]
fn every_split_into_micro_batches_and_logit_chunks_gives_the_same_gradient() {
    for (mut toy, mode) in MODES.into_iter().flat_map(|mode| Toy::both().map(|toy| (toy, mode))) {
        toy.settings.train.loss_mode = mode;
        let mut groups = toy.roll_out(&requests());
        let whole = toy.learn(&groups);
        let tokens = groups.iter().map(|group| group.prompt.len() + group.generated_tokens()).sum();
        for budget in (1..=tokens).step_by(3) {
            toy.settings.train.micro_batch_tokens = budget;
            toy.settings.train.logit_chunk_tokens = 1 + budget % 7;
            groups.rotate_left(1);
            let (split, what) = (toy.learn(&groups), format!("{}, {mode}, {budget}", toy.name));
            assert_tensors_close(&split.parameters, &whole.parameters, 2e-5, &what);
            assert_eq!(split.report.trained_tokens, whole.report.trained_tokens);
            assert!((split.report.loss - whole.report.loss).abs() < 1e-6, "{what}");
            assert!((split.report.kl.unwrap() - whole.report.kl.unwrap()).abs() < 1e-6, "{what}");
        }
    }
}

#[test]
fn the_shares_of_any_number_of_learners_add_up_to_the_whole_step() {
    for mode in MODES {
        let mut toy = Toy::fused();
        toy.settings.train.loss_mode = mode;
        let groups = toy.roll_out(&requests());
        let whole = toy.learn(&groups);
        for learners in [2, 3, groups.len() + 2] {
            let Toy { decoder, policy, bank, settings, .. } = &toy;
            let learn = |share| {
                gradient(decoder, policy, bank, &groups, share, &settings.train, &Watch::default())
            };
            let parts: Vec<_> =
                (0..learners).map(|rank| learn(Share { rank, learners }).unwrap()).collect();
            assert!(
                parts.iter().all(|part| part.report.trained_tokens < whole.report.trained_tokens)
            );
            let add =
                |sum: Vec<f32>, part: Vec<f32>| sum.iter().zip(part).map(|(a, b)| a + b).collect();
            let sum = parts.iter().map(|part| flattened(&part.parameters)).reduce(add).unwrap();
            assert_close(&sum, &flattened(&whole.parameters), 1e-5, "the sum of the shares");
            let report = parts.iter().map(|part| part.report).reduce(LossReport::joined).unwrap();
            assert_eq!(report.trained_tokens, whole.report.trained_tokens);
            assert!((report.loss - whole.report.loss).abs() < 1e-5);
            assert!((report.kl.unwrap() - whole.report.kl.unwrap()).abs() < 1e-5);
        }
    }
}

/// At a low temperature, a policy's log-probs lie hundreds of nats from the reference's.
#[test]
fn log_ratios_beyond_200_keep_the_whole_gradient_finite() {
    for mut toy in Toy::both() {
        let mut groups = toy.roll_out(&requests());
        groups.iter_mut().for_each(|group| group.sampling.temperature = 0.002);
        groups[0].rollouts[0].completion.log_probs.fill(-1e4);
        toy.settings.train.beta = 1.0;
        let found = toy.learn(&groups);
        assert!(found.report.log_prob_gap > 200.0 && found.report.kl.unwrap() > 1e6);
        assert!(found.report.loss.is_finite() && found.parameters.norm().is_finite());
    }
}
