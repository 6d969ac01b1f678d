//! A row's values, found by name and converted when a task asks for them.
//!
//! JSON stays as source text until then. A field that no task reads costs one scan however large
//! or deep it is, and a number keeps every digit.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::excerpt;

pub(crate) struct Fields<'a>(Vec<(Cow<'a, str>, Value<'a>)>);

enum Value<'a> {
    Cell(Cow<'a, str>),
    Json(&'a RawValue),
}

/// A value that is present, with the name to call it by in messages.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    name: &'static str,
    source: &'a str,
    is_json: bool,
}

/// `answerKey`, `answer_key` and ` Answer Key ` are one name.
pub(super) fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'))
            .map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

impl<'a> Fields<'a> {
    pub(crate) fn from_cells(cells: impl IntoIterator<Item = (&'a str, Cow<'a, str>)>) -> Self {
        Self(cells.into_iter().map(|(name, cell)| (name.into(), Value::Cell(cell))).collect())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| same_name(key, name))
    }

    pub(crate) fn require(&self, name: &'static str) -> Result<Field<'_>, String> {
        let mut found = self.0.iter().filter(|(key, _)| same_name(key, name));
        let Some((_, value)) = found.next() else {
            return Err(format!("`{name}` is missing; {}", self.describe()));
        };
        if found.next().is_some() {
            return Err(format!("`{name}` appears twice; keep one"));
        }
        let (source, is_json) = match value {
            Value::Cell(cell) => (cell.as_ref(), false),
            Value::Json(raw) => (raw.get(), true),
        };
        Ok(Field { name, source, is_json })
    }

    /// Lists the names that are here, for a message about one that is not.
    pub(crate) fn describe(&self) -> String {
        const MAX_LISTED: usize = 12;
        let names: Vec<_> = self.0.iter().take(MAX_LISTED).map(|(key, _)| excerpt(key)).collect();
        if names.is_empty() {
            "there are no fields".into()
        } else {
            format!("found {}", names.join(", "))
        }
    }
}

impl<'a> Field<'a> {
    /// A string as it stands, or a number or boolean spelt out.
    pub(crate) fn text(self) -> Result<String, String> {
        let name = self.name;
        if !self.is_json {
            return Ok(self.source.into());
        }
        match self.source.as_bytes().first() {
            Some(b'"') => serde_json::from_str(self.source)
                .map_err(|_| format!("`{name}` holds a \\u escape that is not a whole character")),
            Some(b'[') => Err(format!("`{name}` is a list, where text is expected")),
            Some(b'{') => Err(format!("`{name}` is an object, where text is expected")),
            Some(b'n') => Err(format!("`{name}` is null")),
            Some(b't' | b'f') => Ok(self.source.into()),
            _ => Ok(plain_digits(self.source)),
        }
    }

    /// As [`Self::text`], refusing one that is blank.
    pub(crate) fn filled_text(self) -> Result<String, String> {
        let text = self.text()?;
        if text.trim().is_empty() {
            return Err(format!("`{}` is empty", self.name));
        }
        Ok(text)
    }

    /// A table's cell counts when it holds JSON, which is how a table carries nested values.
    pub(crate) fn object(self) -> Result<Fields<'a>, String> {
        serde_json::from_str(self.source).map_err(|_| self.unexpected("a JSON object"))
    }

    pub(crate) fn list(self) -> Result<Vec<Field<'a>>, String> {
        let items: Vec<&RawValue> =
            serde_json::from_str(self.source).map_err(|_| self.unexpected("a JSON list"))?;
        let field = |raw: &'a RawValue| Field { name: self.name, source: raw.get(), is_json: true };
        Ok(items.into_iter().map(field).collect())
    }

    fn unexpected(self, expected: &str) -> String {
        format!("`{}` holds {}, where {expected} is expected", self.name, excerpt(self.source))
    }
}

/// Data-frame libraries write 18 as `18.0` and 0.00001 as `1e-05`.
fn plain_digits(number: &str) -> String {
    if number.contains(['e', 'E'])
        && let Ok(value) = number.parse::<f64>()
        && value.is_finite()
    {
        return value.to_string();
    }
    number.strip_suffix(".0").unwrap_or(number).into()
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

/// Keeps repeated keys, of which a map would silently drop all but the last.
struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields<'de>, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, raw)) = map.next_entry::<String, &RawValue>()? {
            fields.push((key.into(), Value::Json(raw)));
        }
        Ok(Fields(fields))
    }
}
