//! Loading a frozen model from files that are damaged or belong to another.

use std::fs;

use burn::tensor::f16;
use expweaver_config::Precision;
use expweaver_model::{Decoder, Device, ModelError, Packed, to_vec};
use expweaver_pretrained::Architecture;
use safetensors::Dtype;

use crate::fixture::{self, devices};
use crate::tensor_file::TensorFile;

fn qwen3() -> (Architecture, Vec<u8>) {
    let model = fixture::pretrained("qwen3");
    (model.architecture, fs::read(&model.weight_files[0]).unwrap())
}

fn load(model: &Architecture, bytes: &[u8], device: &Device) -> Result<Decoder, ModelError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("weights.safetensors");
    fs::write(&path, bytes).unwrap();
    Decoder::load(model, &[path], device)
}

#[track_caller]
fn assert_refused(model: &Architecture, bytes: &[u8], words: &str) {
    let error = load(model, bytes, &Device::cpu(Precision::F32)).err();
    let message = error.unwrap_or_else(|| panic!("accepted: {words}")).to_string();
    assert!(message.contains(words), "`{message}` does not say `{words}`");
}

#[test]
fn a_file_that_is_cut_short_or_is_not_safetensors_is_refused_by_name() {
    let (model, bytes) = qwen3();
    for length in [0, 5, 100, bytes.len() / 2, bytes.len() - 1] {
        assert_refused(&model, &bytes[..length], "weights.safetensors: the file is cut short");
    }
    assert_refused(
        &model,
        b"<html>Not found</html>",
        "weights.safetensors: it is not a safetensors",
    );
}

#[test]
fn a_header_that_is_garbled_or_disagrees_with_its_data_is_refused() {
    let (model, bytes) = qwen3();
    for (from, to) in [(&b"\"dtype\""[..], &b"\0\0\0\0\0\0\0"[..]), (b"\"F32\"", b"\"F16\"")] {
        let at = bytes.windows(from.len()).position(|text| text == from).unwrap();
        let damaged = [&bytes[..at], to, &bytes[at + from.len()..]].concat();
        assert_refused(&model, &damaged, "weights.safetensors");
    }
}

#[test]
fn a_missing_file_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let files = [folder.path().join("absent.safetensors")];
    let error = Decoder::load(&qwen3().0, &files, &Device::cpu(Precision::F32)).err().unwrap();
    assert!(error.to_string().contains("absent.safetensors"), "{error}");
}

#[test]
fn weights_that_do_not_fit_the_config_are_refused_by_tensor() {
    let (model, bytes) = qwen3();
    for (other, words) in [
        (Architecture { layers: 3, ..model.clone() }, "`model.layers.2."),
        (Architecture { qkv_bias: true, ..model.clone() }, "q_proj.bias` is missing"),
        (Architecture { vocab_size: 400, ..model.clone() }, "embed_tokens.weight` has shape"),
        (Architecture { kv_heads: 4, ..model.clone() }, "k_proj.weight` has shape [32, 32]"),
    ] {
        assert_refused(&other, &bytes, words);
    }
    let mut quantised = TensorFile::parse(&bytes);
    quantised.0.get_mut("lm_head.weight").unwrap().dtype = Dtype::I32;
    assert_refused(&model, &quantised.to_bytes(), "`lm_head.weight` is I32");
}

#[test]
fn weights_stored_in_f16_give_the_logits_of_the_same_values_in_f32() {
    let (model, bytes) = qwen3();
    let [mut wide, mut narrow] = [(); 2].map(|()| TensorFile::parse(&bytes));
    for (wide, narrow) in wide.0.values_mut().zip(narrow.0.values_mut()) {
        wide.edit(|values| values.iter_mut().for_each(|x| *x = f16::from_f32(*x).to_f32()));
        let halves = wide.values().into_iter().flat_map(|x| f16::from_f32(x).to_le_bytes());
        (narrow.dtype, narrow.bytes) = (Dtype::F16, halves.collect());
    }
    let mut batch = Packed::default();
    let rows = batch.push(&[20, 30, 40], &[]);
    batch.want(rows);
    for (ops, device) in [Precision::F32, Precision::Bf16].into_iter().flat_map(devices) {
        let [wide, narrow] = [&wide, &narrow].map(|file| {
            let decoder = load(&model, &file.to_bytes(), &device).unwrap();
            to_vec(decoder.logits(decoder.states(&batch, None, None).unwrap()))
        });
        assert!(wide == narrow, "{ops}, {device}");
    }
}
