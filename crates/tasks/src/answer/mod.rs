//! Finding the final answer in a completion: the parts that every task shares.
//!
//! A completion is read for one answer, never searched for the reference, so offering more
//! answers cannot raise the chance of a reward. Time is linear in the completion's length.

/// Declares a pattern that is compiled on first use.
macro_rules! pattern {
    ($(#[$doc:meta])* $name:ident = $($part:expr),+ $(,)?) => {
        $(#[$doc])*
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&[$($part),+].concat()).expect("the pattern is valid")
        });
    };
}
pub(crate) use pattern;

mod marks;
pub(crate) mod number;

/// A pattern for the words that bring in a second answer, after a first.
pub(crate) const OR_ELSE: &str = concat!(
    r"(?i:\b(?:(?:or|maybe|perhaps|possibly|alternatively",
    r"|(?:(?:but|though|although) )?it (?:could|might|may) (?:also )?be)\b[ ,]*)+",
    r"(?:it(?: is|'s) |even |else )?)",
);

/// What a passage says about the final answer.
pub(crate) enum Reading<T> {
    Answer(T),
    /// It offers more than one, which settles the matter: no earlier passage is consulted.
    Hedged,
}

impl<T> Reading<T> {
    pub(crate) fn answer(self) -> Option<T> {
        match self {
            Self::Answer(answer) => Some(answer),
            Self::Hedged => None,
        }
    }
}

/// Reads the last marked passage in which `read` finds anything.
pub(crate) fn last_marked<T>(
    completion: &str,
    read: impl Fn(&str) -> Option<Reading<T>>,
) -> Option<Reading<T>> {
    marks::marks(completion).into_iter().rev().find_map(|mark| {
        let reading = read(mark.text)?;
        Some(if mark.hedged { Reading::Hedged } else { reading })
    })
}

pattern! {
    /// A block that the token limit cut short runs to the end.
    THINKING = r"(?is)<think>.*?(?:</think>|\z)"
}
pattern! {
    /// Some chat templates open the block in the prompt, so the completion only closes it.
    THINKING_FROM_START = r"(?is)\A.*</think>"
}

pub(crate) fn without_thinking(completion: &str) -> String {
    let outside = THINKING.replace_all(completion, "\n");
    THINKING_FROM_START.replace(&outside, "").trim().replace("\r\n", "\n")
}

pattern! {
    LATEX_TEXT = r"\\(?:text|textbf|textit|mathrm|mathbf)\s*\{([^{}]*)\}"
}
pattern! {
    MARKUP = r"\*\*|`|\\[()\[\]]"
}

/// Drops Markdown's bold and code marks, and LaTeX's font commands and maths brackets.
pub(crate) fn without_markup(text: &str) -> String {
    MARKUP.replace_all(&LATEX_TEXT.replace_all(text, "$1"), "").into_owned()
}
