//! Arranges the processes that need a policy as a tree, so that nobody sends more than four copies.

use std::collections::{HashMap, VecDeque};

use expweaver_proto::PolicyRef;

const FAN_OUT: usize = 4;
/// More than the policies that can be in use at once.
const TREES_KEPT: usize = 80;

/// One tree for each policy, built in the order that workers are leased. A worker that has died is
/// therefore gone from the next one.
#[derive(Default)]
pub(crate) struct Relays(VecDeque<Tree>);

#[derive(Default)]
struct Tree {
    sha256: String,
    members: Vec<String>,
    places: HashMap<String, usize>,
}

impl Relays {
    /// `policy` names the learner as its only source.
    pub(crate) fn route(&mut self, policy: &PolicyRef, address: &str) -> PolicyRef {
        let index =
            self.0.iter().position(|tree| tree.sha256 == policy.sha256).unwrap_or_else(|| {
                self.0.truncate(TREES_KEPT - 1);
                self.0.push_front(Tree { sha256: policy.sha256.clone(), ..Tree::default() });
                0
            });
        let Tree { members, places, .. } = &mut self.0[index];
        let place = *places.entry(address.to_owned()).or_insert_with(|| {
            members.push(address.to_owned());
            members.len() - 1
        });
        let parent = |place: &usize| (place / FAN_OUT).checked_sub(1);
        let ancestors =
            std::iter::successors(parent(&place), parent).map(|place| members[place].clone());
        PolicyRef {
            sources: ancestors.chain(policy.sources.iter().cloned()).collect(),
            ..policy.clone()
        }
    }
}
