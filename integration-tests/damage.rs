//! Files of a run that are corrupted, cut short or lost.

use std::fs;

use crate::ending::Ending;
use crate::process::Launch;
use crate::sandbox::Sandbox;

#[test]
fn each_damaged_file_is_named_and_removing_its_checkpoint_resumes_to_the_same_result() {
    let sandbox = Sandbox::new();
    let unbroken = Ending::reach(&sandbox, "run", &[]);
    let files = sandbox.contents(sandbox.checkpoint("run", 6));
    assert_eq!(files.len(), 7);
    let untouched = || (sandbox.contents(sandbox.checkpoint("run", 4)), sandbox.metrics("run"));
    let before = untouched();
    for path in files.keys() {
        let name = path.file_name().unwrap().to_str().unwrap();
        let words = [name, "damaged", "remove the folder run/checkpoints/step-000006", "step 4"];
        let whole = fs::read(path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&flipped, &whole[..whole.len() / 2]] {
            fs::write(path, damaged).unwrap();
            sandbox.train("run", &[]).finish().refused(&words);
        }
        fs::remove_file(path).unwrap();
        sandbox.train("run", &[]).finish().refused(&words);
        fs::write(path, whole).unwrap();
    }
    assert_eq!(untouched(), before);

    fs::write(sandbox.checkpoint("run", 6).join("weights.safetensors"), "").unwrap();
    sandbox.command("generate --run run --prompt Hello").finish().refused(&["damaged"]);
    fs::remove_dir_all(sandbox.checkpoint("run", 6)).unwrap();
    Ending::reach(&sandbox, "run", &[]).assert_is(&unbroken, "from step 4");
}

#[test]
fn a_damaged_or_lost_store_is_rebuilt_from_the_checkpoint() {
    let sandbox = Sandbox::new();
    let unbroken = Ending::reach(&sandbox, "unbroken", &[]);
    sandbox.train("run", &["train.steps=2"]).json();
    let files = sandbox.contents("run/bank");
    assert!(!files.is_empty());
    files.keys().for_each(|path| fs::write(path, "scribble").unwrap());
    assert!(sandbox.bank("run") == unbroken.bank[..8]);
    sandbox.train("run", &["train.steps=4"]).json();
    fs::remove_dir_all(sandbox.path("run/bank")).unwrap();
    Ending::reach(&sandbox, "run", &[]).assert_is(&unbroken, "rebuilt twice");
}
