//! AdamW, its two learning rates and its guard.

use expweaver_config::TrainSettings;
use expweaver_model::{Optimizer, Parameters, Update};
use serde::Deserialize;

use crate::compare::{assert_close, assert_tensors_close, dot, largest_gap};
use crate::fixture;
use crate::toy::{Toy, requests};

/// The fixture's values are spread over adapter and head, which one norm must clip together.
const HOLDERS: [&str; 2] = ["model.layers.1.mlp.up_proj.lora_B.weight", "head.query"];

fn spread(toy: &Toy, values: &[f32]) -> Parameters {
    let half = values.len() / 2;
    toy.edited(&toy.policy.weights.zeros_like(), |name, tensor| {
        if let Some(index) = HOLDERS.iter().position(|holder| *holder == name) {
            tensor[..half].copy_from_slice(&values[index * half..][..half]);
        }
    })
}

fn hashes(toy: &Toy, optimizer: &Optimizer) -> ([String; 3], u64) {
    let parts = [&toy.policy.weights, &optimizer.first_moment, &optimizer.second_moment];
    (parts.map(Parameters::sha256), optimizer.updates)
}

#[test]
fn clipped_adamw_steps_equal_those_of_pytorch() {
    #[derive(Deserialize)]
    struct Expected {
        learning_rate: f64,
        weight_decay: f64,
        max_grad_norm: f64,
        start: Vec<f32>,
        steps: Vec<Step>,
    }
    #[derive(Deserialize)]
    struct Step {
        gradient: Vec<f32>,
        after: Vec<f32>,
    }

    let expected: Expected = fixture::json("adamw.json");
    for share in [1.0, 0.25] {
        let settings = TrainSettings {
            learning_rate: expected.learning_rate / share,
            head_learning_rate: expected.learning_rate / share,
            weight_decay: expected.weight_decay,
            max_grad_norm: expected.max_grad_norm,
            ..Default::default()
        };
        let mut toy = Toy::fused();
        toy.policy.weights = spread(&toy, &expected.start);
        let mut optimizer = Optimizer::new(&toy.policy);
        for step in &expected.steps {
            let gradient = spread(&toy, &step.gradient);
            let update = optimizer.step(&mut toy.policy, gradient, &settings, share);
            let norm = dot(&step.gradient, &step.gradient).sqrt();
            assert!(
                matches!(update, Update::Applied { gradient_norm } if (gradient_norm - norm).abs() < 1e-5)
            );
            assert_tensors_close(&toy.policy.weights, &spread(&toy, &step.after), 1e-6, "AdamW");
        }
    }
}

/// Adam's first step moves a weight by its learning rate, whatever the gradient's size.
#[test]
fn adapter_and_head_each_move_at_their_own_rate() {
    for (adapter, head) in [(1e-3, 2e-2), (0.0, 2e-2), (1e-3, 0.0)] {
        let mut toy = Toy::fused();
        (toy.settings.train.learning_rate, toy.settings.train.head_learning_rate) = (adapter, head);
        let start = toy.policy.clone();
        toy.update(&mut Optimizer::new(&start), &toy.roll_out(&requests()));
        for ((name, before), (_, after)) in start.weights.values().zip(toy.policy.weights.values())
        {
            let rate = if name.starts_with("head.") { head } else { adapter };
            assert_close(&[largest_gap(&before, &after)], &[rate as f32], 1e-3, name);
        }
    }
}

#[test]
fn a_gradient_that_is_not_finite_leaves_weights_and_optimizer_untouched() {
    let mut toy = Toy::fused();
    toy.settings.train.weight_decay = 0.1;
    let (groups, mut optimizer) = (toy.roll_out(&requests()), Optimizer::new(&toy.policy));
    toy.update(&mut optimizer, &groups);
    let before = hashes(&toy, &optimizer);
    for poison in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        for values in [[poison, 1.0], [1.0, poison]] {
            let gradient = spread(&toy, &values);
            let update = optimizer.step(&mut toy.policy, gradient, &toy.settings.train, 1.0);
            assert!(matches!(update, Update::NotFinite));
            assert_eq!(hashes(&toy, &optimizer), before);
        }
    }
}

#[test]
fn an_optimizer_restored_from_its_files_takes_the_same_next_step() {
    let [mut unbroken, mut resumed] = [Toy::fused(), Toy::fused()];
    let groups = unbroken.roll_out(&requests());
    let mut optimizer = Optimizer::new(&unbroken.policy);
    unbroken.update(&mut optimizer, &groups);

    let [weights, first_moment, second_moment] =
        [&unbroken.policy.weights, &optimizer.first_moment, &optimizer.second_moment].map(|part| {
            let bytes = part.to_safetensors();
            Parameters::from_safetensors(&resumed.shape, &bytes, resumed.decoder.device()).unwrap()
        });
    resumed.policy.weights = weights;
    let mut restored = Optimizer { first_moment, second_moment, updates: optimizer.updates };
    unbroken.update(&mut optimizer, &groups);
    resumed.update(&mut restored, &groups);
    assert_eq!(hashes(&resumed, &restored), hashes(&unbroken, &optimizer));
}
