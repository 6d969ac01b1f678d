//! The places where a completion says "this is my answer".

use regex::Captures;

use super::OR_ELSE;

pub(super) struct Mark<'a> {
    /// What a box or tag encloses; after any other marker, all that precedes the next one.
    pub(super) text: &'a str,
    /// It is offered beside another answer, as in `\boxed{1} or \boxed{2}`.
    pub(super) hedged: bool,
}

pattern! {
    MARKER = r"(?i)(?<boxed>\\(?:boxed|fbox)\s*\{)|(?<tag><answer>)|(?<hashes>#{4,})",
        r"|\b(?:(?:the|my|our) )?(?:(?:(?:final|correct|right|best) )?answer",
        r"|(?:correct|right|best) (?:option|choice))(?: to (?:the|this|your) \w+)?\**",
        r"(?: ?[:=：]| (?:is|would be|must be|should be)\b\**:?|[ \t]*\n)",
}
pattern! {
    /// A model that does not stop goes on to invent the next problem, and answers that too.
    NEXT_PROBLEM = r"\n[ *#]*(?:Question|Problem|Q) ?[0-9]*\**:"
}
pattern! {
    /// `#### 2. Add the costs` with more below is Markdown's heading, not GSM8K's marker.
    HEADING = r"(?i)\A[ *]*(?:(?:step )?[0-9]+[.:)] [^\n]*[^.!?\n]|step [0-9]+\W*?",
        r"|(?:explanation|reasoning|solution|notes?|steps|summary|check|verification)[:*]*)\n\s*\S",
}
pattern! {
    /// "I hope the answer is clear" talks about an answer, and gives none.
    REMARK_BEFORE = r"(?i)\b(?:(?:hope|hopefully|if|whether|unless|make sure|check|verify|of)",
        r"(?: that)?|this|your|wrong|incorrect|other|an|any) \z",
}
pattern! {
    REMARK_AFTER = r"(?i)\A (?:based on|derived|obtained|found by|supported by|consistent with)\b"
}
pattern! {
    /// "The answer is correct" is a remark, unless the task's labels are such words.
    DOUBTFUL_AFTER = r"(?i)\A (?:not|correct|clear|simple|obvious|also|because|as follows)\b"
}
pattern! {
    ALTERNATIVE_BEFORE = OR_ELSE, r"[\s$*\\(\[]*\z"
}
pattern! {
    ALTERNATIVE_AFTER = r"(?i)\A[\s$*\\()\].,]*(?:or\s+\w|or\s+[$(\\]|\w+ or \W*[0-9])"
}
pattern! {
    LIST_SEPARATOR = r"\A(?:[\s$*\\()\[\],;/]|and)*\z"
}

/// The marked passages in order. Doubtful ones count only when there is nothing else.
pub(super) fn marks(completion: &str) -> Vec<Mark<'_>> {
    let completion = own_problem(completion);
    let markers: Vec<_> = MARKER.captures_iter(completion).collect();
    let (mut sure, mut doubtful) = (Vec::new(), Vec::new());
    let mut before_start = 0;
    let mut last_enclosed = None;
    let mut hedged = false;

    for (index, marker) in markers.iter().enumerate() {
        let span = marker.get_match();
        // Stopping at the next marker is what keeps the whole scan linear.
        let end = markers.get(index + 1).map_or(completion.len(), |next| next.get_match().start());
        let before = &completion[before_start..span.start()];
        let passage = &completion[span.end()..end];
        before_start = span.end();
        let previous = last_enclosed.take();
        // "Maybe the answer is 5" is one answer; the same words after another are a second.
        let is_alternative = ALTERNATIVE_BEFORE
            .find(before)
            .is_some_and(|words| !sure.is_empty() || words.as_str().starts_with("or "));

        let (text, list) = match classify(marker, before, passage) {
            Some(Marked::Enclosed { inside, after }) => {
                hedged |= ALTERNATIVE_AFTER.is_match(after);
                hedged |= previous.is_some_and(|other| other != inside)
                    && LIST_SEPARATOR.is_match(before);
                (last_enclosed, before_start) = (Some(inside), end - after.len());
                (inside, &mut sure)
            }
            Some(Marked::Open) => (passage, &mut sure),
            Some(Marked::Doubtful) => (passage, &mut doubtful),
            None => continue,
        };
        hedged |= is_alternative;
        // In "the answer is $\boxed{5}$" the first marker only leads to the second.
        let leads_on = end < completion.len() && last_enclosed.is_none();
        let is_filler = |c: char| c.is_whitespace() || (leads_on && "$*\\([:".contains(c));
        if !text.chars().all(is_filler) {
            list.push(Mark { text: text.trim(), hedged: std::mem::take(&mut hedged) });
        }
    }
    if sure.is_empty() { doubtful } else { sure }
}

enum Marked<'a> {
    Enclosed { inside: &'a str, after: &'a str },
    Open,
    Doubtful,
}

/// How a marker holds its passage; `None` when it only looks like a marker.
fn classify<'a>(marker: &Captures, before: &str, passage: &'a str) -> Option<Marked<'a>> {
    let enclosed = |(inside, after)| Marked::Enclosed { inside, after };
    if marker.name("boxed").is_some() {
        return split_at_closing_brace(passage).map(enclosed);
    }
    if marker.name("tag").is_some() {
        return Some(enclosed(passage.split_once("</answer>").unwrap_or((passage, ""))));
    }
    if marker.name("hashes").is_some() {
        return (!HEADING.is_match(passage)).then_some(Marked::Open);
    }
    if marker[0].ends_with('\n') {
        // "Answer" with no colon is a marker only as a heading.
        let line_so_far = before.rsplit('\n').next().unwrap_or_default();
        return (!line_so_far.contains(char::is_alphabetic)).then_some(Marked::Open);
    }
    if marker[0].ends_with([':', '=', '：']) {
        return Some(if REMARK_BEFORE.is_match(before) { Marked::Doubtful } else { Marked::Open });
    }
    if REMARK_BEFORE.is_match(before) || REMARK_AFTER.is_match(passage) {
        return None;
    }
    Some(if DOUBTFUL_AFTER.is_match(passage) { Marked::Doubtful } else { Marked::Open })
}

fn own_problem(completion: &str) -> &str {
    MARKER
        .find(completion)
        .and_then(|first| NEXT_PROBLEM.find_at(completion, first.end()))
        .map_or(completion, |next| &completion[..next.start()])
}

fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    for (at, brace) in text.match_indices(['{', '}']) {
        match brace {
            "{" => depth += 1,
            _ if depth == 0 => return Some((&text[..at], &text[at + 1..])),
            _ => depth -= 1,
        }
    }
    None
}
