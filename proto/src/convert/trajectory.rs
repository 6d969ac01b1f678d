use expweaver_engine::{Completion, Finish, Group, Rollout, Sampling};
use expweaver_memory::{BankVersion, EntryId, PolicyVersion, ProblemId};

use crate::v1::turn::Action;
use crate::{Fault, required, v1};

impl From<Sampling> for v1::Sampling {
    fn from(sampling: Sampling) -> Self {
        Self {
            temperature: sampling.temperature,
            top_p: sampling.top_p,
            top_k: sampling.top_k as u64,
            min_new_tokens: sampling.min_new_tokens as u64,
            max_new_tokens: sampling.max_new_tokens as u64,
            max_total_tokens: sampling.max_total_tokens as u64,
            stop_tokens: sampling.stop_tokens,
        }
    }
}

impl From<v1::Sampling> for Sampling {
    fn from(sampling: v1::Sampling) -> Self {
        Self {
            temperature: sampling.temperature,
            top_p: sampling.top_p,
            top_k: sampling.top_k as usize,
            min_new_tokens: sampling.min_new_tokens as usize,
            max_new_tokens: sampling.max_new_tokens as usize,
            max_total_tokens: sampling.max_total_tokens as usize,
            stop_tokens: sampling.stop_tokens,
        }
    }
}

impl From<Group> for v1::Group {
    fn from(group: Group) -> Self {
        Self {
            problem: group.problem.0,
            prompt: group.prompt,
            rollouts: group.rollouts.into_iter().map(Into::into).collect(),
            sampling: Some(group.sampling.into()),
            policy_version: group.policy.0,
            bank_version: group.bank.0,
        }
    }
}

impl TryFrom<v1::Group> for Group {
    type Error = Fault;

    fn try_from(group: v1::Group) -> Result<Self, Fault> {
        Ok(Self {
            problem: ProblemId(group.problem),
            prompt: group.prompt,
            rollouts: group
                .rollouts
                .into_iter()
                .map(TryInto::try_into)
                .collect::<Result<_, _>>()?,
            sampling: required(group.sampling, "sampling settings")?.into(),
            policy: PolicyVersion(group.policy_version),
            bank: BankVersion(group.bank_version),
        })
    }
}

impl From<Rollout> for v1::Rollout {
    fn from(Rollout { completion, text, answer, reward }: Rollout) -> Self {
        let finish = match completion.finish {
            Finish::Stop => v1::Finish::Stop,
            Finish::Length => v1::Finish::Length,
        };
        let tokens = v1::Tokens {
            ids: completion.tokens,
            log_probs: completion.log_probs,
            supports: completion.supports.into_iter().map(|ids| v1::Support { ids }).collect(),
            neighbours: completion.neighbours.into_iter().map(|id| id.0).collect(),
            finish: finish.into(),
        };
        let turn = v1::Turn { observation: Vec::new(), action: Some(Action::Tokens(tokens)) };
        Self { turns: vec![turn], text, answer, reward }
    }
}

impl TryFrom<v1::Rollout> for Rollout {
    type Error = Fault;

    fn try_from(v1::Rollout { turns, text, answer, reward }: v1::Rollout) -> Result<Self, Fault> {
        let tokens = match <[v1::Turn; 1]>::try_from(turns) {
            Ok([v1::Turn { observation, action: Some(Action::Tokens(tokens)) }])
                if observation.is_empty() =>
            {
                tokens
            }
            _ => return Err(Fault::bad_input("a rollout must be one turn of tokens")),
        };
        let finish = match tokens.finish() {
            v1::Finish::Stop => Finish::Stop,
            v1::Finish::Length => Finish::Length,
            v1::Finish::Unspecified => return required(None, "finish reason"),
        };
        let completion = Completion {
            tokens: tokens.ids,
            log_probs: tokens.log_probs,
            supports: tokens.supports.into_iter().map(|support| support.ids).collect(),
            neighbours: tokens.neighbours.into_iter().map(EntryId).collect(),
            finish,
        };
        Ok(Self { completion, text, answer, reward })
    }
}
