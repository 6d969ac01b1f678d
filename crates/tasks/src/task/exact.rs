//! The final answer must equal the reference text.

use unicode_normalization::UnicodeNormalization;

use crate::Verdict;
use crate::answer::{self, OR_ELSE, Reading, pattern};
use crate::error::excerpt;
use crate::rows::Fields;

const END_PUNCTUATION: [char; 10] = ['.', '!', '?', ',', ';', ':', '…', '。', '！', '？'];
const WRAPPERS: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('“', '”'), ('*', '*'), ('$', '$')];

pattern! {
    SPREADSHEET_ERROR = r"\A#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL)!)\z"
}
pattern! {
    WORKED_SOLUTION = r"\n#### *\S+\z"
}

pub(super) fn reference(fields: &Fields) -> Result<String, String> {
    let answer = fields.require("answer")?.filled_text()?;
    let answer = answer.trim();
    let fault = if normalise(answer).is_empty() {
        "only punctuation, which scoring ignores"
    } else if SPREADSHEET_ERROR.is_match(answer) {
        "a spreadsheet's error value"
    } else if WORKED_SOLUTION.is_match(answer) {
        "a worked solution; pass `--task gsm8k` to score its final number"
    } else {
        return Ok(answer.into());
    };
    Err(format!("`answer` is {}, {fault}", excerpt(answer)))
}

pub(super) fn score(completion: &str, reference: &str) -> Verdict {
    // A reference such as "St. Louis" has breaks of its own, which must not end the answer.
    let breaks = BREAK
        .find_iter(answer::without_markup(reference).trim_end_matches(END_PUNCTUATION))
        .count();
    let reference = normalise(reference);
    let whole = normalise(completion);
    let answer = if whole == reference {
        Some(whole)
    } else {
        let read = |passage: &str| opening(passage, breaks);
        answer::last_marked(completion, read).or_else(|| read(completion)).and_then(Reading::answer)
    };
    Verdict::compare(answer.filter(|answer| !answer.is_empty()), &reference)
}

pattern! {
    /// Where an answer may stop and prose about it begin.
    BREAK = r#"(?i)[.!?;]+["'”*$]*\s+|[。！？]\s*|\s*\n\s*| \(| [-–] | ?— ?"#,
        r"|(?<reason>,? (?:because|since)\b|, (?:which|as|so|it)\b)",
}
pattern! {
    ALTERNATIVE = r"\A[\s(]*", OR_ELSE
}
pattern! {
    OR_ANOTHER = r"(?i)\A[\s(]*or\b"
}
pattern! {
    OR_REPHRASED = r"(?i)\A[\s(]*or,? (?:in other words|put|to put|if you|so)\b"
}
pattern! {
    /// Openings that show even a very short sentence to be prose.
    PROSE = r"(?i)\A\W*(?:it|its|this|that|these|the|an?|i|we|you|they|he|she|there|here|so|let",
        r"|hope|thanks?|good luck|cheers|done|enjoy|please|note|explanation|reason|however|indeed)\b",
}
pattern! {
    ITEM_SEPARATOR = r"(?i)[,/]|\b(?:or|and)\b"
}

/// The answer that a passage opens with, up to the break after `breaks` others.
fn opening(passage: &str, breaks: usize) -> Option<Reading<String>> {
    let passage = answer::without_markup(passage);
    let passage = passage.trim();
    let (answer, rest) = match BREAK.captures_iter(passage).nth(breaks) {
        Some(found) => {
            let span = found.get_match();
            if found.name("reason").is_some() {
                (&passage[..span.start()], "")
            } else if span.as_str().starts_with(END_PUNCTUATION) {
                // The answer's closing quote may come after its full stop.
                passage.split_at(span.end())
            } else {
                (&passage[..span.start()], &passage[span.end()..])
            }
        }
        None => (passage, ""),
    };
    let answer = normalise(answer);
    if answer.is_empty() {
        return None;
    }
    Some(if offers_more(&answer, rest) { Reading::Hedged } else { Reading::Answer(answer) })
}

/// Whether what follows an answer is another candidate, and not prose.
fn offers_more(answer: &str, rest: &str) -> bool {
    if OR_ANOTHER.is_match(rest) && !OR_REPHRASED.is_match(rest) {
        return true;
    }
    let rest = ALTERNATIVE.replace(rest, "");
    let next = BREAK.split(&rest).next().unwrap_or_default();
    if !next.contains(char::is_alphanumeric) || normalise(next) == answer {
        return false;
    }
    let is_prose = next.contains(':') || (PROSE.is_match(next) && next.trim().len() > 1);
    let words = |text: &str| text.split_whitespace().filter(|word| word.len() > 1).count();
    let longest_item = words(answer).max(2);
    !is_prose && ITEM_SEPARATOR.split(next).all(|item| words(item) <= longest_item)
}

pattern! {
    /// Spreadsheets and data frames turn 18 into 18.0.
    WHOLE_NUMBER = r"\A(-?[0-9]+)\.0{1,2}\z"
}

fn normalise(text: &str) -> String {
    let text =
        answer::without_markup(text).nfc().collect::<String>().to_lowercase().replace('’', "'");
    let mut text = text.as_str();
    loop {
        text = text
            .trim_start()
            .trim_end_matches(|c: char| c.is_whitespace() || END_PUNCTUATION.contains(&c));
        let inside = |(open, close): &(char, char)| text.strip_prefix(*open)?.strip_suffix(*close);
        match WRAPPERS.iter().find_map(inside) {
            Some(inner) => text = inner,
            None => break,
        }
    }
    let words: Vec<_> = text.split_whitespace().collect();
    WHOLE_NUMBER.replace(&words.join(" "), "$1").into_owned()
}
