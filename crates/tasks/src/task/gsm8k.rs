//! Word problems whose answer is one number, in GSM8K's layout.

use crate::answer::number::{self, Number};
use crate::answer::{self, OR_ELSE, Reading, pattern};
use crate::error::excerpt;
use crate::rows::Fields;

/// Comes before the final number of a worked solution.
pub(super) const MARKER: &str = "####";

const INSTRUCTION: &str = "Solve it step by step, then end with \"Answer:\" and the final number.";

pub(super) fn prompt(question: &str) -> String {
    format!("{}\n\n{INSTRUCTION}", question.trim())
}

pub(super) fn reference(fields: &Fields) -> Result<String, String> {
    let answer = fields.require("answer")?.filled_text()?;
    match answer.rsplit_once(MARKER) {
        Some((_, last)) => number::parse(last).ok_or_else(|| {
            let found = excerpt(last.trim());
            format!("`answer` has {found} after `{MARKER}`, which is not a number like -1,234.5")
        }),
        None => number::parse(&answer).ok_or_else(|| {
            let found = excerpt(&answer);
            format!("`answer` is {found}, which is not a number and has no `{MARKER}` before one")
        }),
    }
}

pub(super) fn final_number(completion: &str) -> Option<String> {
    answer::last_marked(completion, |passage| opening(&number::plain(passage)))
        // "Answer:" may head a sentence or the whole working, where the number comes last.
        .or_else(|| answer::last_marked(completion, concluding))
        .or_else(|| concluding(completion))?
        .answer()
}

pattern! {
    LEAD_IN = r"(?i)\A(?:[\s$*_:=~≈(\[{<\x22']|about|approximately|exactly|therefore|thus|USD|,)*\z"
}
pattern! {
    /// The number is an operand, or the number of a step.
    NOT_A_RESULT = r"\A(?:[e:,]-?[0-9]|%? ?(?:[-+*/x×÷^]|\\times|\\cdot|\\div) ?[$({]*\.?[0-9]",
        r"| *=| [a-z]+ [-+*/x×÷] \$?[0-9]|[.)] [^\n]*\n\s*2[.)] )",
}
pattern! {
    /// All that lies between two numbers that are offered side by side.
    ALTERNATIVE = r"\A(?:%?(?: [a-z]+){0,3}?[\s$.,;()]*", OR_ELSE,
        r"(?:about )?|[\s$,;/–-]*(?:and |to )?)[\s$]*\z",
}
pattern! {
    /// All that lies between two numbers of a sum that was never worked out.
    OPERATOR = r"\A(?:[e:]| ?(?:[+*x×÷^]|\\times|\\cdot|\\div) ?[({]*)\z"
}
pattern! {
    /// Two words, later on the same line.
    PROSE = r"\A[^\n]*?[A-Za-z]{2} [^\n]*?[A-Za-z]{2}"
}
pattern! {
    /// In "**$18** in 2 days", what follows the bold number only qualifies it.
    BOLD_RESULT = r"(?<result>\*\*[^*\n]*[0-9][^*\n]*\*\*)(?: [a-z]+){0,2}",
        r" (?:in|for|per|over|after|across|from) [^=*\n.,]*",
}
pattern! {
    ENDS_OR_GOES_ON = r"\A[%$]?[ .,]*(?:\n|\z|or\b)|\A[%$]?[.!] "
}
pattern! {
    /// Sentences that come after the conclusion, whose numbers are not the answer.
    AFTERWORD = r"(?i)(?:[.!?] |\n)[ (]*(?:note\b|p\.?s\b|by the way|(?:i )?hope|let me know|feel free|please",
        r"|if you (?:have any|need|want|would)|thank|(?:this|that|it) (?:took|was solved)",
        r"|i (?:have )?(?:double-)?(?:checked|verified|used)|confidence)",
}

/// The number that a passage opens with, when it stands as a result.
fn opening(passage: &str) -> Option<Reading<String>> {
    let mut numbers = number::find_all(passage);
    let first = numbers.next()?;
    if !LEAD_IN.is_match(&passage[..first.start]) || NOT_A_RESULT.is_match(&passage[first.end..]) {
        return None;
    }
    let hedged = numbers.next().is_some_and(|next| {
        // The next line or clause may well open with a number, as an explanation's first step does.
        let between = &passage[first.end..next.start];
        let opens_prose = between.contains(['\n', ','])
            && !between.contains(char::is_alphabetic)
            && PROSE.is_match(&passage[next.end..]);
        are_alternatives(passage, &first, &next) && !opens_prose
    });
    Some(if hedged { Reading::Hedged } else { Reading::Answer(first.value) })
}

/// The result of unmarked working: a number given alone at the start, or else the last one.
fn concluding(passage: &str) -> Option<Reading<String>> {
    let passage = number::plain(&BOLD_RESULT.replace_all(passage, "$result"));
    let first = number::find_all(&passage).next()?;
    if ENDS_OR_GOES_ON.is_match(&passage[first.end..])
        && let Some(reading) = opening(&passage)
    {
        return Some(reading);
    }

    let working = without_afterword(&passage, first.end);
    let mut numbers: Vec<_> = number::find_all(working).collect();
    let last = numbers.pop()?;
    let unsettled = numbers.pop().is_some_and(|previous| {
        are_alternatives(working, &previous, &last)
            || OPERATOR.is_match(&working[previous.end..last.start])
    });
    let denied = working[..last.start].ends_with("not ");
    Some(if unsettled || denied { Reading::Hedged } else { Reading::Answer(last.value) })
}

/// Cuts at the first closing remark past `from` that no further calculation follows.
fn without_afterword(passage: &str, from: usize) -> &str {
    let from = passage.rfind('=').map_or(from, |equals| equals.max(from));
    AFTERWORD.find_at(passage, from).map_or(passage, |remark| &passage[..remark.start()])
}

fn are_alternatives(passage: &str, first: &Number, second: &Number) -> bool {
    first.value != second.value && ALTERNATIVE.is_match(&passage[first.end..second.start])
}
