//! Batched decoding. A prompt is run once for all of its answers, and an answer leaves the batch
//! as soon as it ends.

use std::ops::Range;

use burn::tensor::Tensor;
use expweaver_memory::{EntryId, ProblemId};
use expweaver_model::{Decoder, Packed, Policy, random_stream, to_vec};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::error::ensure;
use crate::prefix::{Prefilled, prefill};
use crate::sampler::draw;
use crate::{Completion, EngineError, Finish, Memory, Sampling, Watch};

pub struct Request {
    pub prompt: Vec<u32>,
    pub samples: usize,
    /// Names this request's random stream, so that its answers do not depend on the rest of the batch.
    pub seed: u64,
    /// A problem whose experiences this request must not retrieve.
    pub excluded: Option<ProblemId>,
}

pub struct Generator<'a> {
    pub decoder: &'a Decoder,
    pub policy: Option<&'a Policy>,
    pub memory: Option<Memory<'a>>,
    pub sampling: &'a Sampling,
    pub watch: &'a Watch,
}

struct Sequence {
    request: usize,
    budget: usize,
    first_cache_row: usize,
    retrieves: bool,
    excluded: Option<ProblemId>,
    stream: Xoshiro256PlusPlus,
    completion: Completion,
}

impl Sequence {
    fn is_open(&self) -> bool {
        self.completion.finish != Finish::Stop && self.completion.tokens.len() < self.budget
    }

    fn extend(&mut self, logits: &mut [f32], sampling: &Sampling) -> Result<(), EngineError> {
        let completion = &mut self.completion;
        let drawn = draw(logits, sampling, completion.tokens.len(), self.stream.random())?;
        completion.tokens.push(drawn.token);
        completion.log_probs.push(drawn.log_prob);
        completion.supports.extend(drawn.kept);
        if sampling.stop_tokens.contains(&drawn.token) {
            completion.finish = Finish::Stop;
        }
        Ok(())
    }

    fn push_last_token(&self, batch: &mut Packed, prompt: &[Range<usize>; 2]) {
        let tokens = &self.completion.tokens;
        let row = self.first_cache_row + tokens.len() - 1;
        let before = [prompt[0].clone(), prompt[1].clone(), self.first_cache_row..row];
        let placed = batch.push_cached(&tokens[tokens.len() - 1..], &before, row);
        batch.want(placed);
    }
}

impl Generator<'_> {
    /// The answers to each request. All are decoded as one batch.
    pub fn generate(&self, requests: &[Request]) -> Result<Vec<Vec<Completion>>, EngineError> {
        self.sampling.check(self.decoder.architecture().vocab_size)?;
        let (mut sequences, answer_rows) = self.sequences(requests)?;
        let mut answers = vec![Vec::new(); requests.len()];
        if sequences.is_empty() {
            return Ok(answers);
        }
        let prompts: Vec<&[u32]> =
            requests.iter().map(|request| request.prompt.as_slice()).collect();
        let Prefilled { mut cache, rows, states, first_spare_row } =
            prefill(self.decoder, self.policy, &prompts, answer_rows, self.watch)?;
        sequences.iter_mut().for_each(|sequence| sequence.first_cache_row += first_spare_row);

        let own_prompts =
            self.decoder.device().indices(sequences.iter().map(|sequence| sequence.request));
        let mut next = Some(states.select(0, own_prompts));
        let mut open: Vec<&mut Sequence> = sequences.iter_mut().collect();
        while let Some(states) = next.take() {
            let mut logits = to_vec(self.decoder.logits(self.recall(states, &mut open)?));
            let per_sequence =
                logits.par_chunks_mut(self.decoder.architecture().vocab_size).zip(&mut open);
            per_sequence
                .try_for_each(|(logits, sequence)| sequence.extend(logits, self.sampling))?;
            self.watch.advance(open.len())?;
            open.retain(|sequence| sequence.is_open());
            if !open.is_empty() {
                let mut batch = Packed::default();
                open.iter().for_each(|sequence| {
                    sequence.push_last_token(&mut batch, &rows[sequence.request])
                });
                next = self.decoder.states(&batch, self.policy, Some(&mut cache));
            }
        }
        sequences
            .into_iter()
            .for_each(|sequence| answers[sequence.request].push(sequence.completion));
        Ok(answers)
    }

    /// One sequence for each answer, and the cache rows that they need in all.
    fn sequences(&self, requests: &[Request]) -> Result<(Vec<Sequence>, usize), EngineError> {
        ensure(self.sampling.max_new_tokens > 0, "an answer needs at least one token")?;
        let limit = self.sampling.total_limit(self.decoder.architecture().max_positions);
        let (mut sequences, mut rows) = (Vec::new(), 0);
        for (index, request) in requests.iter().enumerate() {
            let budget =
                limit.saturating_sub(request.prompt.len()).min(self.sampling.max_new_tokens);
            if budget == 0 {
                return Err(EngineError::PromptTooLong { tokens: request.prompt.len(), limit });
            }
            let retrieves = self.memory.is_some_and(|memory| memory.serves(request.excluded));
            for sample in 0..request.samples {
                sequences.push(Sequence {
                    request: index,
                    budget,
                    first_cache_row: rows,
                    retrieves,
                    excluded: request.excluded,
                    stream: random_stream("sample", &[request.seed, sample as u64]),
                    completion: Completion::default(),
                });
                // The last token is never read back.
                rows += budget - 1;
            }
        }
        Ok((sequences, rows))
    }

    /// Retrieves for every open sequence, records the neighbours, and mixes them into the states.
    fn recall(
        &self,
        states: Tensor<2>,
        open: &mut [&mut Sequence],
    ) -> Result<Tensor<2>, EngineError> {
        let memory = self.memory.filter(|_| open.iter().any(|sequence| sequence.retrieves));
        let Some((memory, head)) = memory.zip(self.policy.and_then(Policy::head)) else {
            return Ok(states);
        };
        let excluded: Vec<_> = open.iter().map(|sequence| sequence.excluded).collect();
        let found = memory.replica.search(states.clone(), &excluded, memory.settings.top_k);
        let mut neighbours: Vec<&[EntryId]> = Vec::new();
        for (sequence, found) in open.iter_mut().zip(&found) {
            let used = if sequence.retrieves { found.as_slice() } else { &[] };
            sequence.completion.neighbours.extend(used);
            neighbours.push(used);
        }
        Ok(match memory.replica.gather(&neighbours)? {
            Some(retrieved) => head.forward(states, retrieved),
            None => states,
        })
    }
}
