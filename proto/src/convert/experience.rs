use expweaver_memory::{EntryId, Experience, Key, PolicyVersion, ProblemId};

use crate::{Fault, v1};

impl From<Experience> for v1::Experience {
    fn from(experience: Experience) -> Self {
        let Experience {
            problem,
            step,
            policy,
            query,
            reasoning,
            answer,
            reference,
            summary,
            reward,
            vectors,
        } = experience;
        Self {
            kind: v1::EntryKind::Latent.into(),
            revision: 0,
            problem: problem.0,
            step,
            policy_version: policy.0,
            query,
            reasoning,
            answer,
            reference,
            reward,
            summary,
            vectors: vectors
                .into_iter()
                .map(|(name, values)| (name, v1::Vector { values }))
                .collect(),
        }
    }
}

impl TryFrom<v1::Experience> for Experience {
    type Error = Fault;

    fn try_from(wire: v1::Experience) -> Result<Self, Fault> {
        if wire.kind() != v1::EntryKind::Latent {
            return Err(Fault::bad_input("only latent experiences are supported"));
        }
        if !wire.reward.is_finite() {
            return Err(Fault::bad_input("an experience's reward is not finite"));
        }
        Ok(Self {
            problem: ProblemId(wire.problem),
            step: wire.step,
            policy: PolicyVersion(wire.policy_version),
            query: wire.query,
            reasoning: wire.reasoning,
            answer: wire.answer,
            reference: wire.reference,
            summary: wire.summary,
            reward: wire.reward,
            vectors: wire.vectors.into_iter().map(|(name, vector)| (name, vector.values)).collect(),
        })
    }
}

impl From<Key> for v1::Key {
    fn from(key: Key) -> Self {
        Self { id: key.id.0, problem: key.problem.0, vector: key.vector }
    }
}

impl From<v1::Key> for Key {
    fn from(key: v1::Key) -> Self {
        Self { id: EntryId(key.id), problem: ProblemId(key.problem), vector: key.vector }
    }
}
