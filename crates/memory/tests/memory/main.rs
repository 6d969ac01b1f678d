mod export;
mod ledger;
mod snapshot;

use expweaver_memory::{
    BankVersion, Entry, EntryId, EntryKind, Experience, KEY, PolicyVersion, ProblemId,
};

/// An entry of 4 dimensions whose values are the awkward ones for a text format.
fn entry(id: u64) -> Entry {
    Entry {
        id: EntryId(id),
        kind: EntryKind::Latent,
        revision: 2,
        added: BankVersion(3),
        experience: Experience {
            problem: ProblemId(u64::MAX - id),
            step: 5,
            policy: PolicyVersion(4),
            query: "What is \"½\" of 8?\n".into(),
            reasoning: "八 ÷ 2\0\r\n🙂".into(),
            answer: "4".into(),
            reference: "four".into(),
            summary: format!("Halve it ({id})."),
            reward: 0.1,
            vectors: [
                (KEY.into(), vec![-0.0, 1e-45, f32::MAX, 7.038531e-26]),
                ("prompt".into(), vec![1.0 / id as f32]),
            ]
            .into(),
        },
    }
}

/// `==` would take -0.0 for 0.0.
fn bits(experience: &Experience) -> Vec<u32> {
    let values = experience.vectors.values().flatten();
    values.map(|value| value.to_bits()).collect()
}
