//! Log-probabilities of sampled tokens, a chunk of logits at a time.

use burn::tensor::Tensor;
use expweaver_model::{Decoder, Pick};

/// Scores tokens under the distribution that they were sampled from.
pub(crate) struct Scorer<'a> {
    pub(crate) decoder: &'a Decoder,
    pub(crate) picks: &'a [Pick<'a>],
    pub(crate) temperature: f32,
    pub(crate) chunk: usize,
}

impl Scorer<'_> {
    /// `states` has one row for each pick.
    pub(crate) fn log_probs(&self, states: &Tensor<2>) -> Vec<f32> {
        self.chunks(states).flat_map(|(_, _, log_probs, _)| log_probs).collect()
    }

    /// The gradient of `states`, where `slope` maps a pick's index and log-prob to the loss's
    /// derivative. Each chunk goes forwards and backwards before the next is made.
    pub(crate) fn backward(
        &self,
        states: &Tensor<2>,
        mut slope: impl FnMut(usize, f32) -> f32,
    ) -> Tensor<2> {
        let ops = self.decoder.device().ops();
        let parts = self.chunks(states).map(|(first, picks, log_probs, probabilities)| {
            let slopes: Vec<f32> =
                (first..).zip(log_probs).map(|(index, value)| slope(index, value)).collect();
            self.decoder.logits_backward(ops.log_probs_backward(
                probabilities,
                picks,
                self.temperature,
                &slopes,
            ))
        });
        Tensor::cat(parts.collect(), 0)
    }

    fn chunks(
        &self,
        states: &Tensor<2>,
    ) -> impl Iterator<Item = (usize, &[Pick<'_>], Vec<f32>, Tensor<2>)> {
        self.picks.chunks(self.chunk).enumerate().map(move |(index, picks)| {
            let first = index * self.chunk;
            let logits = self.decoder.logits(states.clone().narrow(0, first, picks.len()));
            let (log_probs, probabilities) =
                self.decoder.device().ops().log_probs(logits, picks, self.temperature);
            (first, picks, log_probs, probabilities)
        })
    }
}
