//! A user's working folder, with a tiny model, a task that it can learn, and settings for both.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use expweaver_config::{Layers, Settings};

use expweaver_node::Host;
use expweaver_proto::{Network, Security};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::process::{Launch, json_lines};

pub const FAMILIES: [&str; 3] = ["llama", "qwen2", "qwen3"];

/// A run that cannot end before the test acts on it.
pub const ENDLESS: &str = "train.steps=1000000";

pub fn fixture(family: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../oracles/fixtures").join(family)
}

pub fn letter_prompt(number: usize) -> String {
    format!("Name a letter for {number}.")
}

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        fs::create_dir(sandbox.path("model")).unwrap();
        for file in fs::read_dir(fixture("qwen2")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), sandbox.path("model").join(file.file_name())).unwrap();
        }
        sandbox.write("letters.toml", include_str!("letters.toml"));
        sandbox.write_problems("letters.jsonl", (0..10).map(|n| (letter_prompt(n), "e")));
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn write_rows(&self, name: &str, rows: impl IntoIterator<Item = Value>) {
        self.write(name, &rows.into_iter().map(|row| format!("{row}\n")).collect::<String>());
    }

    pub fn write_problems<'a>(&self, name: &str, rows: impl Iterator<Item = (String, &'a str)>) {
        self.write_rows(
            name,
            rows.map(|(prompt, answer)| json!({ "prompt": prompt, "answer": answer })),
        );
    }

    /// `expweaver` with `words`, free of whatever settings the developer has exported.
    pub fn plain(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_expweaver"));
        command.current_dir(&self.0).env_remove("RUST_LOG").args(words.split_whitespace());
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"EXPWEAVER_") {
                command.env_remove(name);
            }
        }
        command
    }

    pub fn command(&self, words: &str) -> Command {
        self.plain(&format!("--json {words}"))
    }

    pub fn train(&self, run: impl AsRef<OsStr>, settings: &[&str]) -> Command {
        let mut command = self.command("train letters.toml");
        command.arg("--out").arg(run).set(settings);
        command
    }

    /// The greedy answer to one prompt. `source` is `--model ...` or `--run ...`.
    pub fn answer(&self, source: &str) -> Value {
        let settings = ["sampling.temperature=0", "sampling.max_new_tokens=4"];
        self.command(&format!("generate {source} --prompt Hello")).set(&settings).json()
    }

    pub fn bank(&self, run: &str) -> Vec<Value> {
        json_lines(&self.plain("bank export --run").arg(run).finish().succeeded().stdout)
    }

    pub fn metrics(&self, run: &str) -> Vec<Value> {
        json_lines(&fs::read_to_string(self.path(run).join("metrics.jsonl")).unwrap())
    }

    /// One metric's value at each step.
    pub fn series(&self, run: &str, name: &str) -> Vec<f64> {
        self.metrics(run).iter().map(|row| row[name].as_f64().expect(name)).collect()
    }

    /// What is in `checkpoints/`, in order. A draft's name starts with a dot.
    pub fn checkpoints(&self, run: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(run).join("checkpoints")).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn checkpoint(&self, run: &str, step: u64) -> PathBuf {
        self.path(run).join(format!("checkpoints/step-{step:06}"))
    }

    /// The hash of every file under a folder.
    pub fn contents(&self, folder: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = BTreeMap::new();
        for path in fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                files.extend(self.contents(&path));
            } else {
                files.insert(path.clone(), Sha256::digest(fs::read(path).unwrap()).to_vec());
            }
        }
        files
    }

    /// The model, for roles that run in the test's own process.
    pub fn host(&self, settings: &[&str], network: &Network) -> Arc<Host> {
        let whole = |name| Some(self.path(name).display().to_string());
        let overrides = settings.iter().map(ToString::to_string).collect();
        let layers = Layers { config: whole("letters.toml"), overrides, ..Layers::default() };
        let mut settings: Settings = layers.resolve().unwrap();
        (settings.model.name, settings.data.train) = (whole("model"), whole("letters.jsonl"));
        Arc::new(
            tokio::task::block_in_place(|| Host::open(settings, None, network.clone())).unwrap(),
        )
    }
}

/// A network with a token of its own.
pub fn private_network() -> Network {
    let security = Security { token: Some(Security::random_token()), ..Security::default() };
    Network::new(security, Duration::from_secs(60)).unwrap()
}
