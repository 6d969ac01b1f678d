use std::io::Write;

use expweaver_tasks::{Dataset, Split};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::scratch::{Scratch, assert_mentions, assert_refused, load};

const JSONL: &str = r#"{"prompt": "Say \"é\", twice", "answer": "é é"}
{"prompt": "Add:\n9; 9", "answer": "18"}
"#;
const CSV: &str = "prompt,answer\n\"Say \"\"é\"\", twice\",é é\n\"Add:\n9; 9\",18\n";

#[track_caller]
fn assert_reads_cleanly(name: &str, content: impl AsRef<[u8]>) {
    let dataset = load(name, content);
    let rows: Vec<_> =
        dataset.problems.iter().map(|p| (p.prompt.as_str(), p.reference.as_str())).collect();
    assert_eq!(rows, [("Say \"é\", twice", "é é"), ("Add:\n9; 9", "18")]);
    assert_eq!(dataset.fingerprint(), load("clean.jsonl", JSONL).fingerprint());
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

fn lines(name: &str, content: &str) -> Vec<usize> {
    load(name, content).problems.iter().map(|problem| problem.line).collect()
}

#[test]
fn encodings_line_endings_and_gzip_change_nothing() {
    for (name, text) in [("rows.jsonl", JSONL), ("rows.csv", CSV)] {
        assert_reads_cleanly(name, format!("\u{feff}{text}"));
        assert_reads_cleanly(name, text.replace('\n', "\r\n"));
        assert_reads_cleanly(name, text.replace('\n', "\r"));
        assert_reads_cleanly(name, text.trim_end());
        assert_reads_cleanly(name, utf16(text, u16::to_le_bytes));
        assert_reads_cleanly(name, utf16(text, u16::to_be_bytes));
        assert_reads_cleanly(&format!("{name}.gz"), gzip(text.as_bytes()));
        assert_reads_cleanly("no-extension", text);
    }
}

#[test]
fn json_may_be_an_array_with_loose_keys_and_numeric_answers() {
    for number in ["18", "18.0", "1.8e1"] {
        let rows = JSONL.trim().replace("}\n", "},\n").replace("\"18\"", number);
        assert_reads_cleanly(
            "rows.json",
            format!("[\n{}\n]", rows.replace("\"prompt\"", "\" Prompt \"")),
        );
    }
    let long = load("rows.jsonl", r#"{"prompt": "P", "answer": 123456789012345678901234567890}"#);
    assert_eq!(long.problems[0].reference, "123456789012345678901234567890");
}

#[test]
fn tables_are_read_as_spreadsheets_and_people_write_them() {
    for table in [
        "prompt;answer\n\"Say \"\"é\"\", twice\";é é\n\"Add:\n9; 9\";18\n",
        "prompt\tanswer\nSay \"é\", twice\té é\n\"Add:\n9; 9\"\t18\n",
        "Answer, Prompt\né é, \"Say \"\"é\"\", twice\"\n18, \"Add:\n9; 9\"\n",
        ",prompt,answer,\n0,\"Say \"\"é\"\", twice\",é é,\n,,,\n \n1,\"Add:\n9; 9\",18,\n",
        &format!("Prompt\nMy \"quiz, v2\n\n{CSV}"),
        &format!("sep=,\n{CSV}prompt,answer\n"),
    ] {
        assert_reads_cleanly("rows.csv", table);
    }
}

#[test]
fn a_problem_knows_the_line_where_its_row_starts() {
    assert_eq!(
        lines("rows.csv", "Title\r\n\r\nprompt,answer\r\n\"a\r\nb\",1\r\n\r\n\r\nc,2"),
        [4, 8]
    );
    let array = "[\n {\n  \"prompt\": \"a\",\n  \"answer\": 1\n },\n\n {\"prompt\": \"b\", \"answer\": 2}\n]";
    assert_eq!(lines("rows.json", array), [2, 7]);
}

#[test]
fn a_table_that_could_be_misread_is_refused() {
    assert_refused("a.csv", "prompt,answer\nHello, world,hi\n", &["line 2", "\"hi\"", "in quotes"]);
    assert_refused("a.csv", "prompt,answer\na,1\nb,\"2\nc,3\n", &["line 3", "does not close"]);
    assert_refused(
        "a.tsv",
        "prompt\tanswer\n\"Hi\" in French\tsalut\n",
        &["line 2", "does not close"],
    );
    assert_refused("a.csv", "prompt,answer,Answer\na,1,2\n", &["`answer` appears twice"]);
    assert_refused("a.csv", "input,output\na,1\n", &["no header", "prompt", "input,output"]);
    assert_refused("a.csv", "prompt,answer\n", &["no rows"]);
}

#[test]
fn broken_json_is_refused_at_its_row() {
    let row = r#"{"prompt": "a", "answer": "b"}"#;
    assert_refused(
        "a.jsonl",
        format!("{row}\n{{\"prompt\": \"a\"\n{row}\n"),
        &["line 2:", "invalid JSON"],
    );
    assert_refused("a.jsonl", format!("{row}\n{}", &row[..20]), &["line 2:", "ends inside"]);
    assert_refused("a.jsonl", format!("{row}\n[1]"), &["line 2:", "expected a JSON object"]);
    assert_refused("a.json", format!("[{row},\n{row}"), &["line 2:", "the end of the file"]);
    assert_refused("a.json", format!("[{row}]\n[{row}]"), &["line 2:", "after the array"]);
    assert_refused("a.jsonl", r#"{"prompt": "a", "answer": 1, "answer": 2}"#, &["appears twice"]);
    assert_refused("a.jsonl", r#"{"input": "a"}"#, &["`prompt`", "found \"input\""]);
    assert_refused("a.jsonl", "\n", &["no rows"]);
}

#[test]
fn invalid_bytes_are_refused_with_their_line() {
    assert_refused("a.csv", b"prompt,answer\r\na,b\r\ncaf\xe9,c\r\n", &["line 3", "UTF-8"]);
    assert_refused("a.csv", b"\xef\xbb\xbfprompt,answer\ncaf\xe9,c\n", &["line 2", "UTF-8"]);
    let mut half_a_pair = utf16("prompt,answer\na,", u16::to_le_bytes);
    half_a_pair.extend([0x00, 0xd8, b'\n', 0x00]);
    assert_refused("a.csv", half_a_pair, &["line 2", "UTF-16"]);
    assert_refused(
        "a.csv",
        &utf16("prompt,answer\n", u16::to_le_bytes)[2..],
        &["line 1", "UTF-16"],
    );
    assert_eq!(load("a.csv", "prompt,answer\n\u{fffd},b").problems[0].prompt, "\u{fffd}");
}

#[test]
fn other_formats_and_damaged_archives_are_refused_by_name() {
    assert_refused("a.parquet", "", &["Parquet is not supported"]);
    assert_refused("a.xlsx", b"PK\x03\x04", &["Excel"]);
    let packed = gzip(JSONL.as_bytes());
    assert_refused("a.jsonl.gz", &packed[..packed.len() - 6], &["cannot be read"]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let long = "a".repeat(17 << 20);
    let row = format!("{JSONL}{{\"prompt\": \"{long}\", \"answer\": 1}}");
    assert_refused("a.jsonl", row, &["line 3", "16 MiB"]);
    assert_refused("a.csv", format!("prompt,answer\n{long},1"), &["line 2", "16 MiB"]);
    let four_gib = gzip(&vec![b'a'; 1 << 20]).repeat(4096);
    assert_refused("a.csv.gz", four_gib, &["line 1", "16 MiB"]);

    let scratch = Scratch::new();
    let path = scratch.write("huge.jsonl", "");
    std::fs::File::create(&path).unwrap().set_len((1 << 30) + 1).unwrap();
    assert_mentions(Dataset::load(&path, None, Split::All).unwrap_err(), &["huge.jsonl", "1 GiB"]);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let unused = format!(r#"{{"prompt": "a", "answer": "b", "extra": {deep}}}"#);
    assert_eq!(load("a.jsonl", unused).problems[0].reference, "b");
    assert_refused(
        "a.jsonl",
        format!(r#"{{"prompt": {deep}, "answer": "b"}}"#),
        &["`prompt` is a list"],
    );
}
