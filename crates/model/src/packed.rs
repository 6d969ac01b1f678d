use std::ops::Range;

use expweaver_kernels::Span;

/// Pieces of many sequences laid end to end for one pass through the decoder, with no padding.
#[derive(Default)]
pub struct Packed {
    pub(crate) tokens: Vec<u32>,
    pub(crate) positions: Vec<usize>,
    /// Where each token's key and value go: a cache row, or without a cache the token's own row.
    pub(crate) key_rows: Vec<usize>,
    pub(crate) spans: Vec<Span>,
    pub(crate) wanted: Vec<usize>,
}

impl Packed {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    /// Adds tokens that continue the sequence held in the rows `before`, and returns their rows.
    pub fn push(&mut self, tokens: &[u32], before: &[Range<usize>]) -> Range<usize> {
        self.push_cached(tokens, before, self.len())
    }

    /// As [`Self::push`] for a pass with a cache: `before` names cache rows, and the new keys are
    /// written from `first_cache_row` on.
    pub fn push_cached(
        &mut self,
        tokens: &[u32],
        before: &[Range<usize>],
        first_cache_row: usize,
    ) -> Range<usize> {
        let queries = self.len()..self.len() + tokens.len();
        if !tokens.is_empty() {
            let start: usize = before.iter().map(Range::len).sum();
            let own = first_cache_row..first_cache_row + tokens.len();
            self.tokens.extend(tokens);
            self.positions.extend(start..start + tokens.len());
            self.key_rows.extend(own.clone());
            let keys = before.iter().cloned().chain([own]).collect();
            self.spans.push(Span { queries: queries.clone(), keys });
        }
        queries
    }

    /// Asks for the final states of these rows. They are returned in the order asked for.
    pub fn want(&mut self, rows: impl IntoIterator<Item = usize>) {
        self.wanted.extend(rows);
    }
}
