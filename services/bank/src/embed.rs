use std::borrow::BorrowMut;

use expweaver_engine::{Watch, embed};
use expweaver_memory::{Experience, KEY, PolicyVersion};
use expweaver_model::Policy;
use expweaver_node::Host;
use expweaver_proto::Fault;

/// Each text's key under `policy`.
pub fn embed_texts(
    host: &Host,
    policy: &Policy,
    texts: &[&str],
    watch: &Watch,
) -> Result<Vec<Vec<f32>>, Fault> {
    host.compute(|| {
        let ids = |text: &&str| match host.chat.encode(text) {
            // The model may write only blanks, and every entry needs a key.
            Ok(ids) if ids.is_empty() => Ok(host.chat.stop_tokens()[..1].to_vec()),
            encoded => encoded.map_err(Fault::bad_input),
        };
        let texts = texts.iter().map(ids).collect::<Result<Vec<_>, _>>()?;
        Ok(embed(&host.decoder, Some(policy), &texts, watch)?)
    })
}

/// Gives each experience the key of its summary.
pub fn embed_experiences(
    host: &Host,
    policy: &Policy,
    version: PolicyVersion,
    experiences: &mut [impl BorrowMut<Experience>],
    watch: &Watch,
) -> Result<(), Fault> {
    let summaries: Vec<&str> =
        experiences.iter().map(|experience| experience.borrow().summary.as_str()).collect();
    let keys = embed_texts(host, policy, &summaries, watch)?;
    for (experience, key) in experiences.iter_mut().zip(keys) {
        let experience = experience.borrow_mut();
        experience.vectors = [(KEY.to_owned(), key)].into();
        experience.policy = version;
    }
    Ok(())
}
