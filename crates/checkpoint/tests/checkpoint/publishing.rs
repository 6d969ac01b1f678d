use std::fs;
use std::io::{Read, Write};

use expweaver_checkpoint::{Best, Checkpoint, Which};

use crate::fixture::*;

#[test]
fn a_published_checkpoint_reads_back_exactly() {
    let (dir, run) = new_run();
    let path = save(&run, 40, Best::Unchanged);
    assert_eq!(path, dir.path().join("checkpoints/step-000040"));
    let checkpoint = find(dir.path(), Which::Last).unwrap();
    assert_eq!((checkpoint.step, checkpoint.path()), (40, &*path));
    assert_intact(&checkpoint);
    assert!(find(dir.path(), Which::Best).is_none());
}

#[test]
fn a_large_file_written_on_another_thread_gets_the_standard_sha256() {
    let (dir, run) = new_run();
    let mut draft = run.begin(1).unwrap();
    let mut file = draft.file("million").unwrap();
    let writer = std::thread::spawn(move || {
        for length in [1, 99_999, 7, 899_993] {
            file.write_all(&vec![b'a'; length]).unwrap();
        }
        file
    });
    draft.add(writer.join().unwrap()).unwrap();
    let path = run.publish(draft, &state(1), Best::Unchanged, 2).unwrap();

    // The FIPS 180 test vector for a million times "a".
    let expected = "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0";
    assert!(fs::read_to_string(path.join("manifest.json")).unwrap().contains(expected));
    find(dir.path(), Which::Last).unwrap().verify().unwrap();
}

#[test]
fn a_draft_is_invisible_and_vanishes_when_dropped() {
    let (dir, run) = new_run();
    let mut draft = run.begin(1).unwrap();
    draft.add(draft.file("weights").unwrap()).unwrap();
    assert!(find(dir.path(), Which::Last).is_none());
    drop(draft);
    assert!(checkpoints(dir.path()).is_empty());
}

#[test]
fn a_draft_refuses_paths_repeats_and_the_manifests_name() {
    let (_dir, run) = new_run();
    let draft = run.begin(1).unwrap();
    draft.file("weights").unwrap();
    for name in ["weights", "manifest.json", "../weights", "a/b", "", "."] {
        assert!(draft.file(name).is_err(), "{name:?} was accepted");
    }
}

#[test]
fn pruning_keeps_the_newest_and_every_best_that_they_name() {
    let (dir, run) = new_run();
    save(&run, 1, Best::This);
    for step in 2..=4 {
        save(&run, step, Best::Unchanged);
    }
    assert_eq!(checkpoints(dir.path()), ["step-000001", "step-000003", "step-000004"]);
    assert_eq!(find(dir.path(), Which::Best).unwrap().step, 1);

    // Step 4 is still a fallback, and it names step 1.
    save(&run, 5, Best::This);
    assert_eq!(checkpoints(dir.path()), ["step-000001", "step-000004", "step-000005"]);
    save(&run, 6, Best::Unchanged);
    assert_eq!(checkpoints(dir.path()), ["step-000005", "step-000006"]);
    assert_eq!(find(dir.path(), Which::Best).unwrap().step, 5);
}

#[test]
fn repeats_of_a_step_and_long_step_numbers_sort_by_age() {
    let (dir, run) = new_run();
    for _ in 0..11 {
        let path = save(&run, 999_999, Best::Unchanged);
        assert_eq!(find(dir.path(), Which::Last).unwrap().path(), path);
    }
    assert_eq!(checkpoints(dir.path()), ["step-999999.10", "step-999999.9"]);
    save(&run, 1_000_000, Best::Unchanged);
    assert_eq!(find(dir.path(), Which::Last).unwrap().step, 1_000_000);
}

#[test]
fn a_step_before_the_last_checkpoint_is_refused() {
    let (dir, run) = new_run();
    save(&run, 5, Best::Unchanged);
    let error = run.publish(run.begin(4).unwrap(), &state(4), Best::This, 2).unwrap_err();
    assert_says(&error, &["step 4", "step-000005"]);
    assert_eq!(checkpoints(dir.path()), ["step-000005"]);
}

#[test]
fn two_handles_to_a_file_read_independently() {
    let (dir, run) = new_run();
    save(&run, 1, Best::Unchanged);
    let checkpoint = find(dir.path(), Which::Last).unwrap();
    for mut file in [(); 2].map(|()| checkpoint.open("optimizer").unwrap()) {
        let mut text = String::new();
        file.read_to_string(&mut text).unwrap();
        assert_eq!(text, "abc");
    }
}

#[test]
fn a_found_checkpoint_stays_readable_after_it_is_pruned() {
    let (dir, run) = new_run();
    save(&run, 1, Best::Unchanged);
    let checkpoint = find(dir.path(), Which::Last).unwrap();
    save(&run, 2, Best::Unchanged);
    save(&run, 3, Best::Unchanged);
    assert!(!checkpoint.path().exists());
    assert_intact(&checkpoint);
    // The first reading left the held handle at the end of the file.
    assert_intact(&checkpoint);
}

#[test]
fn a_reader_beside_a_busy_writer_always_gets_a_whole_checkpoint() {
    let (dir, run) = new_run();
    save(&run, 0, Best::This);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for step in 1..=100 {
                save(&run, step, if step % 3 == 0 { Best::This } else { Best::Unchanged });
            }
        });
        while !writer.is_finished() {
            assert_intact(&find(dir.path(), Which::Last).unwrap());
            assert_intact(&find(dir.path(), Which::Best).unwrap());
        }
    });
    assert_eq!(find(dir.path(), Which::Best).unwrap().step, 99);
}

#[test]
fn asking_for_what_was_never_saved_is_not_reported_as_damage() {
    let (dir, run) = new_run();
    save(&run, 1, Best::Unchanged);
    let wrong_state = Checkpoint::<String>::find(dir.path(), Which::Last).unwrap_err();
    assert_says(&wrong_state, &["step-000001", "cannot be used", "state"]);
    let wrong_file = find(dir.path(), Which::Last).unwrap().open("head").unwrap_err();
    assert_says(&wrong_file, &["cannot be used", "without head"]);
}
