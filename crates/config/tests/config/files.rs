use crate::fixture::*;

const WINDOWS_TEXT: &str = "\u{feff}# réglages\r\n[data]\r\ntrain = 'données.jsonl'\r\n";

#[test]
fn a_file_from_a_windows_editor_is_read() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| WINDOWS_TEXT.encode_utf16().flat_map(bytes).collect();
    let encodings: [Vec<u8>; 3] =
        [WINDOWS_TEXT.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    for bytes in encodings {
        assert_eq!(with_file(bytes).unwrap().data.train.unwrap(), "données.jsonl");
    }
}

#[test]
fn an_empty_file_or_section_changes_nothing() {
    for text in ["", "[train]\n"] {
        assert_eq!(with_file(text).unwrap(), Default::default());
    }
}

#[test]
fn a_syntax_error_names_the_file_and_line() {
    assert_refused(with_file("seed = 1\n[train]\nsteps = = 3\n"), &["mine.toml", "line 3"]);
}

#[test]
fn a_missing_file_lists_the_presets() {
    assert_refused(with_config("quikstart"), &["quikstart", "quickstart, paper"]);
}

#[test]
fn a_folder_or_a_binary_file_is_refused_by_name() {
    let dir = tempfile::TempDir::new().unwrap();
    let name = dir.path().to_str().unwrap();
    assert_refused(with_config(name), &["cannot read", name]);
    assert_refused(with_file([0x80, 0, 0xff]), &["mine.toml", "UTF-8"]);
}
