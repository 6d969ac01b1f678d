//! Runs a batch of prompts into a cache, computing what they share only once.

use std::ops::Range;

use burn::tensor::Tensor;
use expweaver_model::{Decoder, KvCache, Packed, Policy};

use crate::error::{check_tokens, ensure};
use crate::{EngineError, Watch};

/// Tokens in one pass, which bounds activations however long the prompts are.
const PASS_TOKENS: usize = 1024;

/// How many leading tokens all prompts have in common, such as a system message. Each prompt keeps
/// at least its last token to itself.
pub(crate) fn shared_length<'a>(prompts: impl IntoIterator<Item = &'a [u32]>) -> usize {
    let prompts: Vec<&[u32]> = prompts.into_iter().collect();
    let common = |prompt: &&[u32]| {
        prompt.iter().zip(prompts[0]).take_while(|(a, b)| a == b).count().min(prompt.len() - 1)
    };
    if prompts.len() < 2 { 0 } else { prompts.iter().map(common).min().unwrap_or_default() }
}

pub(crate) struct Prefilled {
    pub(crate) cache: KvCache,
    /// The cache rows of each prompt.
    pub(crate) rows: Vec<[Range<usize>; 2]>,
    /// Each prompt's last state, `[prompts, d_model]`.
    pub(crate) states: Tensor<2>,
    pub(crate) first_spare_row: usize,
}

/// The cache lives for one batch, so it can never outlive the weights that filled it.
pub(crate) fn prefill(
    decoder: &Decoder,
    policy: Option<&Policy>,
    prompts: &[&[u32]],
    spare_rows: usize,
    watch: &Watch,
) -> Result<Prefilled, EngineError> {
    for prompt in prompts {
        ensure(!prompt.is_empty(), "a prompt has no tokens")?;
        check_tokens(prompt, decoder.architecture().vocab_size)?;
    }
    let shared = shared_length(prompts.iter().copied());
    let mut used = shared;
    let mut place = |prompt: &&[u32]| {
        let start = used;
        used += prompt.len() - shared;
        [0..shared, start..used]
    };
    let rows: Vec<_> = prompts.iter().map(&mut place).collect();
    let mut cache = decoder.new_cache(used + spare_rows);

    let own = prompts
        .iter()
        .zip(&rows)
        .map(|(prompt, [before, own])| (&prompt[shared..], before.clone(), own.clone()));
    let pieces = std::iter::once((&prompts[0][..shared], 0..0, 0..shared)).chain(own);
    let (mut batch, mut states) = (Packed::default(), Vec::new());
    for (piece, (mut tokens, before, own)) in pieces.enumerate() {
        while !tokens.is_empty() {
            let next_row = own.end - tokens.len();
            let now;
            (now, tokens) = tokens.split_at(tokens.len().min(PASS_TOKENS - batch.len()));
            let placed = batch.push_cached(now, &[before.clone(), own.start..next_row], next_row);
            if piece > 0 && tokens.is_empty() {
                batch.want([placed.end - 1]);
            }
            if batch.len() == PASS_TOKENS || next_row + now.len() == used {
                watch.advance(0)?;
                states.extend(decoder.states(
                    &std::mem::take(&mut batch),
                    policy,
                    Some(&mut cache),
                ));
            }
        }
    }
    Ok(Prefilled { cache, rows, states: Tensor::cat(states, 0), first_spare_row: used })
}
