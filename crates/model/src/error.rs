use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("CUDA was asked for, but {0}. Set model.device=cpu to run without a GPU")]
    NoCuda(String),
    #[error("{}: {cause}. Download or copy the model again", path.display())]
    WeightFile { path: PathBuf, cause: String },
    #[error("the model's weights do not match its config.json: tensor `{name}` {cause}")]
    Tensor { name: String, cause: String },
    #[error("memory.heads is {heads}, which does not divide the model's width of {width}")]
    HeadCount { heads: usize, width: usize },
    #[error("the trained weights cannot be read: {0}")]
    Parameters(String),
}
