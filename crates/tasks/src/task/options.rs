//! Which option of a multiple-choice problem a completion picks.

use crate::Choice;
use crate::answer::{self, OR_ELSE, Reading, pattern};

/// The letter that a prompt shows for a label: `B` for `B`, and for `2`.
pub(super) fn letter(label: &str) -> Option<char> {
    match *label.as_bytes() {
        [letter] if letter.is_ascii_alphabetic() => Some(letter.to_ascii_uppercase().into()),
        [digit @ b'1'..=b'9'] => Some((digit - b'1' + b'A').into()),
        _ => None,
    }
}

/// The letter of the one option that the completion commits to.
pub(super) fn picked(completion: &str, choices: &[Choice]) -> Option<String> {
    let options = Options::new(choices);
    let read = |passage: &str| options.opening(&answer::without_markup(passage));
    let reading = answer::last_marked(completion, read)
        .or_else(|| read(completion))
        .or_else(|| options.only_mention(&answer::without_markup(completion)))?;
    reading.answer().map(String::from)
}

struct Options<'a>(Vec<Shown<'a>>);

struct Shown<'a> {
    letter: char,
    label: &'a str,
    /// Without its full stop, which a completion may leave out.
    text: &'a str,
}

/// An option named at the start of a passage.
struct Named<'a> {
    letter: char,
    rest: &'a str,
}

pattern! {
    LEAD_IN = r#"(?i)\A(?:[\s$*_:"'“]|- |(?:the )?(?:option|choice|letter)\b)*"#
}
pattern! {
    LABEL = r#"\A[(\[]?(?<label>[A-Za-z1-9])(?:(?<closed>[)\]][.:]?|[.:]["'”*]*(?:\s|\z)|["”*$}]+)|\b)"#
}
pattern! {
    /// What may follow a complete answer.
    ANSWER_END = r#"(?i)\A["'”*$)]*(?:[ \t]*(?:\n|\z)|[.!?,;:]["'”*]*(?:\s|\z)| [-–(]| ?[—/]"#,
        r"| (?:because|since|or|is (?:the )?(?:correct|right|best|answer))\b)",
}
pattern! {
    /// What shows a capital to be a label even when it could be the word "A" or "I".
    AFTER_LABEL = r"\A(?:[,/]| (?:is|as|and|&) | [B-H]\b(?:\z|[\s.,]))"
}
pattern! {
    DENIAL = r"(?i)\A\W*(?:is(?: not|n't| wrong| incorrect| false)|can(?:not|'t))\b"
}
pattern! {
    ALTERNATIVE = r"\A[^\n.]*?[\s.,;(]*", OR_ELSE
}
pattern! {
    LIST_SEPARATOR = r"\A(?:[\s.,;/&]|and\b)*"
}
pattern! {
    /// What follows an option that is merely listed, and not discussed.
    LISTED = r"\A[ \t]*(?:\z|[\n.,;/&]|(?:and|or|are)\b|\(?[A-H]\b(?:[^']|\z))"
}
pattern! {
    /// A new sentence needs more to be a list: "B, C and D are wrong" is prose.
    LISTED_ALONE = r"\A[ \t.]*(?:\z|\n|\(?[A-H][.)])"
}
pattern! {
    MENTION = r"(?m)\([A-Z]\)|\b(?i:option|choice) [A-Z]\b|\b[A-Z] is (?:the )?(?:correct|right|best)\b",
        r"|^[A-Z](?:[.)] |\.?$)|\b(?i:choose|pick|select|think|it is|it's|so,?) [A-Z](?:[.!]|$)",
}

impl<'a> Options<'a> {
    fn new(choices: &'a [Choice]) -> Self {
        let show = |choice: &'a Choice| {
            let text = choice.text.trim_end_matches('.');
            Some(Shown { letter: letter(&choice.label)?, label: &choice.label, text })
        };
        Self(choices.iter().filter_map(show).collect())
    }

    fn opening(&self, passage: &str) -> Option<Reading<char>> {
        let Named { letter, rest } = self.named(passage)?;
        if DENIAL.is_match(rest) {
            return None;
        }
        let rival_after =
            |end: usize| self.named(&rest[end..]).filter(|rival| rival.letter != letter);
        let offered = ALTERNATIVE.find(rest).and_then(|words| rival_after(words.end())).is_some();
        let listed = LIST_SEPARATOR.find(rest).is_some_and(|separator| {
            let new_sentence = separator.as_str().contains(['.', '\n']);
            let bare = if new_sentence { &LISTED_ALONE } else { &LISTED };
            rival_after(separator.end()).is_some_and(|rival| bare.is_match(rival.rest))
        });
        Some(if offered || listed { Reading::Hedged } else { Reading::Answer(letter) })
    }

    /// In unmarked prose, an option counts when no other is singled out.
    fn only_mention(&self, passage: &str) -> Option<Reading<char>> {
        let mut found = None;
        let mut mentions = MENTION.find_iter(passage).peekable();
        while let Some(mention) = mentions.next() {
            let is_label = |word: &&str| word.len() == 1 && word.chars().all(char::is_uppercase);
            let label = mention.as_str().split(|c: char| !c.is_alphabetic()).find(is_label)?;
            let start = mention.start() + mention.as_str().rfind(label)?;
            let end = mentions.peek().map_or(passage.len(), |next| next.start());
            let before = &passage[..mention.start()];
            if before.ends_with("or ") {
                return Some(Reading::Hedged);
            }
            match self.opening(&passage[start..end]) {
                _ if before.ends_with("not ") => {}
                Some(Reading::Answer(letter)) if found.is_none_or(|other| other == letter) => {
                    found = Some(letter);
                }
                Some(_) => return Some(Reading::Hedged),
                None => {}
            }
        }
        found.map(Reading::Answer)
    }

    /// Text goes first: the option "E. coli" is not label E, nor the option "2" label 2.
    fn named<'p>(&self, passage: &'p str) -> Option<Named<'p>> {
        let start = LEAD_IN.find(passage).map_or(0, |lead_in| lead_in.end());
        self.by_text(passage.trim_start())
            .or_else(|| self.by_text(&passage[start..]))
            .or_else(|| self.by_label(&passage[start..]))
    }

    fn by_text<'p>(&self, passage: &'p str) -> Option<Named<'p>> {
        let is_a_letter = |text: &str| self.0.iter().any(|option| text.chars().eq([option.letter]));
        let mut matches: Vec<_> = (self.0.iter())
            .filter(|option| !is_a_letter(option.text))
            .filter_map(|option| Some((option, after_text(passage, option.text)?)))
            .filter(|(_, rest)| ANSWER_END.is_match(rest))
            .collect();
        let longest = matches.iter().map(|(option, _)| option.text.len()).max()?;
        matches.retain(|(option, _)| option.text.len() == longest);
        // Genotypes such as "Rr" and "RR" differ only in case.
        if matches.len() > 1 {
            matches.retain(|(option, _)| passage.starts_with(option.text));
        }
        match matches[..] {
            [(option, rest)] => Some(Named { letter: option.letter, rest }),
            _ => None,
        }
    }

    fn by_label<'p>(&self, passage: &'p str) -> Option<Named<'p>> {
        let found = LABEL.captures(passage)?;
        let label = &found["label"];
        let option = self.0.iter().find(|option| {
            option.label == label
                || label.chars().map(|c| c.to_ascii_uppercase()).eq([option.letter])
        })?;
        let rest = &passage[found.get_match().end()..];
        let described = rest.trim_start_matches([' ', '-', '–', '—', ':', '(']);
        let own_text = after_text(described, option.text);

        let is_article = matches!(&found[0], "A" | "a") && rest.starts_with(' ');
        match self.by_text(described) {
            Some(named) if is_article => Some(named),
            // "B. <the text of C>" names two options.
            Some(other) if other.letter != option.letter && !found[0].ends_with('\n') => None,
            Some(same) if same.letter == option.letter => Some(same),
            _ => {
                let is_capital = label.chars().all(char::is_uppercase);
                let is_word = matches!(label, "A" | "I");
                let is_label = found.name("closed").is_some()
                    || ANSWER_END.is_match(rest)
                    || (is_capital
                        && (AFTER_LABEL.is_match(rest) || (!is_word && rest.starts_with(' '))));
                is_label.then(|| Named { letter: option.letter, rest: own_text.unwrap_or(rest) })
            }
        }
    }
}

/// What follows `text` at the start of `passage`, in any letter case.
fn after_text<'p>(passage: &'p str, text: &str) -> Option<&'p str> {
    let (head, rest) = passage.split_at_checked(text.len())?;
    let whole_words = !text.is_empty() && !rest.starts_with(char::is_alphanumeric);
    (whole_words && head.to_lowercase() == text.to_lowercase()).then_some(rest)
}
