//! Numbers as people write them, reduced to one spelling so that equal values compare equal.
//!
//! They stay as digits: a float would call two long numbers equal that are not.

use regex::Captures;

use super::without_markup;

pub(crate) struct Number {
    /// No separators, currency sign, leading zeros or trailing decimal zeros.
    pub(crate) value: String,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

pattern! {
    NUMBER = r"(?<minus>-?[$€£¥₹]?-?)",
        r"(?<digits>(?:[0-9]{1,3}(?:,[0-9]{3})+(?-u:\b)|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)",
}
pattern! {
    LATEX_FRACTION = r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}"
}
pattern! {
    /// GSM8K's calculator notes, and LaTeX's thin spaces.
    NOISE = r"<<[^<>\n]*>>|\\[!,]"
}

/// Rewrites the markup around and inside numbers, which [`find_all`] expects to be gone.
pub(crate) fn plain(text: &str) -> String {
    let text = without_markup(text).replace("{,}", ",").replace("\\$", "$").replace('−', "-");
    NOISE.replace_all(&LATEX_FRACTION.replace_all(&text, "$1/$2"), "").into_owned()
}

pub(crate) fn find_all(text: &str) -> impl Iterator<Item = Number> {
    NUMBER.captures_iter(text).map(|found| read(text, &found))
}

/// The value of a text that is one number and nothing else.
pub(crate) fn parse(text: &str) -> Option<String> {
    let text = plain(text);
    let text = text.trim().trim_end_matches(['.', '%']);
    let number = find_all(text).next()?;
    (number.start == 0 && number.end == text.len()).then_some(number.value)
}

fn read(text: &str, found: &Captures) -> Number {
    let span = found.get_match();
    let (mut start, mut digits) = (span.start(), &found["digits"]);
    let mut negative = found["minus"].contains('-');
    // The dash of "16-3" is no sign, and the dot of "so...5" no decimal point.
    let attached = text[..start].ends_with(|c: char| c.is_alphanumeric() || ").".contains(c));
    if attached && span.as_str().starts_with(['-', '.']) {
        (start, negative, digits) = (start + 1, false, digits.trim_start_matches('.'));
    }

    let digits = digits.replace(',', "");
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let sign = if negative && !(whole.is_empty() && fraction.is_empty()) { "-" } else { "" };
    let whole = if whole.is_empty() { "0" } else { whole };
    let point = if fraction.is_empty() { "" } else { "." };
    Number { value: format!("{sign}{whole}{point}{fraction}"), start, end: span.end() }
}
