use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use sha2::{Digest, Sha256};

/// The random stream for one purpose and position, such as `("sample", [seed, step, slot])`.
///
/// Streams are derived, never carried, so a resumed run needs no generator state.
pub fn random_stream(purpose: &str, position: &[u64]) -> Xoshiro256PlusPlus {
    let mut hash = Sha256::new_with_prefix(purpose);
    position.iter().for_each(|part| hash.update(part.to_le_bytes()));
    Xoshiro256PlusPlus::from_seed(hash.finalize().into())
}
