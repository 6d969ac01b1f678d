//! Finding neighbours, and what they do to sampling.

use std::collections::VecDeque;

use expweaver_config::Precision;
use expweaver_engine::{Replica, Request, Watch};
use expweaver_memory::{Delta, EntryId, Experience, KEY, Key, Ledger, ProblemId};
use expweaver_model::{Device, Optimizer};

use crate::compare::{assert_close, dot, largest_gap};
use crate::fixture::devices;
use crate::noise::Noise;
use crate::toy::{Toy, WIDTH, keys, request, requests};

/// Sorts the whole bank by cosine. The sort is stable, so ties go to the oldest.
fn brute_force(keys: &[Key], state: &[f32], excluded: Option<ProblemId>, k: usize) -> Vec<EntryId> {
    let cosine = |key: &Key| {
        dot(&key.vector, state) / (dot(&key.vector, &key.vector) * dot(state, state)).sqrt()
    };
    let mut usable: Vec<_> = keys.iter().filter(|key| Some(key.problem) != excluded).collect();
    usable.sort_by(|a, b| cosine(b).total_cmp(&cosine(a)));
    usable.into_iter().take(k).map(|key| key.id).collect()
}

fn assert_search_is_exact(replica: &Replica, device: &Device, keys: &[Key]) {
    let states = Noise::new(9).values(15 * WIDTH);
    let excluded: Vec<_> = (0..15).map(|row| (row % 3 > 0).then_some(ProblemId(row % 4))).collect();
    for k in [1, 3, 8] {
        let expected: Vec<_> = (states.chunks(WIDTH).zip(&excluded))
            .map(|(state, &excluded)| brute_force(keys, state, excluded, k))
            .collect();
        assert_eq!(replica.search(device.matrix(states.clone(), WIDTH), &excluded, k), expected);
    }
}

fn holding(keys: &[Key], device: &Device) -> Replica {
    let mut replica = Replica::new(device, WIDTH);
    replica.apply(Delta { added: keys.to_vec(), ..Delta::default() }).unwrap();
    replica
}

#[test]
fn search_equals_brute_force_with_and_without_an_excluded_problem() {
    for (_, device) in devices(Precision::Bf16) {
        for count in [0, 1, 2, 9, 1000] {
            let keys = keys(count, WIDTH);
            assert_search_is_exact(&holding(&keys, &device), &device, &keys);
        }
    }
}

#[test]
fn ties_go_to_the_oldest_entry() {
    let mut keys = keys(45, WIDTH);
    for at in 7..keys.len() {
        keys[at].vector = keys[at % 7].vector.clone();
    }
    for (_, device) in devices(Precision::F32) {
        assert_search_is_exact(&holding(&keys, &device), &device, &keys);
    }
}

#[test]
fn a_replica_that_follows_deltas_through_eviction_searches_only_the_newest_entries() {
    const CAPACITY: usize = 20;
    for (_, device) in devices(Precision::F32) {
        let (mut ledger, mut newest) = (Ledger::new(WIDTH, CAPACITY), VecDeque::new());
        let mut replicas = [1, 3].map(|period| (period, Replica::new(&device, WIDTH)));
        let mut supply = keys(200, WIDTH).into_iter();
        for (round, count) in [0, 7, 0, 13, 1, 6, 19, 20, 45, 2].into_iter().enumerate() {
            let added: Vec<Key> = supply.by_ref().take(count).collect();
            let experience = |key: &Key| Experience {
                problem: key.problem,
                vectors: [(KEY.to_owned(), key.vector.clone())].into(),
                ..Experience::default()
            };
            ledger.apply(&ledger.plan(added.iter().map(experience).collect()).unwrap());
            newest.extend(added);
            newest.drain(..newest.len().saturating_sub(CAPACITY));
            for (_, replica) in replicas.iter_mut().filter(|(period, _)| round % period == 0) {
                replica.apply(ledger.changes_since(replica.version())).unwrap();
                assert_eq!(replica.version(), Some(ledger.header().version));
                assert_search_is_exact(replica, &device, newest.make_contiguous());
            }
        }
    }
}

#[test]
fn a_refused_delta_leaves_the_replica_as_it_was() {
    let (device, keys) = (Device::cpu(Precision::F32), keys(10, WIDTH));
    let mut replica = holding(&keys[..9], &device);
    let with_vector = |vector| Key { vector, ..keys[9].clone() };
    for key in [with_vector(vec![1.0; 5]), with_vector(vec![f32::NAN; WIDTH]), keys[8].clone()] {
        let delta = Delta { removed: vec![EntryId(1)], added: vec![key], ..Delta::default() };
        assert!(replica.apply(delta).is_err());
        assert_search_is_exact(&replica, &device, &keys[..9]);
    }
}

#[test]
fn the_sampler_records_the_true_neighbours_of_the_state_before_every_token() {
    for toy in Toy::both() {
        let mut requests = requests();
        requests[1].excluded = Some(ProblemId(2));
        for (request, answers) in requests.iter().zip(toy.generate(&requests)) {
            for answer in answers {
                for at in 0..answer.tokens.len() {
                    let state = toy.last_state(&[&request.prompt, &answer.tokens[..at]].concat());
                    let expected = brute_force(&keys(24, WIDTH), &state, request.excluded, 3);
                    assert_eq!(answer.neighbours_at(at), expected, "{}", toy.name);
                }
            }
        }
    }
}

#[test]
fn retrieval_is_skipped_until_the_bank_holds_its_minimum() {
    let (mut toy, watch) = (Toy::fused(), Watch::default());
    let (sampling, minimum) = (toy.sampling(), toy.settings.memory.min_entries as u64);
    let mut generator = toy.generator(&sampling, &watch);
    generator.memory = None;
    let without_memory = generator.generate(&requests()).unwrap();

    toy.fill_bank(keys(minimum - 1, WIDTH));
    assert_eq!(toy.generate(&requests()), without_memory);
    toy.fill_bank(keys(minimum, WIDTH));
    for answer in toy.generate(&requests()).concat() {
        assert_eq!(answer.neighbours.len(), 3 * answer.tokens.len());
    }
}

#[test]
fn a_problem_with_too_few_entries_from_others_decodes_without_memory_beside_one_that_has_it() {
    for mut toy in Toy::both() {
        let own = |key: Key| if key.id.0 > 2 { Key { problem: ProblemId(7), ..key } } else { key };
        toy.fill_bank(keys(24, WIDTH).into_iter().map(own).collect());
        let prompt = [20, 30, 40];
        let starved = Request { excluded: Some(ProblemId(7)), ..request(&prompt, 2, 0) };
        let groups = toy.roll_out(&[starved, request(&prompt, 2, 1)]);
        for answer in groups[0].rollouts.iter().map(|rollout| &rollout.completion) {
            assert!(answer.neighbours.is_empty());
            assert_close(
                &answer.log_probs,
                &toy.log_probs(&prompt, &answer.tokens),
                1e-5,
                toy.name,
            );
        }
        assert!(groups[1].rollouts.iter().all(|rollout| !rollout.completion.neighbours.is_empty()));
        assert!(toy.learn(&groups).report.log_prob_gap < 1e-4);
    }
}

#[test]
fn emptying_the_bank_changes_a_trained_policys_log_probs() {
    for mut toy in Toy::both() {
        toy.update(&mut Optimizer::new(&toy.policy), &toy.roll_out(&requests()));
        let prompt = [20, 30, 40];
        let gap_to_no_memory = |toy: &Toy| {
            let answers = toy.generate(&[request(&prompt, 4, 0)]).concat();
            let gaps = answers.iter().map(|answer| {
                largest_gap(&answer.log_probs, &toy.log_probs(&prompt, &answer.tokens))
            });
            gaps.fold(0.0, f32::max)
        };
        assert!(gap_to_no_memory(&toy) > 0.05, "{}", toy.name);
        toy.fill_bank(Vec::new());
        assert!(gap_to_no_memory(&toy) < 1e-4, "{}", toy.name);
    }
}
