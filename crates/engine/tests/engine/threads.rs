//! A run must be repeatable on a machine with another number of cores.

use burn::tensor::DType;
use expweaver_config::Precision;
use expweaver_model::{Decoder, Device, Optimizer, to_vec};
use expweaver_pretrained::Architecture;

use crate::noise::Noise;
use crate::product::VIEWS;
use crate::toy::{Toy, architecture, request};

fn assert_same_on_any_thread_count<T: PartialEq + Send>(work: impl Fn() -> T + Sync) {
    let [one, two, three] = [1, 2, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&work)
    });
    assert!(one == two, "two threads differ from one");
    assert!(one == three, "three threads differ from one");
}

#[test]
fn products_have_the_same_bits_on_one_two_and_three_threads() {
    for (rows, depth, columns) in [(67, 1700, 131), (1, 300, 1001), (500, 300, 3)] {
        for (left, right) in VIEWS.into_iter().flat_map(|left| VIEWS.map(|right| (left, right))) {
            let mut noise = Noise::new(0);
            let terms = [(depth, DType::BF16), (5, DType::F32)].map(|(depth, dtype)| {
                let left = left.draw(&mut noise, rows, depth, DType::F32);
                (left, right.draw(&mut noise, depth, columns, dtype))
            });
            assert_same_on_any_thread_count(|| {
                let product = Device::cpu(Precision::F32).ops().product(terms.to_vec());
                to_vec(product).into_iter().map(f32::to_bits).collect::<Vec<_>>()
            });
        }
    }
}

/// The model is wide enough that every kernel, and Burn's own sums, divide their work.
#[test]
fn a_training_step_has_the_same_bits_on_one_two_and_three_threads() {
    let model = Architecture {
        vocab_size: 3000,
        hidden_size: 576,
        intermediate_size: 300,
        layers: 1,
        ..architecture()
    };
    assert_same_on_any_thread_count(|| {
        let decoder = Decoder::random(&model, 0, &Device::cpu(Precision::F32)).unwrap();
        let mut toy = Toy::untrained("fused", decoder, Toy::settings()).disturbed();
        toy.settings.sampling.max_new_tokens = 40;
        let prompt = Noise::new(0).tokens(70, model.vocab_size);
        let groups = toy.roll_out(&[request(&prompt, 8, 0), request(&prompt[..50], 8, 1)]);
        let mut optimizer = Optimizer::new(&toy.policy);
        toy.update(&mut optimizer, &groups);
        (groups, optimizer.first_moment.sha256(), toy.policy.weights.sha256())
    });
}
