use std::collections::BTreeMap;

use serde::Deserialize;
use tokenizers::AddedToken;

use crate::Result;
use crate::fingerprint::Fingerprint;
use crate::json::JsonObject;
use crate::source::Source;

pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const SPECIAL_TOKENS_MAP: &str = "special_tokens_map.json";
const TOKEN_NAMES: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

/// What Transformers keeps beside `tokenizer.json`.
pub(super) struct TokenizerConfig {
    config: JsonObject,
    /// The text of `bos_token`, `eos_token` and the like, where the model has them.
    pub named_tokens: BTreeMap<&'static str, String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a token's text, or an object with its content")]
enum Token {
    Text(String),
    Object { content: String },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a template, or a list of named templates")]
enum Templates {
    One(String),
    Named(Vec<NamedTemplate>),
}

#[derive(Deserialize)]
struct NamedTemplate {
    name: String,
    template: String,
}

impl TokenizerConfig {
    pub fn load(source: &dyn Source, fingerprint: &mut Fingerprint) -> Result<Self> {
        let mut read = |file| {
            let text = source.read(file)?.unwrap_or_else(|| "{}".to_owned());
            fingerprint.add(&text);
            JsonObject::parse(file, &text)
        };
        let config = read(TOKENIZER_CONFIG)?;
        let mut named_tokens = named_tokens(&config)?;
        if !named_tokens.contains_key("eos_token") {
            // Older models name their tokens only in a file of its own.
            named_tokens.extend(self::named_tokens(&read(SPECIAL_TOKENS_MAP)?)?);
        }
        Ok(Self { config, named_tokens })
    }

    /// The chat template, or from a list of them the one named `default`.
    pub fn template(&self) -> Result<Option<String>> {
        match self.config.get("chat_template")? {
            None => Ok(None),
            Some(Templates::One(template)) => Ok(Some(template)),
            Some(Templates::Named(list)) => list
                .into_iter()
                .find(|entry| entry.name == "default")
                .map(|entry| Some(entry.template))
                .ok_or_else(|| self.config.invalid("no chat_template is named `default`")),
        }
    }

    /// In the order of their ids, which is the order in which new ones must be added.
    pub fn added_tokens(&self) -> Result<Vec<AddedToken>> {
        let tokens: Option<BTreeMap<u32, AddedToken>> = self.config.get("added_tokens_decoder")?;
        Ok(tokens.unwrap_or_default().into_values().collect())
    }
}

fn named_tokens(config: &JsonObject) -> Result<BTreeMap<&'static str, String>> {
    let mut tokens = BTreeMap::new();
    for name in TOKEN_NAMES {
        if let Some(Token::Text(content) | Token::Object { content }) = config.get(name)? {
            tokens.insert(name, content);
        }
    }
    Ok(tokens)
}
