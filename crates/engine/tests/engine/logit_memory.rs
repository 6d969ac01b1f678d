//! The memory that logits take at a real vocabulary.

use expweaver_config::Precision;
use expweaver_model::Decoder;
use expweaver_pretrained::Architecture;

use crate::allocations::peak_bytes;
use crate::fixture::devices;
use crate::noise::Noise;
use crate::toy::{Toy, architecture, written};

const VOCABULARY: usize = 151_936;
const ROW_BYTES: usize = VOCABULARY * size_of::<f32>();

#[test]
fn logit_memory_follows_the_chunk_size_and_not_the_token_count_backward_included() {
    let model =
        Architecture { vocab_size: VOCABULARY, hidden_size: 8, layers: 1, ..architecture() };
    // The fused kernels work in place, and the plain operations hold a second copy.
    for ((ops, device), copies) in devices(Precision::F32).into_iter().zip([1, 2]) {
        let mut toy =
            Toy::untrained(ops, Decoder::random(&model, 0, &device).unwrap(), Toy::settings());
        let mut peak_rows = |tokens: usize, chunk: usize| {
            toy.settings.train.logit_chunk_tokens = chunk;
            let answer = Noise::new(0).tokens(tokens / 2, VOCABULARY);
            let rollouts =
                [0.0, 1.0].map(|reward| written(&answer, vec![-12.0; tokens / 2], reward));
            let groups = [toy.group(&[20, 30], rollouts.into())];
            let learn = || assert_eq!(toy.learn(&groups).report.trained_tokens, tokens);
            peak_bytes(learn).div_ceil(ROW_BYTES)
        };
        let [short, long, large_chunks] =
            [(16, 8), (128, 8), (128, 32)].map(|(tokens, chunk)| peak_rows(tokens, chunk));
        let rows = format!("{ops}: {short}, {long} and {large_chunks} rows of logits");
        assert!(long <= short + 2, "{rows}");
        assert!((8..=8 * copies + 3).contains(&long), "{rows}");
        assert!((32..=32 * copies + 3).contains(&large_chunks), "{rows}");
    }
}
