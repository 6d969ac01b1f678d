use std::ops::RangeInclusive;

use crate::{PretrainedError, Result};

/// Private-use characters, which normalisers and a template's filters leave alone.
const STAND_INS: RangeInclusive<char> = '\u{F0000}'..='\u{FFFFD}';

/// Keeps special-token text in a message from being read as the token.
///
/// The first character of each occurrence is swapped for a stand-in until the tokenizer has
/// picked out special tokens, and swapped back before it splits the rest. The text around it
/// is therefore split exactly as if the token had never been special, which encoding the
/// pieces one by one would not achieve.
pub(super) struct Disguise<'a> {
    special_tokens: &'a [String],
    /// Texts whose own characters must not be mistaken for stand-ins.
    texts: Vec<&'a str>,
    unused: RangeInclusive<char>,
    swaps: Vec<Swap>,
}

struct Swap {
    original: char,
    stand_in: char,
}

impl<'a> Disguise<'a> {
    pub fn new(special_tokens: &'a [String], texts: Vec<&'a str>) -> Self {
        Self { special_tokens, texts, unused: STAND_INS, swaps: Vec::new() }
    }

    pub fn hide(&mut self, text: &str) -> Result<String> {
        let mut tokens: Vec<&str> = self.special_tokens.iter().map(String::as_str).collect();
        tokens.retain(|token| text.contains(token));
        text.char_indices()
            .map(|(at, character)| {
                if tokens.iter().any(|token| text[at..].starts_with(token)) {
                    self.stand_in(character)
                } else {
                    Ok(character)
                }
            })
            .collect()
    }

    pub fn reveal(&self, character: char) -> char {
        let swap = self.swaps.iter().find(|swap| swap.stand_in == character);
        swap.map_or(character, |swap| swap.original)
    }

    pub fn hides_anything(&self) -> bool {
        !self.swaps.is_empty()
    }

    fn stand_in(&mut self, original: char) -> Result<char> {
        if let Some(swap) = self.swaps.iter().find(|swap| swap.original == original) {
            return Ok(swap.stand_in);
        }
        let stand_in = self
            .unused
            .find(|&candidate| !self.texts.iter().any(|text| text.contains(candidate)))
            .ok_or_else(|| {
                PretrainedError::Tokenizer("the text uses every private-use character".into())
            })?;
        self.swaps.push(Swap { original, stand_in });
        Ok(stand_in)
    }
}
