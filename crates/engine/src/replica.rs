//! A worker's own copy of the bank's keys, so that retrieval needs no network call.

use std::collections::HashSet;

use burn::tensor::Tensor;
use expweaver_config::MemorySettings;
use expweaver_memory::{BankVersion, Delta, EntryId, ProblemId};
use expweaver_model::{Device, Retrieved, to_vec};
use rayon::prelude::*;

use crate::EngineError;
use crate::error::ensure;

/// Rows are in ascending id order, so results do not depend on the deltas that built them.
pub struct Replica {
    device: Device,
    width: usize,
    version: Option<BankVersion>,
    entries: Vec<(EntryId, ProblemId)>,
    /// `[entries, width]`; `None` while there are none.
    keys: Option<Tensor<2>>,
}

/// A bank, and how to read it.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    pub replica: &'a Replica,
    pub settings: &'a MemorySettings,
}

impl Memory<'_> {
    /// False during the cold start, and when too few entries come from other problems.
    pub(crate) fn serves(&self, excluded: Option<ProblemId>) -> bool {
        let entries = &self.replica.entries;
        let mut usable = entries.iter().filter(|(_, problem)| Some(*problem) != excluded);
        entries.len() >= self.settings.min_entries && usable.nth(self.settings.top_k - 1).is_some()
    }
}

impl Replica {
    pub fn new(device: &Device, width: usize) -> Self {
        Self { device: device.clone(), width, version: None, entries: Vec::new(), keys: None }
    }

    /// `None` before the first delta.
    pub fn version(&self) -> Option<BankVersion> {
        self.version
    }

    pub fn apply(&mut self, delta: Delta) -> Result<(), EngineError> {
        let usable =
            |vector: &[f32]| vector.len() == self.width && vector.iter().all(|x| x.is_finite());
        ensure(
            delta.added.iter().all(|key| usable(&key.vector)),
            "a bank key does not fit the model",
        )?;
        let removed: HashSet<EntryId> = delta.removed.into_iter().collect();
        let kept: Vec<usize> = (0..self.entries.len())
            .filter(|&row| !delta.reset && !removed.contains(&self.entries[row].0))
            .collect();
        let added = delta.added.iter().map(|key| (key.id, key.problem));
        let entries: Vec<_> = kept.iter().map(|&row| self.entries[row]).chain(added).collect();
        ensure(entries.is_sorted_by(|a, b| a.0 < b.0), "bank ids must ascend")?;

        let mut parts = Vec::new();
        if let Some(keys) = self.keys.take().filter(|_| !kept.is_empty()) {
            let all_kept = kept.len() == self.entries.len();
            parts.push(if all_kept { keys } else { keys.select(0, self.device.indices(kept)) });
        }
        if !delta.added.is_empty() {
            let values = delta.added.into_iter().flat_map(|key| key.vector).collect();
            parts.push(self.device.matrix(values, self.width));
        }
        self.keys = parts.into_iter().reduce(|old, new| Tensor::cat(vec![old, new], 0));
        (self.entries, self.version) = (entries, Some(delta.version));
        Ok(())
    }

    /// Each state's `top_k` nearest entries by cosine, nearest first and ties to the oldest.
    ///
    /// Keys have unit length, so the dot product gives the cosine's order.
    pub fn search(
        &self,
        states: Tensor<2>,
        excluded: &[Option<ProblemId>],
        top_k: usize,
    ) -> Vec<Vec<EntryId>> {
        let Some(keys) = self.keys.clone() else {
            return vec![Vec::new(); excluded.len()];
        };
        let scores = to_vec(self.device.ops().product(vec![(states, keys.transpose())]));
        let nearest = |(scores, excluded): (&[f32], &Option<ProblemId>)| {
            let mut best: Vec<(f32, EntryId)> = Vec::with_capacity(top_k + 1);
            let mut bar = f32::NEG_INFINITY;
            for (&score, (id, problem)) in scores.iter().zip(&self.entries) {
                if score > bar && Some(*problem) != *excluded {
                    best.insert(best.partition_point(|(better, _)| *better >= score), (score, *id));
                    best.truncate(top_k);
                    bar = best.get(top_k - 1).map_or(bar, |(worst, _)| *worst);
                }
            }
            best.into_iter().map(|(_, id)| id).collect()
        };
        scores.par_chunks(self.entries.len()).zip(excluded).map(nearest).collect()
    }

    /// The vectors of each token's neighbours, or `None` if no token has any.
    pub(crate) fn gather(
        &self,
        neighbours: &[&[EntryId]],
    ) -> Result<Option<Retrieved>, EngineError> {
        let Some(&first) = neighbours.iter().flat_map(|ids| ids.first()).next() else {
            return Ok(None);
        };
        let top_k = neighbours.iter().map(|ids| ids.len()).max().unwrap_or_default();
        ensure(
            neighbours.iter().all(|ids| ids.is_empty() || ids.len() == top_k),
            "neighbour counts differ",
        )?;
        let row = |id: EntryId| {
            self.entries
                .binary_search_by_key(&id, |(id, _)| *id)
                .map_err(|_| EngineError::UnknownEntry(id))
        };
        let ids = neighbours
            .iter()
            .flat_map(|ids| (0..top_k).map(|i| ids.get(i).copied().unwrap_or(first)));
        let rows = self.device.indices(ids.map(row).collect::<Result<Vec<_>, _>>()?);
        Ok(self.keys.clone().map(|keys| Retrieved {
            vectors: keys.select(0, rows).reshape([neighbours.len(), top_k, self.width]),
            skipped: neighbours.iter().map(|ids| ids.is_empty()).collect(),
        }))
    }
}
