//! The experience head at its start, in training, and far outside its usual range.

use expweaver_config::Precision;
use expweaver_model::{Decoder, Device, Optimizer, Retrieved, to_vec};
use expweaver_pretrained::Architecture;

use crate::compare::{assert_close, flattened, largest_gap};
use crate::noise::Noise;
use crate::toy::{Toy, WIDTH, architecture, requests};

const TOKENS: usize = 4;

fn untrained(model: &Architecture, projections: bool, min_retention: f64) -> Toy {
    let mut settings = Toy::settings();
    (settings.memory.projections, settings.memory.min_retention) = (projections, min_retention);
    let decoder = Decoder::random(model, 0, &Device::cpu(Precision::F32)).unwrap();
    Toy::untrained("fused", decoder, settings)
}

/// For states of all ones, both gates then have the logit `logit`.
fn set_gates(toy: &mut Toy, logit: f32, lambda: f32) {
    toy.policy.weights = toy.edited(&toy.policy.weights, |name, values| match name {
        "head.lambda" => values.fill(lambda),
        _ if name.ends_with("_gate.weight") => values.fill(logit / WIDTH as f32),
        _ => {}
    });
}

fn retrieved(size: f32) -> Retrieved {
    let vectors = Noise::new(0).matrix(TOKENS * 3, WIDTH).mul_scalar(size);
    Retrieved { vectors: vectors.reshape([TOKENS, 3, WIDTH]), skipped: vec![false; TOKENS] }
}

/// `state` fills the hidden states, and `neighbour` scales the retrieved vectors.
fn assert_finite_both_ways(toy: &Toy, state: f32, neighbour: f32, what: &str) {
    let hidden = toy.decoder.device().matrix(vec![state; TOKENS * WIDTH], WIDTH);
    let head = toy.policy.head().unwrap();
    let sampled = head.forward(hidden.clone(), retrieved(neighbour));
    let (output, tape) = head.forward_with_tape(hidden, retrieved(neighbour));
    let mut gradient = toy.policy.weights.zeros_like();
    let of_hidden = tape.backward(Noise::new(1).matrix(TOKENS, WIDTH), &mut gradient);
    assert_close(&to_vec(output), &to_vec(sampled), 1e-6, what);
    assert!(to_vec(of_hidden).iter().all(|x| x.is_finite()), "{what}: the states' gradient");
    assert!(flattened(&gradient).iter().all(|x| x.is_finite()), "{what}: the head's gradient");
}

#[test]
fn the_gate_and_its_gradients_stay_finite_at_extreme_logits_and_lambdas() {
    let mut toy = Toy::fused();
    let extremes = [-1e4, -200.0, -88.5, -30.0, -11.0, 0.0, 11.0, 30.0, 88.5, 200.0, 1e4];
    for logit in extremes {
        for lambda in extremes {
            set_gates(&mut toy, logit, lambda);
            assert_finite_both_ways(&toy, 1.0, 1.0, &format!("logit {logit}, λ {lambda}"));
        }
    }
}

#[test]
fn zero_states_and_zero_neighbours_keep_the_head_finite() {
    for (state, neighbour) in [(0.0, 1.0), (1.0, 0.0), (0.0, 0.0)] {
        assert_finite_both_ways(&Toy::fused(), state, neighbour, &format!("{state}, {neighbour}"));
    }
}

/// Here `a` rounds to 1 in f32, so `√(1 - a²)` taken as written would admit nothing.
#[test]
fn a_nearly_shut_gate_admits_as_much_experience_as_it_does_in_f64() {
    let mut toy = untrained(&architecture(), false, 0.98);
    let (logit, lambda) = (0.0, 20.0);
    set_gates(&mut toy, logit, lambda);
    // With three equal neighbours of mean zero and this length, the rescaled experience is ±1.
    let signs: Vec<f32> = (0..WIDTH).map(|at| if at % 2 == 0 { 1.0 } else { -1.0 }).collect();
    let device = toy.decoder.device();
    let vectors = device.matrix(signs.repeat(3), WIDTH).reshape([1, 3, WIDTH]);
    let mut hidden = vec![0.0; WIDTH];
    hidden[0] = (WIDTH as f32).sqrt();
    let retrieved = Retrieved { vectors, skipped: vec![false] };
    let output = toy.policy.head().unwrap().forward(device.matrix(hidden, WIDTH), retrieved);

    let log_retention = -8.0 * f64::from(-lambda).exp().ln_1p() * 0.5;
    let admitted = 0.5 * (-(2.0 * log_retention).exp_m1()).sqrt() as f32;
    let expected: Vec<f32> = signs[1..].iter().map(|sign| sign * admitted).collect();
    assert_close(&to_vec(output)[1..], &expected, 1e-5, "admitted experience");
}

#[test]
fn the_initial_retention_is_spread_between_its_minimum_and_0_999() {
    let model = Architecture { hidden_size: 512, layers: 1, ..architecture() };
    for least in [0.5, 0.95, 0.98] {
        let toy = untrained(&model, false, least);
        let (_, lambdas) =
            toy.policy.weights.values().find(|(name, _)| *name == "head.lambda").unwrap();
        let retention = |&lambda: &f32| (-8.0 * f64::from(-lambda).exp().ln_1p()).exp();
        let mut shares: Vec<f64> =
            lambdas.iter().map(|x| (retention(x) - least) / (0.999 - least)).collect();
        shares.sort_by(f64::total_cmp);
        for (rank, share) in shares.iter().enumerate() {
            assert!((0.0..=1.0).contains(share), "a retention lies outside [{least}, 0.999]");
            assert!((share - rank as f64 / 512.0).abs() < 0.08, "retentions are not uniform");
        }
    }
}

/// An adapter's A has no gradient until its B has left zero, hence two updates.
#[test]
fn two_updates_move_every_tensor_of_head_and_adapter() {
    for (projections, head_tensors) in [(false, 4), (true, 7)] {
        let mut toy = untrained(&architecture(), projections, 0.98);
        let (start, mut optimizer) = (toy.policy.clone(), Optimizer::new(&toy.policy));
        for _ in 0..2 {
            toy.update(&mut optimizer, &toy.roll_out(&requests()));
        }
        let moved: Vec<&str> = (start.weights.values().zip(toy.policy.weights.values()))
            .filter(|((_, before), (_, after))| largest_gap(before, after) > 1e-3)
            .map(|((name, _), _)| name)
            .collect();
        assert_eq!(moved.iter().filter(|name| name.starts_with("head.")).count(), head_tensors);
        assert_eq!(moved.len(), start.weights.values().count());
    }
}
