use std::fs;
use std::path::Path;

use expweaver_checkpoint::{Best, Checkpoint, CheckpointError, RunFolder, Which};

use crate::fixture::*;

fn failure(run: &Path, which: Which) -> CheckpointError {
    Checkpoint::<State>::find(run, which).and_then(|found| found.unwrap().verify()).unwrap_err()
}

#[test]
fn damage_names_the_file_the_cause_and_a_way_back_that_works() {
    let altered = weights(20).to_ascii_uppercase();
    let cases: [(&str, Option<&[u8]>, &str); 5] = [
        ("weights", Some(b"short"), "5 bytes"),
        ("weights", Some(&altered), "SHA-256"),
        ("optimizer", None, "missing"),
        ("manifest.json", Some(b""), "not a valid manifest"),
        ("manifest.json", None, "missing"),
    ];
    for (file, replacement, cause) in cases {
        let (dir, run) = new_run();
        save(&run, 10, Best::This);
        let folder = save(&run, 20, Best::This);
        drop(run);
        let path = folder.join(file);
        match replacement {
            Some(bytes) => fs::write(&path, bytes).unwrap(),
            None => fs::remove_file(&path).unwrap(),
        }

        let _run = RunFolder::open(dir.path()).unwrap();
        let error = failure(dir.path(), Which::Last);
        assert!(error.is_bad_input());
        assert_says(&error, &[path.to_str().unwrap(), cause, "to resume from step 10"]);

        fs::remove_dir_all(folder).expect("the damaged folder is left for the user");
        for which in [Which::Last, Which::Best] {
            let checkpoint = find(dir.path(), which).unwrap();
            assert_eq!(checkpoint.step, 10);
            assert_intact(&checkpoint);
        }
    }
}

#[test]
fn a_flipped_bit_anywhere_in_a_manifest_is_noticed() {
    let (dir, run) = new_run();
    let path = save(&run, 10, Best::This).join("manifest.json");
    let original = fs::read(&path).unwrap();
    for index in 0..original.len() {
        let mut bytes = original.clone();
        bytes[index] ^= 1;
        fs::write(&path, bytes).unwrap();
        let error = Checkpoint::<State>::find(dir.path(), Which::Last).unwrap_err();
        assert_says(&error, &["manifest.json is damaged", "no earlier checkpoint"]);
    }
}

#[test]
fn a_renamed_checkpoint_does_not_pass_for_another_step() {
    let (dir, run) = new_run();
    let folder = save(&run, 10, Best::Unchanged);
    fs::rename(&folder, folder.with_file_name("step-000030")).unwrap();
    assert_says(&failure(dir.path(), Which::Last), &["step-000030", "describes step 10"]);
}

#[test]
fn open_refuses_a_damaged_file_and_still_serves_the_others() {
    let (dir, run) = new_run();
    fs::write(save(&run, 10, Best::Unchanged).join("optimizer"), "abd").unwrap();
    let checkpoint = find(dir.path(), Which::Last).unwrap();
    assert_says(&checkpoint.open("optimizer").unwrap_err(), &["optimizer is damaged"]);
    assert!(checkpoint.open("weights").is_ok());
}

#[test]
fn a_damaged_best_checkpoint_can_be_given_up() {
    let (dir, run) = new_run();
    let best = save(&run, 10, Best::This);
    save(&run, 20, Best::Unchanged);
    fs::write(best.join("weights"), "").unwrap();
    assert_says(&failure(dir.path(), Which::Best), &["step-000010", "still resume from step 20"]);
    fs::remove_dir_all(best).unwrap();
    assert!(find(dir.path(), Which::Best).is_none());
    assert_intact(&find(dir.path(), Which::Last).unwrap());
}

#[test]
fn damage_during_a_run_neither_stops_it_nor_loses_its_best() {
    let (dir, run) = new_run();
    save(&run, 1, Best::This);
    fs::write(save(&run, 2, Best::Unchanged).join("manifest.json"), "{").unwrap();
    save(&run, 3, Best::Unchanged);
    assert_eq!(find(dir.path(), Which::Best).unwrap().step, 1);
}

#[test]
fn a_damaged_marker_is_repaired_by_the_text_in_its_error() {
    let (dir, run) = new_run();
    save(&run, 1, Best::Unchanged);
    drop(run);
    let marker = dir.path().join("run.json");
    fs::write(&marker, "").unwrap();
    let message = RunFolder::open(dir.path()).unwrap_err().to_string();
    assert_says(&message, &["run.json is damaged"]);
    fs::write(&marker, &message[message.rfind('{').unwrap()..]).unwrap();
    RunFolder::open(dir.path()).unwrap();
    assert_intact(&find(dir.path(), Which::Last).unwrap());
}
