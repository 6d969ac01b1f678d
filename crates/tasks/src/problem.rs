//! One problem, and the verdict on an attempt at it.

use sha2::{Digest, Sha256};

use crate::{TaskKind, answer, task};

/// A prompt, with all that is needed to score an answer to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// A hash of the prompt: never zero, and the same on every machine and in every run.
    pub id: u64,
    pub kind: TaskKind,
    /// The finished user message.
    pub prompt: String,
    /// The right answer: a text, a number in plain digits, or the letter that the prompt shows.
    pub reference: String,
    /// The options of a multiple-choice problem; otherwise empty.
    pub choices: Vec<Choice>,
    /// Where the row starts in its file, counting from 1.
    pub line: usize,
}

/// One option of a multiple-choice problem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The file's label, in capitals. The prompt shows a digit as the letter in that place.
    pub label: String,
    pub text: String,
}

/// What a completion earned.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub reward: f32,
    /// The final answer, normalised; `None` when the completion commits to none.
    pub answer: Option<String>,
}

impl Problem {
    /// Scores 1 when the completion's final answer is the reference, and 0 otherwise.
    pub fn score(&self, completion: &str) -> Verdict {
        task::score(self, &answer::without_thinking(completion))
    }

    pub(crate) fn id_of(prompt: &str) -> u64 {
        let digest = Sha256::digest(prompt);
        u64::from_be_bytes(std::array::from_fn(|index| digest[index])).max(1)
    }
}

impl Verdict {
    /// Compares two answers that were normalised the same way.
    pub(crate) fn compare(answer: Option<String>, reference: &str) -> Self {
        let right = answer.as_deref() == Some(reference);
        Self { reward: f32::from(right), answer }
    }
}
