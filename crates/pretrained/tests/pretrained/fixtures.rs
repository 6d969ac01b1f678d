use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use expweaver_pretrained::{Pretrained, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

pub const FAMILIES: [&str; 3] = ["llama", "qwen2", "qwen3"];

pub fn fixture(name: &str) -> PathBuf {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../oracles/fixtures");
    fixtures.join(name)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn open(family: &str) -> Pretrained {
    Pretrained::open(fixture(family).to_str().unwrap()).unwrap()
}

/// `object` with the fields of `changes` in place of its own.
pub fn changed(mut object: Value, changes: Value) -> Value {
    let changes = changes.as_object().unwrap().clone();
    object.as_object_mut().unwrap().extend(changes);
    object
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, words: &str) {
    let error = result.expect_err(words);
    assert!(error.to_string().contains(words), "no `{words}` in: {error}");
    assert!(error.is_bad_input(), "{error}");
}

/// A copy of a tiny model, for a test to alter.
pub struct ModelCopy(TempDir);

impl ModelCopy {
    pub fn of(family: &str) -> Self {
        let folder = TempDir::new().unwrap();
        for entry in fs::read_dir(fixture(family)).unwrap() {
            let entry = entry.unwrap();
            fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(self, file: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.path().join(file), content).unwrap();
        self
    }

    pub fn change(self, file: &str, changes: Value) -> Self {
        let object = changed(read_json(&self.path().join(file)), changes);
        self.write(file, object.to_string())
    }

    pub fn remove(self, file: &str) -> Self {
        fs::remove_file(self.path().join(file)).unwrap();
        self
    }

    pub fn open(&self) -> Result<Pretrained> {
        Pretrained::open(self.path().to_str().unwrap())
    }
}
