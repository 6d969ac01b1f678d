use expweaver_model::random_stream;
use rand::seq::SliceRandom;

/// The order of training problems: a fresh shuffle for each pass over the data. It follows from
/// the seed and the position alone, so a resume cannot skip or repeat any.
pub(crate) struct Order {
    seed: u64,
    pass: Option<u64>,
    shuffled: Vec<usize>,
}

impl Order {
    pub(crate) fn new(seed: u64, problems: usize) -> Self {
        Self { seed, pass: None, shuffled: vec![0; problems] }
    }

    /// The index of the problem that is trained on at `position`, counted from 0 over the run.
    pub(crate) fn at(&mut self, position: u64) -> usize {
        let length = self.shuffled.len();
        let pass = position / length as u64;
        if self.pass.replace(pass) != Some(pass) {
            self.shuffled = (0..length).collect();
            self.shuffled.shuffle(&mut random_stream("order", &[self.seed, pass]));
        }
        self.shuffled[(position % length as u64) as usize]
    }
}

/// The seed of one piece of work.
pub(crate) fn derived_seed(purpose: &str, position: &[u64]) -> u64 {
    rand::Rng::next_u64(&mut random_stream(purpose, position))
}
