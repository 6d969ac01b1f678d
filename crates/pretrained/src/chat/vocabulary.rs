use tokenizers::{AddedToken, Model, OffsetType, PreTokenizer, Tokenizer};

use super::disguise::Disguise;
use super::tokenizer_config::TokenizerConfig;
use crate::{PretrainedError, Result};

pub(super) const TOKENIZER: &str = "tokenizer.json";

/// The model's tokenizer, limited to the ids that the model can embed.
pub(super) struct Vocabulary {
    tokenizer: Tokenizer,
    special_tokens: Vec<String>,
    vocab_size: usize,
}

impl Vocabulary {
    pub fn parse(json: &str, settings: &TokenizerConfig, vocab_size: usize) -> Result<Self> {
        let invalid = |error| PretrainedError::invalid(TOKENIZER, error);
        let mut tokenizer = Tokenizer::from_bytes(json).map_err(invalid)?;

        // Transformers overlays tokenizer_config.json, where some fine-tunes put their tokens.
        tokenizer.add_tokens(settings.added_tokens()?).map_err(invalid)?;
        let added = tokenizer.get_added_vocabulary();
        let unmarked: Vec<AddedToken> = settings
            .named_tokens
            .values()
            .filter(|token| !added.is_special_token(token))
            .map(|token| AddedToken::from(token, true))
            .collect();
        tokenizer.add_special_tokens(unmarked).map_err(invalid)?;

        let added = tokenizer.get_added_vocabulary();
        let tokens = added.get_vocab().keys();
        let special_tokens = tokens.filter(|token| added.is_special_token(token));
        Ok(Self { special_tokens: special_tokens.cloned().collect(), tokenizer, vocab_size })
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.tokenizer.token_to_id(token)
    }

    /// A disguise whose stand-ins occur in none of `texts`.
    pub fn disguise<'a>(&'a self, texts: Vec<&'a str>) -> Disguise<'a> {
        Disguise::new(&self.special_tokens, texts)
    }

    pub fn encode(&self, text: &str, disguise: &Disguise) -> Result<Vec<u32>> {
        let ids = self.split(text, disguise).map_err(failed)?;
        match ids.iter().find(|&&id| id as usize >= self.vocab_size) {
            Some(id) => Err(PretrainedError::Tokenizer(format!(
                "it produced id {id}, but config.json has a vocab_size of {}",
                self.vocab_size
            ))),
            None => Ok(ids),
        }
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.tokenizer.decode(ids, true).map_err(failed)
    }

    /// The tokenizer's pipeline without its last stage, which would pad, truncate and add a
    /// second BOS.
    fn split(&self, text: &str, disguise: &Disguise) -> tokenizers::Result<Vec<u32>> {
        let tokenizer = &self.tokenizer;
        let mut pieces = tokenizer
            .get_added_vocabulary()
            .extract_and_normalize(tokenizer.get_normalizer(), text);
        if disguise.hides_anything() {
            pieces.normalize(|piece| {
                piece.map(|character| disguise.reveal(character));
                Ok(())
            })?;
        }
        if let Some(pre_tokenizer) = tokenizer.get_pre_tokenizer() {
            pre_tokenizer.pre_tokenize(&mut pieces)?;
        }
        pieces.tokenize(|piece| tokenizer.get_model().tokenize(piece.get()))?;
        let encoding = pieces.into_encoding(None, 0, OffsetType::None)?;
        Ok(encoding.get_ids().to_vec())
    }
}

fn failed(error: tokenizers::Error) -> PretrainedError {
    PretrainedError::Tokenizer(error.to_string())
}
