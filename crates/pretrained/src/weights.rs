use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::json::JsonObject;
use crate::source::Source;
use crate::{PretrainedError, Result};

const SINGLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
const PICKLED: [&str; 2] = ["pytorch_model.bin", "pytorch_model.bin.index.json"];

/// The model's safetensors files, in the order of their names.
pub(crate) fn weight_files(source: &dyn Source) -> Result<Vec<PathBuf>> {
    let fetch = |name: &String| {
        let path = source.require(name)?;
        refuse_lfs_pointer(name, &path)?;
        Ok(path)
    };
    file_names(source)?.iter().map(fetch).collect()
}

fn file_names(source: &dyn Source) -> Result<BTreeSet<String>> {
    if source.find(SINGLE)?.is_some() {
        return Ok([SINGLE.to_owned()].into());
    }
    if let Some(index) = source.read(INDEX)? {
        return shard_names(&JsonObject::parse(INDEX, &index)?);
    }
    for file in PICKLED {
        if source.has(file)? {
            return Err(PretrainedError::PickledWeights(source.model().to_owned()));
        }
    }
    Err(source.missing(&format!("{SINGLE} or {INDEX}")))
}

fn shard_names(index: &JsonObject) -> Result<BTreeSet<String>> {
    let shard_of_tensor: BTreeMap<String, String> = index.require("weight_map")?;
    let names: BTreeSet<String> = shard_of_tensor.into_values().collect();
    if names.is_empty() {
        return Err(index.invalid("weight_map is empty"));
    }
    let stays_inside = |name: &str| {
        let mut parts = Path::new(name).components();
        !name.is_empty() && parts.all(|part| matches!(part, Component::Normal(_)))
    };
    match names.iter().find(|name| !stays_inside(name)) {
        Some(name) => Err(index.invalid(format!("shard `{name}` is outside the model's folder"))),
        None => Ok(names),
    }
}

/// A clone made without Git LFS has a few lines of text in place of each large file.
fn refuse_lfs_pointer(name: &str, path: &Path) -> Result<()> {
    const POINTER: &[u8] = b"version https://git-lfs";
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(POINTER.len() as u64).read_to_end(&mut start))
        .map_err(|cause| PretrainedError::io(path, cause))?;
    if start == POINTER {
        return Err(PretrainedError::invalid(
            name,
            "it is a Git LFS pointer; run `git lfs pull` in its folder",
        ));
    }
    Ok(())
}
