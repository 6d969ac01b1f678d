//! From messages to token ids, and from token ids to text.

mod disguise;
mod python_json;
mod template;
mod tokenizer_config;
mod vocabulary;

use std::fmt;

use serde::{Deserialize, Serialize};

use self::template::Template;
pub(crate) use self::tokenizer_config::TOKENIZER_CONFIG;
use self::tokenizer_config::TokenizerConfig;
use self::vocabulary::{TOKENIZER, Vocabulary};
use crate::fingerprint::Fingerprint;
use crate::json::JsonObject;
use crate::source::Source;
use crate::{PretrainedError, Result};

pub(crate) const GENERATION_CONFIG: &str = "generation_config.json";
const TEMPLATE: &str = "chat_template.jinja";

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    pub content: String,
}

impl Message {
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Self {
        Self { role: role.into(), content: content.into() }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::new("user", text)
    }
}

/// A model's tokenizer, chat template and stop tokens.
///
/// Only the template can produce a special token: the same characters in a message are text.
pub struct Chat {
    vocabulary: Vocabulary,
    template: Template,
    stop_tokens: Vec<u32>,
}

impl Chat {
    /// The ids of `messages` in the model's template, ending where the assistant's turn begins.
    pub fn prompt_ids(&self, messages: &[Message]) -> Result<Vec<u32>> {
        let contents = messages.iter().map(|message| message.content.as_str());
        let mut disguise =
            self.vocabulary.disguise(contents.chain([self.template.source()]).collect());
        let messages = messages
            .iter()
            .map(|message| Ok(Message::new(&message.role, disguise.hide(&message.content)?)))
            .collect::<Result<Vec<_>>>()?;
        let prompt = self.template.render(&messages)?;
        let ids = self.vocabulary.encode(&prompt, &disguise)?;
        if ids.is_empty() {
            return Err(PretrainedError::Template("the prompt is empty".into()));
        }
        Ok(ids)
    }

    /// The ids of plain text: no special token is added, and none is recognised.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut disguise = self.vocabulary.disguise(vec![text]);
        let text = disguise.hide(text)?;
        self.vocabulary.encode(&text, &disguise)
    }

    /// The text of `ids`, less special tokens and the padding rows that have no token.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.vocabulary.decode(ids)
    }

    /// Every id that ends an answer, in ascending order. There is at least one.
    pub fn stop_tokens(&self) -> &[u32] {
        &self.stop_tokens
    }

    /// Reads the model's text-side files, adding all that shapes a prompt to `fingerprint`.
    pub(crate) fn load(
        source: &dyn Source,
        config: &JsonObject,
        vocab_size: usize,
        fingerprint: &mut Fingerprint,
    ) -> Result<Self> {
        let settings = TokenizerConfig::load(source, fingerprint)?;
        let template = match source.read(TEMPLATE)? {
            Some(template) => template,
            None => settings
                .template()?
                .ok_or_else(|| PretrainedError::NoChatTemplate(source.model().to_owned()))?,
        };
        fingerprint.add(&template);
        let template = Template::compile(template, &settings.named_tokens)?;

        let tokenizer = source.read_required(TOKENIZER)?;
        fingerprint.add(&tokenizer);
        let vocabulary = Vocabulary::parse(&tokenizer, &settings, vocab_size)?;

        let mut stop_tokens = eos_ids(config)?;
        if let Some(text) = source.read(GENERATION_CONFIG)? {
            stop_tokens.extend(eos_ids(&JsonObject::parse(GENERATION_CONFIG, &text)?)?);
        }
        let eos_token = settings.named_tokens.get("eos_token");
        stop_tokens.extend(eos_token.and_then(|token| vocabulary.id(token)));
        stop_tokens.retain(|&id| (id as usize) < vocab_size);
        stop_tokens.sort_unstable();
        stop_tokens.dedup();
        if stop_tokens.is_empty() {
            return Err(config.invalid(
                "no eos_token_id within the vocabulary is set here, in generation_config.json \
                 or by the tokenizer, so no answer could end",
            ));
        }
        let stop_bytes: Vec<u8> = stop_tokens.iter().flat_map(|id| id.to_le_bytes()).collect();
        fingerprint.add(stop_bytes);

        Ok(Self { vocabulary, template, stop_tokens })
    }
}

impl fmt::Debug for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chat").field("stop_tokens", &self.stop_tokens).finish_non_exhaustive()
    }
}

fn eos_ids(config: &JsonObject) -> Result<Vec<u32>> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a token id or a list of them")]
    enum Ids {
        One(u32),
        Many(Vec<u32>),
    }
    Ok(match config.get("eos_token_id")? {
        None => Vec::new(),
        Some(Ids::One(id)) => vec![id],
        Some(Ids::Many(ids)) => ids,
    })
}
