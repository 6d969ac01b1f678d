use expweaver_memory::EntryId;

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("the work was cancelled")]
    Cancelled,
    #[error(
        "the model's logits are not finite; if this follows an update, lower the learning rates"
    )]
    NotFinite,
    #[error("the prompt has {tokens} tokens, which leaves no room for an answer within {limit}")]
    PromptTooLong { tokens: usize, limit: usize },
    #[error("token {token} is outside the model's vocabulary of {vocabulary}")]
    UnknownToken { token: u32, vocabulary: usize },
    #[error("a rollout retrieved entry {0}, which this version of the bank does not hold")]
    UnknownEntry(EntryId),
    #[error("malformed input: {0}")]
    Malformed(&'static str),
}

pub(crate) fn check_tokens(tokens: &[u32], vocabulary: usize) -> Result<(), EngineError> {
    match tokens.iter().find(|&&token| token as usize >= vocabulary) {
        Some(&token) => Err(EngineError::UnknownToken { token, vocabulary }),
        None => Ok(()),
    }
}

pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Result<(), EngineError> {
    if holds { Ok(()) } else { Err(EngineError::Malformed(otherwise)) }
}
