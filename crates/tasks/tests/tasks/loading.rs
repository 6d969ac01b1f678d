use expweaver_tasks::{Dataset, Split, TaskKind, read_completions, read_prompts};

use crate::scratch::{Scratch, assert_mentions, assert_refused, load, load_as};

#[test]
fn a_kind_is_spelt_the_same_in_settings_and_on_the_command_line() {
    for (name, kind) in
        [("exact", TaskKind::Exact), ("gsm8k", TaskKind::Gsm8k), ("arc", TaskKind::Arc)]
    {
        assert_eq!(name.parse(), Ok(kind));
        assert_eq!(kind.to_string(), name);
        assert_eq!(serde_json::to_value(kind).unwrap(), name);
    }
    assert!("math".parse::<TaskKind>().unwrap_err().contains("exact, gsm8k, arc"));
}

#[test]
fn questions_with_bare_answers_need_a_kind() {
    let table = "question,answer\nHow many?,\"1,000\"";
    assert_refused("a.csv", table, &["line 2", "--task exact", "--task gsm8k"]);
    let first = |kind| load_as("a.csv", table, Some(kind)).unwrap().problems.remove(0);
    assert_eq!(first(TaskKind::Exact).prompt, "How many?");
    assert_eq!(first(TaskKind::Exact).reference, "1,000");
    assert_eq!(first(TaskKind::Gsm8k).reference, "1000");
}

#[test]
fn a_plain_prompt_stands_as_it_is_under_either_kind() {
    for kind in [None, Some(TaskKind::Gsm8k)] {
        let dataset = load_as("a.csv", "prompt,answer\n 2+2= ,4", kind).unwrap();
        assert_eq!(dataset.problems[0].prompt, " 2+2= ");
    }
}

#[test]
fn ids_and_fingerprints_are_fixed_for_all_time() {
    let dataset = load("a.csv", "prompt,answer\nabc,x");
    // The first eight bytes of SHA-256("abc"), the example in FIPS 180.
    assert_eq!(dataset.problems[0].id, 0xba78_16bf_8f01_cfea);
    // From Python's hashlib, over "exact", "abc", "x" and "0", each after its 64-bit length.
    assert_eq!(
        dataset.fingerprint(),
        "c70e2dc92c875b961c944af10b264d01842649e3b3e1a5193c7af20b146f5af9"
    );
}

#[test]
fn the_fingerprint_follows_content_and_order() {
    let fingerprint = |rows| load("a.csv", format!("prompt,answer\n{rows}")).fingerprint();
    for changed in ["d,e\nab,c", "a,bc\nd,e", "ab,c\nd,f", "ab,c"] {
        assert_ne!(fingerprint(changed), fingerprint("ab,c\nd,e"));
    }
}

#[test]
fn prompts_are_read_without_answers() {
    let scratch = Scratch::new();
    let table = scratch.write("a.csv", "prompt\nHello\n\"Hello, you\"\n");
    assert_eq!(read_prompts(&table, None).unwrap(), ["Hello", "Hello, you"]);
    let maths = scratch.write("b.csv", "question,answer\nHow many?,#### 3");
    let loaded = Dataset::load(&maths, None, Split::All).unwrap();
    assert_eq!(read_prompts(&maths, None).unwrap(), [loaded.problems[0].prompt.as_str()]);
}

#[test]
fn an_empty_completion_keeps_its_place() {
    let scratch = Scratch::new();
    let good = scratch.write("a.jsonl", "{\"completion\": \"\"}\n\n{\"completion\": 7}\n");
    assert_eq!(read_completions(good.as_ref()).unwrap(), ["", "7"]);
    let bad = scratch.write("b.jsonl", "{\"completion\": \"a\"}\n{\"text\": \"b\"}\n");
    assert_mentions(
        read_completions(bad.as_ref()).unwrap_err(),
        &["b.jsonl, line 2", "`completion`"],
    );
}

#[test]
fn a_missing_file_is_named() {
    let path = format!("{}/absent.jsonl", Scratch::new().folder());
    assert_mentions(
        Dataset::load(&path, None, Split::All).unwrap_err(),
        &[&path, "cannot be read"],
    );
}
