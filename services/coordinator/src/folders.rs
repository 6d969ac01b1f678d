//! Keeps a submitted job inside the folders that the operator named.

use std::path::{Component, Path, PathBuf};

use expweaver_config::Settings;
use expweaver_proto::Fault;

use crate::Jobs;

const LONGEST_NAME: usize = 63;

pub struct Folders {
    /// Holds the queue, and one run folder for each job.
    pub runs: PathBuf,
    /// Without it, only built-in data can be used.
    pub data: Option<PathBuf>,
    /// Without it, only Hub models can be used.
    pub models: Option<PathBuf>,
}

impl Jobs {
    pub(crate) fn folder_of(&self, name: &str) -> PathBuf {
        match self {
            Self::One { dir, .. } => dir.clone(),
            Self::Queue(folders) => folders.runs.join(name),
        }
    }
}

impl Folders {
    /// `settings` with every path resolved, or the reason that the job is refused.
    pub(crate) fn confine(&self, name: &str, mut settings: Settings) -> Result<Settings, Fault> {
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !plain || !(1..=LONGEST_NAME).contains(&name.len()) || name.starts_with('-') {
            return Err(Fault::BadInput(format!(
                "a job's name is 1 to {LONGEST_NAME} letters, digits, `_` or inner `-`"
            )));
        }
        settings.validate().map_err(Fault::bad_input)?;
        if settings.data.train.is_none() || settings.model.name.is_none() {
            return Err(Fault::bad_input("a job needs model.name and data.train"));
        }
        for source in [&mut settings.data.train, &mut settings.data.dev, &mut settings.data.test]
            .into_iter()
            .flatten()
        {
            if !source.starts_with("builtin:") {
                *source = self.data_path(source)?;
            }
        }
        if let Some(model) = &mut settings.model.name {
            match inside(self.models.as_deref(), model) {
                Some(path) => *model = path,
                // Anything that is not a folder here goes to the Hub, which takes only `owner/name`.
                None if is_plain_relative(Path::new(model))
                    && model.split('/').count() == 2
                    && !Path::new(model).exists() => {}
                None => {
                    return Err(Fault::BadInput(format!(
                        "{model:?} is neither a Hub name nor in the coordinator's --models folder"
                    )));
                }
            }
        }
        Ok(settings)
    }

    fn data_path(&self, source: &str) -> Result<String, Fault> {
        let root = self.data.as_deref();
        // A data set's folder is read file by file, and any of those could be a link that leads out.
        let holds_no_way_out = |path: &String| {
            let mut files = std::fs::read_dir(path).into_iter().flatten().flatten();
            files.all(|file| file.path().to_str().is_some_and(|file| inside(root, file).is_some()))
        };
        let path = inside(root, source).filter(holds_no_way_out);
        path.ok_or_else(|| {
            Fault::BadInput(format!("{source:?} is not in the coordinator's --data folder"))
        })
    }
}

fn is_plain_relative(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

/// The real path of `name`, if it exists within `root`. The answer is the same for every name that
/// leads outside, so it shows nothing of what is there.
fn inside(root: Option<&Path>, name: &str) -> Option<String> {
    let (given, root) = (root?, root?.canonicalize().ok()?);
    let name = Path::new(name);
    let relative = name.strip_prefix(&root).or_else(|_| name.strip_prefix(given)).unwrap_or(name);
    let path = is_plain_relative(relative).then(|| root.join(relative).canonicalize().ok())??;
    path.starts_with(&root).then(|| path.into_os_string().into_string().ok())?
}
