//! What the bank holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{BankVersion, EntryId, KeyFault, PolicyVersion, ProblemId};

/// The name of the vector that retrieval uses.
pub const KEY: &str = "key";

/// One attempt at a problem, with the policy's summary of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Experience {
    /// The problem attempted, or zero for an experience that came from none.
    pub problem: ProblemId,
    /// The training step that sampled the attempt.
    pub step: u64,
    /// The policy that computed the vectors.
    pub policy: PolicyVersion,
    pub query: String,
    pub reasoning: String,
    pub answer: String,
    pub reference: String,
    pub summary: String,
    pub reward: f32,
    /// Embeddings by name. An entry of the bank has at least [`KEY`].
    pub vectors: BTreeMap<String, Vec<f32>>,
}

impl Experience {
    /// The vector that retrieval uses, once the experience has been embedded.
    pub fn key(&self) -> Option<&[f32]> {
        self.vectors.get(KEY).map(Vec::as_slice)
    }

    /// The key, if it is fit for a bank of the given width.
    pub fn checked_key(&self, dimensions: usize) -> Result<&[f32], KeyFault> {
        let key = self.key().ok_or(KeyFault::Missing)?;
        KeyFault::check(key, dimensions)?;
        Ok(key)
    }
}

/// How an entry reaches the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// Its key is mixed into the decoder's final state.
    #[default]
    Latent,
}

/// An experience that the bank has accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: EntryId,
    pub kind: EntryKind,
    /// How many times the entry has been rewritten since it was added.
    pub revision: u32,
    /// The first version of the bank to hold it.
    pub added: BankVersion,
    pub experience: Experience,
}
