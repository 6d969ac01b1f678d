use std::io::{Read, repeat};

use expweaver_memory::{
    Entry, Experience, Imported, KEY, MAX_LINE_BYTES, read_export, write_export_line,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::{bits, entry};

fn export(entry: &Entry) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_export_line(&mut bytes, entry, "abc123").unwrap();
    bytes
}

fn import(bytes: &[u8]) -> Vec<Imported> {
    read_export(bytes).map(Result::unwrap).collect()
}

#[test]
fn an_export_imports_as_it_was() {
    let imported = import(&[export(&entry(1)), export(&entry(2))].concat());
    let expected = [1, 2].map(|line| Imported {
        line,
        model: Some("abc123".into()),
        experience: entry(line as u64).experience,
    });
    assert_eq!(imported, expected);
    assert_eq!(bits(&imported[0].experience), bits(&expected[0].experience));
}

#[test]
fn floats_of_every_magnitude_keep_their_bits() {
    let mut random = StdRng::seed_from_u64(0);
    let values = (0..50_000).map(|_| f32::from_bits(random.random()));
    let mut entry = entry(1);
    let key = values.filter(|value| value.is_finite()).collect();
    entry.experience.vectors.insert(KEY.into(), key);
    let imported = import(&export(&entry));
    assert!(bits(&imported[0].experience) == bits(&entry.experience));
}

#[test]
fn fields_are_flat_and_no_integer_is_too_large_for_a_double() {
    let line: Value = serde_json::from_slice(&export(&entry(1))).unwrap();
    assert_eq!(line["format"], 1);
    assert_eq!(line["kind"], "latent");
    assert_eq!(line["summary"], "Halve it (1).");
    assert_eq!(line["reward"], 0.1);
    assert_eq!(line["problem"], "fffffffffffffffe");
    let fields = line.as_object().unwrap().values();
    assert!(fields.filter_map(Value::as_u64).all(|n| n < 1 << 53));
}

#[test]
fn a_summary_alone_is_an_entry() {
    let expected = Imported {
        line: 1,
        model: None,
        experience: Experience { summary: "Check the units.".into(), ..Experience::default() },
    };
    let text = br#"{"summary": "Check the units.", "reward": null}"#;
    assert_eq!(import(text), [expected]);
}

#[test]
fn an_entry_whose_model_wrote_no_summary_still_imports() {
    let mut entry = entry(1);
    entry.experience.summary.clear();
    assert_eq!(import(&export(&entry))[0].experience, entry.experience);
}

#[test]
fn files_saved_on_windows_import_with_their_line_numbers() {
    let text = "\u{feff}{\"summary\": \"é\"}\r\n\r\n \t\r\n\u{feff}{\"summary\": \"🙂\"}\r\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    for bytes in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let bytes: Vec<u8> = bytes;
        let imported = import(&bytes);
        let found = imported.iter().map(|i| (i.line, &*i.experience.summary));
        assert_eq!(found.collect::<Vec<_>>(), [(1, "é"), (4, "🙂")]);
    }
}

#[test]
fn a_bad_line_is_named_with_its_cause_and_the_next_is_still_read() {
    let cases: &[(&[u8], &str)] = &[
        (br#"{"query": "q"}"#, "missing field `summary`"),
        (br#"{"summary": " "}"#, "`summary` is empty"),
        (br#"{"summary": "s", "rewrd": 1}"#, "unknown field `rewrd`"),
        (br#"{"summary": "s", "answer": 4}"#, "`answer`: invalid type"),
        (br#"{"summary": "s", "reward": 1e99}"#, "`reward`"),
        (br#"{"summary": "s", "kind": "text"}"#, "`kind`"),
        (br#"{"summary": "s", "problem": "xyz"}"#, "hexadecimal"),
        (br#"{"vectors": {"key": [1, null]}}"#, "`vectors.key[1]`"),
        (br#"{"novel": 1, "format": 2}"#, "it has format 2"),
        (br#"{"summary": "s",}"#, "trailing comma at column 17"),
        (br#"{"summary": "s"} {}"#, "trailing characters"),
        (br#"[{"summary": "s"}]"#, "one JSON object a line"),
        (b"{\"summary\": \"caf\xe9\"}", "not UTF-8"),
        (b"{\0}\0", "not UTF-8"),
    ];
    for (line, cause) in cases {
        let file = [b"\n", *line, b"\n{\"summary\": \"s\"}"].concat();
        let mut results = read_export(&file[..]);
        let message = results.next().unwrap().unwrap_err().to_string();
        assert!(message.starts_with("line 2: "), "{message}");
        assert!(message.contains(cause), "{message}");
        assert_eq!(results.next().unwrap().unwrap().line, 3);
    }
}

#[test]
fn an_endless_line_ends_the_import_at_the_limit() {
    let results: Vec<_> = read_export(b"\n".chain(repeat(b'x'))).collect();
    let [Err(error)] = &results[..] else {
        panic!("expected one error, got {results:?}");
    };
    let start = "line 2: it is longer than the limit of 16 MiB";
    assert!(error.to_string().starts_with(start), "{error}");
}

#[test]
fn an_entry_that_could_not_be_imported_is_not_exported() {
    let refusal = |entry: &Entry| write_export_line(Vec::new(), entry, "m").unwrap_err();
    let mut entry = entry(1);
    entry.experience.reasoning = "x".repeat(MAX_LINE_BYTES);
    assert!(refusal(&entry).to_string().contains("the line of entry 1"));
    entry.experience.reward = f32::NAN;
    assert!(refusal(&entry).to_string().contains("`reward` of entry 1"));
}
