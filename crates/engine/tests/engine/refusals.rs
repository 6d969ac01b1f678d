//! Bad input ends in an error that names the fault, never in a panic or a silent NaN.

use expweaver_config::MemoryKind;
use expweaver_engine::{Completion, EngineError, Group, Share, Watch, embed, gradient};
use expweaver_memory::EntryId;
use expweaver_model::PolicyShape;

use crate::toy::{STOP_TOKENS, Toy, VOCABULARY, architecture, request, requests};

const UNKNOWN: u32 = VOCABULARY as u32;

#[track_caller]
fn assert_refused<T>(outcome: Result<T, EngineError>, words: &str) {
    let message = outcome.err().unwrap_or_else(|| panic!("accepted: {words}")).to_string();
    assert!(message.contains(words), "`{message}` does not say `{words}`");
}

fn answer(group: &mut Group) -> &mut Completion {
    let answers = group.rollouts.iter_mut().map(|rollout| &mut rollout.completion);
    answers.max_by_key(|answer| answer.tokens.len()).unwrap()
}

fn set_supports(group: &mut Group, support: fn(u32) -> Vec<u32>) {
    let answer = answer(group);
    answer.supports = answer.tokens.iter().copied().map(support).collect();
}

#[test]
fn a_group_that_no_sampler_could_have_made_is_refused() {
    type Damage = fn(&mut Group);
    let cases: [(Damage, &str); 19] = [
        (|group| group.prompt.clear(), "a prompt has no tokens"),
        (|group| group.prompt[0] = UNKNOWN, "token 61 is outside"),
        (|group| group.rollouts[0].reward = f32::NAN, "a reward is not finite"),
        (|group| group.sampling.temperature = f32::NAN, "temperature is out of range"),
        (|group| group.sampling.temperature = -1.0, "temperature is out of range"),
        (|group| group.sampling.temperature = 0.5, "temperatures differ"),
        (|group| group.sampling.top_p = 0.0, "top-p is out of range"),
        (|group| group.sampling.stop_tokens.push(UNKNOWN), "token 61 is outside"),
        (|group| *answer(group) = Completion::default(), "needs one log-prob"),
        (|group| answer(group).log_probs.push(0.0), "needs one log-prob"),
        (|group| answer(group).log_probs[0] = f32::NEG_INFINITY, "log-prob is not finite"),
        (|group| answer(group).tokens[0] = UNKNOWN, "token 61 is outside"),
        (|group| answer(group).supports.push(vec![9]), "needs one support"),
        (|group| set_supports(group, |_| Vec::new()), "outside its support"),
        (|group| set_supports(group, |token| vec![token, UNKNOWN]), "token 61 is outside"),
        (|group| answer(group).neighbours.push(EntryId(1)), "neighbour counts differ"),
        (|group| answer(group).neighbours.extend_from_within(..), "neighbour counts differ"),
        (|group| answer(group).neighbours[0] = EntryId(99), "entry 99"),
        (
            |group| {
                group.sampling.min_new_tokens = 1;
                answer(group).tokens[0] = STOP_TOKENS[0];
            },
            "outside its support",
        ),
    ];
    let toy = Toy::fused();
    let sound = toy.roll_out(&requests());
    for (damage, words) in cases {
        let mut groups = sound.clone();
        damage(&mut groups[1]);
        assert_refused(toy.try_learn(&groups), words);
    }
}

#[test]
fn rollouts_that_retrieved_need_their_bank_and_a_head() {
    let mut toy = Toy::fused();
    let groups = toy.roll_out(&requests());
    toy.fill_bank(Vec::new());
    assert_refused(toy.try_learn(&groups), "this version of the bank does not hold");
    toy.settings.memory.kind = MemoryKind::None;
    let headless = Toy::untrained("fused", toy.decoder, toy.settings);
    assert_refused(headless.try_learn(&groups), "has no head");
}

#[test]
fn a_prompt_that_is_empty_too_long_or_outside_the_vocabulary_is_refused() {
    let mut toy = Toy::fused();
    toy.settings.sampling.max_total_tokens = 8;
    for (prompt, words) in [(&[][..], "has no tokens"), (&[9, UNKNOWN], "token 61 is outside")] {
        assert_refused(toy.try_generate(&[request(&[9], 1, 0), request(prompt, 1, 0)]), words);
        assert_refused(embed(&toy.decoder, None, &[prompt.to_vec()], &Watch::default()), words);
    }
    assert_refused(toy.try_generate(&[request(&[9; 8], 1, 0)]), "the prompt has 8 tokens");
}

#[test]
fn a_diverged_policy_is_reported_and_not_sampled_from() {
    for tensor in ["model.layers.0.mlp.down_proj.lora_B.weight", "head.lambda", "head.query"] {
        for mut toy in Toy::both() {
            let groups = toy.roll_out(&requests());
            toy.policy.weights = toy.edited(&toy.policy.weights, |name, values| {
                if name == tensor {
                    values[0] = f32::NAN;
                }
            });
            assert_refused(toy.try_generate(&requests()), "not finite");
            let found = toy.learn(&groups);
            assert!(!found.parameters.norm().is_finite(), "{}, {tensor}", toy.name);
            assert!(!found.report.log_prob_gap.is_finite(), "{}, {tensor}", toy.name);
            let keys = embed(&toy.decoder, Some(&toy.policy), &[vec![9]], &Watch::default());
            assert_eq!(keys.is_ok(), tensor.starts_with("head."));
        }
    }
}

#[test]
fn cancelled_work_stops() {
    let (toy, watch) = (Toy::fused(), Watch::default());
    let groups = toy.roll_out(&requests());
    watch.cancel();
    let Toy { decoder, policy, bank, settings, .. } = &toy;
    assert_refused(toy.generator(&toy.sampling(), &watch).generate(&requests()), "cancelled");
    assert_refused(embed(decoder, None, &[vec![9]], &watch), "cancelled");
    assert_refused(
        gradient(decoder, policy, bank, &groups, Share::WHOLE, &settings.train, &watch),
        "cancelled",
    );
}

#[test]
fn a_head_count_that_does_not_divide_the_width_is_refused() {
    let mut settings = Toy::settings();
    settings.memory.heads = 5;
    let message = PolicyShape::new(&architecture(), &settings).err().unwrap().to_string();
    assert!(message.contains("memory.heads is 5") && message.contains("32"), "{message}");
}
