use minijinja::value::Kwargs;
use minijinja::{Error, ErrorKind};
use serde_json::Value;

/// The `tojson` filter of Transformers, which is Python's `json.dumps`.
///
/// Jinja's own escapes `<`, `>`, `&` and `'` for HTML, which would change the prompt.
pub(super) fn tojson(value: &minijinja::Value, options: Kwargs) -> Result<String, Error> {
    let invalid = |reason: String| Error::new(ErrorKind::InvalidOperation, reason);
    let indent: Option<usize> = options.get("indent")?;
    let (comma, colon) = match options.get::<Option<minijinja::Value>>("separators")? {
        Some(pair) if !pair.is_none() => {
            (pair.get_item_by_index(0)?.to_string(), pair.get_item_by_index(1)?.to_string())
        }
        _ if indent.is_some() => (",".to_owned(), ": ".to_owned()),
        _ => (", ".to_owned(), ": ".to_owned()),
    };
    let sort_keys: Option<bool> = options.get("sort_keys")?;
    let ensure_ascii: Option<bool> = options.get("ensure_ascii")?;
    options.assert_all_used()?;

    let mut value = serde_json::to_value(value).map_err(|error| invalid(error.to_string()))?;
    if sort_keys == Some(true) {
        value.sort_all_objects();
    }
    let layout = Layout { indent, comma, colon };
    let json = layout.write(&value, 0);
    Ok(match ensure_ascii {
        Some(true) => escape_non_ascii(&json),
        _ => json,
    })
}

struct Layout {
    indent: Option<usize>,
    comma: String,
    colon: String,
}

impl Layout {
    fn write(&self, value: &Value, depth: usize) -> String {
        let inner = |value| self.write(value, depth + 1);
        let (open, items, close): (_, Vec<String>, _) = match value {
            Value::Array(items) if !items.is_empty() => {
                ('[', items.iter().map(inner).collect(), ']')
            }
            Value::Object(fields) if !fields.is_empty() => {
                let fields = fields.iter().map(|(key, value)| {
                    format!("{}{}{}", Value::from(key.as_str()), self.colon, inner(value))
                });
                ('{', fields.collect(), '}')
            }
            leaf => return leaf.to_string(),
        };
        let (before_item, before_close) = (self.line_break(depth + 1), self.line_break(depth));
        let items = items.join(&format!("{}{before_item}", self.comma));
        format!("{open}{before_item}{items}{before_close}{close}")
    }

    fn line_break(&self, depth: usize) -> String {
        self.indent.map(|width| format!("\n{}", " ".repeat(width * depth))).unwrap_or_default()
    }
}

fn escape_non_ascii(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte < 0x7f => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}
