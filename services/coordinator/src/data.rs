//! A job's problems: for training, for choosing the best checkpoint, and for the final score.

use expweaver_config::Settings;
use expweaver_model::random_stream;
use expweaver_pretrained::{Chat, Message};
use expweaver_proto::Fault;
use expweaver_tasks::{Dataset, Problem, Split, TaskKind};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

const MAX_HELD_OUT: usize = 200;

pub(crate) struct JobData {
    pub(crate) train: Vec<Problem>,
    pub(crate) dev: Vec<Problem>,
    pub(crate) test: Vec<Problem>,
    pub(crate) identity: DataIdentity,
}

/// Hashes of the data's content, so that a file may move but not change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DataIdentity {
    pub(crate) train: String,
    pub(crate) dev: Option<String>,
    pub(crate) test: Option<String>,
    pub(crate) held_out: usize,
}

/// The data sets that the settings name, before any rows are held out.
pub(crate) struct Sources {
    train: Dataset,
    dev: Option<Dataset>,
    test: Option<Dataset>,
}

impl Sources {
    pub(crate) fn load(settings: &Settings) -> Result<Self, Fault> {
        let data = &settings.data;
        let kind = data.task.as_deref().map(str::parse::<TaskKind>).transpose();
        let kind = kind.map_err(|cause| Fault::BadInput(format!("data.task: {cause}")))?;
        let load = |source: &Option<String>, split| {
            source
                .as_deref()
                .map(|source| Dataset::load(source, kind, split))
                .transpose()
                .map_err(Fault::bad_input)
        };
        let train = load(&data.train, Split::Train)?;
        Ok(Self {
            train: train.ok_or_else(|| {
                Fault::bad_input("no training data: pass --data PATH, or set data.train")
            })?,
            dev: load(&data.dev, Split::Dev)?,
            test: load(&data.test, Split::Test)?,
        })
    }

    pub(crate) fn datasets(&self) -> impl Iterator<Item = &Dataset> {
        [Some(&self.train), self.dev.as_ref(), self.test.as_ref()].into_iter().flatten()
    }

    pub(crate) fn divide(self, settings: &Settings) -> Result<JobData, Fault> {
        let mut identity = DataIdentity {
            train: self.train.fingerprint(),
            dev: self.dev.as_ref().map(Dataset::fingerprint),
            test: self.test.as_ref().map(Dataset::fingerprint),
            held_out: 0,
        };
        let mut train = self.train.problems;
        let [mut dev, mut test] =
            [self.dev, self.test].map(|set| set.map_or_else(Vec::new, |set| set.problems));
        if dev.is_empty() && settings.eval.every > 0 {
            if train.len() < 2 {
                return Err(Fault::bad_input(
                    "eval.every needs data.dev, or at least two rows to hold one out",
                ));
            }
            identity.held_out = (train.len() / 10).clamp(1, MAX_HELD_OUT);
            train.shuffle(&mut random_stream("held out", &[settings.seed]));
            dev = train.split_off(train.len() - identity.held_out);
            tracing::info!(
                "No data.dev was given, so {} training problems are held out for it",
                dev.len()
            );
        }
        if settings.eval.limit > 0 {
            dev.truncate(settings.eval.limit);
            test.truncate(settings.eval.limit);
        }
        Ok(JobData { train, dev, test, identity })
    }
}

/// Reports a prompt that leaves no room for an answer within `limit` tokens. None is ever cut.
pub fn check_prompt_lengths(chat: &Chat, limit: usize, data: &Dataset) -> Result<(), Fault> {
    /// Room for a template that tokenises differently around the prompt.
    const SLACK: usize = 8;
    let length = |prompt: &str| {
        chat.prompt_ids(&[Message::user(prompt)]).map(|ids| ids.len()).map_err(Fault::bad_input)
    };
    let template = length("")? + SLACK;
    // A token holds at least one byte, so most prompts need not be tokenised.
    let suspects = data
        .problems
        .iter()
        .enumerate()
        .filter(|(_, problem)| template + problem.prompt.len() >= limit);
    for (index, problem) in suspects {
        let tokens = length(&problem.prompt)?;
        if tokens >= limit {
            return Err(Fault::BadInput(format!(
                "{}: the prompt has {tokens} tokens, which leaves no room for an answer within {limit} \
                 (the model's context, or sampling.max_total_tokens); shorten or remove it",
                data.locate(index)
            )));
        }
    }
    Ok(())
}
