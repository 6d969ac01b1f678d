//! The keys that summaries are stored under.

use expweaver_config::Precision;
use expweaver_engine::{Watch, embed};
use expweaver_model::{Decoder, Device};
use expweaver_pretrained::Architecture;

use crate::compare::{assert_close, dot};
use crate::noise::Noise;
use crate::toy::{Toy, VOCABULARY, architecture};

fn keys(toy: &Toy, texts: &[Vec<u32>]) -> Vec<Vec<f32>> {
    embed(&toy.decoder, Some(&toy.policy), texts, &Watch::default()).unwrap()
}

fn assert_keys_are_last_states(toy: &Toy, texts: &[Vec<u32>]) {
    let found = keys(toy, texts);
    assert_eq!(found.len(), texts.len());
    for (key, text) in found.iter().zip(texts) {
        let state = toy.last_state(text);
        let length = dot(&state, &state).sqrt() as f32;
        let expected: Vec<f32> = state.iter().map(|x| x / length).collect();
        assert!((dot(key, key) - 1.0).abs() < 1e-6);
        assert_close(key, &expected, 1e-5, &format!("{}, {} tokens", toy.name, text.len()));
    }
}

#[test]
fn a_key_is_the_last_state_at_unit_length() {
    let text = Noise::new(0).tokens(20, VOCABULARY);
    let nested = [20, 7, 20, 13].map(|length| text[..length].to_vec());
    for toy in Toy::both() {
        assert_keys_are_last_states(&toy, &nested);
        assert_keys_are_last_states(&toy, &[vec![9], text.clone(), vec![9]]);
        assert_keys_are_last_states(&toy, &[]);
    }
}

#[test]
fn texts_may_end_before_on_and_after_the_edge_of_a_prefill_pass() {
    let mut noise = Noise::new(0);
    for toy in Toy::both() {
        for lengths in [&[1024][..], &[1025], &[1023, 1, 2], &[600, 700, 748]] {
            let texts: Vec<_> = lengths.iter().map(|&n| noise.tokens(n, VOCABULARY)).collect();
            assert_keys_are_last_states(&toy, &texts);
        }
    }
}

#[test]
fn a_text_longer_than_the_models_context_is_keyed_by_its_start() {
    let model = Architecture { max_positions: 10, ..architecture() };
    let decoder = Decoder::random(&model, 0, &Device::cpu(Precision::F32)).unwrap();
    let toy = Toy::untrained("fused", decoder, Toy::settings());
    let text = Noise::new(0).tokens(25, VOCABULARY);
    assert_eq!(keys(&toy, &[text[..10].to_vec()]), keys(&toy, &[text]));
}
