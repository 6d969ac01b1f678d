use std::collections::BTreeMap;

use jiff::civil::{DateTime, datetime};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, Value, context};

use super::Message;
use super::python_json::tojson;
use crate::{PretrainedError, Result};

const NAME: &str = "chat_template";

/// What `strftime_now` reports. With the real date, a run resumed a day later, or a worker in
/// another time zone, would see other prompts. Llama 3's templates fall back to the same day.
const TODAY: DateTime = datetime(2024, 7, 26, 0, 0, 0, 0);

/// Template instructions allowed per prompt: ample for real ones, yet a runaway loop ends.
const FUEL: u64 = 20_000_000;

/// A chat template, in the Jinja environment that Transformers gives it.
pub(super) struct Template {
    source: String,
    environment: Environment<'static>,
}

impl Template {
    pub fn compile(source: String, named_tokens: &BTreeMap<&'static str, String>) -> Result<Self> {
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()
            .map_err(failed)?;
        let mut environment = Environment::new();
        environment.set_syntax(syntax);
        environment.set_fuel(Some(FUEL));
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("tojson", tojson);
        environment.add_test("iterable", is_iterable);
        environment.add_function("raise_exception", raise_exception);
        environment.add_function("strftime_now", strftime_now);
        for (name, token) in named_tokens {
            environment.add_global(*name, token.as_str());
        }
        // Jinja reads any line ending in a template as a line feed.
        let portable = replace_generation_tags(&source.replace("\r\n", "\n"));
        environment.add_template_owned(NAME, portable).map_err(failed)?;
        Ok(Self { source, environment })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let variables = context! {
            messages => Serde(messages),
            add_generation_prompt => true,
            tools => (),
            documents => (),
        };
        let template = self.environment.get_template(NAME).map_err(failed)?;
        template.render(variables).map_err(failed)
    }
}

/// Transformers' `{% generation %}` block marks the assistant's text and renders it unchanged.
/// An empty `with` block does the same, and treats scope and whitespace alike.
fn replace_generation_tags(source: &str) -> String {
    let replace = |after_opening: &str| match after_opening.split_once("%}") {
        Some((tag, rest)) if is_generation_tag(tag) => {
            format!("{}%}}{rest}", tag.replace("generation", "with"))
        }
        _ => after_opening.to_owned(),
    };
    let pieces: Vec<String> = source.split("{%").map(replace).collect();
    pieces.join("{%")
}

fn is_generation_tag(tag: &str) -> bool {
    let name = tag.trim_matches(['-', '+']).trim();
    matches!(name, "generation" | "endgeneration")
}

/// MiniJinja counts `none` as iterable. Python does not, and templates guard `tools` that way.
fn is_iterable(value: &Value) -> bool {
    !value.is_none() && value.try_iter().is_ok()
}

fn raise_exception(message: String) -> Result<String, Error> {
    Err(Error::new(ErrorKind::InvalidOperation, message))
}

fn strftime_now(format: String) -> Result<String, Error> {
    jiff::fmt::strtime::format(format, TODAY)
        .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

fn failed(error: Error) -> PretrainedError {
    PretrainedError::Template(error.to_string())
}
