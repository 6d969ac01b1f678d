use expweaver_engine::LossReport;
use expweaver_memory::{BankVersion, PolicyVersion};
use expweaver_tasks::{Choice, Problem};

use crate::{
    Assignment, BankRef, BankState, Epoch, Fault, PolicyRef, Progress, Role, StepReport, Versions,
    required, v1,
};

impl From<&Versions> for v1::Versions {
    fn from(versions: &Versions) -> Self {
        let Versions { epoch, policy, bank } = versions.clone();
        Self {
            epoch: epoch.0,
            policy: Some(v1::PolicyRef {
                version: policy.version.0,
                sha256: policy.sha256,
                source: policy.source,
            }),
            bank: bank.map(|bank| v1::BankRef { version: bank.version.0, source: bank.source }),
        }
    }
}

impl TryFrom<Option<v1::Versions>> for Versions {
    type Error = Fault;

    fn try_from(versions: Option<v1::Versions>) -> Result<Self, Fault> {
        let v1::Versions { epoch, policy, bank } = required(versions, "versions")?;
        let v1::PolicyRef { version, sha256, source } = required(policy, "policy")?;
        Ok(Self {
            epoch: Epoch(epoch),
            policy: PolicyRef { version: PolicyVersion(version), sha256, source },
            bank: bank
                .map(|bank| BankRef { version: BankVersion(bank.version), source: bank.source }),
        })
    }
}

impl From<Assignment> for v1::Assignment {
    fn from(Assignment { problem, samples, seed, exclude_own }: Assignment) -> Self {
        let problem = v1::Problem {
            id: problem.id,
            task: problem.kind.to_string(),
            prompt: problem.prompt,
            reference: problem.reference,
            choices: problem
                .choices
                .into_iter()
                .map(|Choice { label, text }| v1::Choice { label, text })
                .collect(),
            line: problem.line as u64,
        };
        Self { problem: Some(problem), samples: samples as u32, seed, exclude_own }
    }
}

impl TryFrom<v1::Assignment> for Assignment {
    type Error = Fault;

    fn try_from(
        v1::Assignment { problem, samples, seed, exclude_own }: v1::Assignment,
    ) -> Result<Self, Fault> {
        let problem = required(problem, "problem")?;
        let problem = Problem {
            id: problem.id,
            kind: problem.task.parse().map_err(Fault::BadInput)?,
            prompt: problem.prompt,
            reference: problem.reference,
            choices: problem
                .choices
                .into_iter()
                .map(|v1::Choice { label, text }| Choice { label, text })
                .collect(),
            line: problem.line as usize,
        };
        Ok(Self { problem, samples: samples as usize, seed, exclude_own })
    }
}

impl From<BankState> for v1::BankState {
    fn from(state: BankState) -> Self {
        Self { version: state.version.0, entries: state.entries as u64 }
    }
}

impl From<v1::BankState> for BankState {
    fn from(state: v1::BankState) -> Self {
        Self { version: BankVersion(state.version), entries: state.entries as usize }
    }
}

impl From<StepReport> for v1::StepReport {
    fn from(StepReport { weights_sha256, loss, gradient_norm, learning_rate }: StepReport) -> Self {
        let LossReport { loss, kl, log_prob_gap, trained_tokens } = loss;
        let trained_tokens = trained_tokens as u64;
        Self {
            weights_sha256,
            loss,
            kl,
            log_prob_gap,
            trained_tokens,
            gradient_norm,
            learning_rate,
        }
    }
}

impl TryFrom<v1::StepReport> for StepReport {
    type Error = Fault;

    fn try_from(report: v1::StepReport) -> Result<Self, Fault> {
        let v1::StepReport {
            weights_sha256,
            loss,
            kl,
            log_prob_gap,
            gradient_norm,
            learning_rate,
            ..
        } = report;
        let trained_tokens = usize::try_from(report.trained_tokens).map_err(Fault::bad_input)?;
        let loss = LossReport { loss, kl, log_prob_gap, trained_tokens };
        Ok(Self { weights_sha256, loss, gradient_norm, learning_rate })
    }
}

impl From<Role> for v1::Role {
    fn from(role: Role) -> Self {
        match role {
            Role::Rollout => Self::Rollout,
            Role::Summarizer => Self::Summarizer,
            Role::Bank => Self::Bank,
            Role::Learner => Self::Learner,
        }
    }
}

impl TryFrom<v1::Role> for Role {
    type Error = Fault;

    fn try_from(role: v1::Role) -> Result<Self, Fault> {
        match role {
            v1::Role::Rollout => Ok(Self::Rollout),
            v1::Role::Summarizer => Ok(Self::Summarizer),
            v1::Role::Bank => Ok(Self::Bank),
            v1::Role::Learner => Ok(Self::Learner),
            v1::Role::Unspecified => required(None, "role"),
        }
    }
}

impl From<Progress> for v1::GetProgressResponse {
    fn from(progress: Progress) -> Self {
        let Progress { step, steps, activity, reward, tokens_per_second, seconds_left } = progress;
        Self { step, steps, activity, reward, tokens_per_second, seconds_left }
    }
}

impl From<v1::GetProgressResponse> for Progress {
    fn from(progress: v1::GetProgressResponse) -> Self {
        let v1::GetProgressResponse {
            step,
            steps,
            activity,
            reward,
            tokens_per_second,
            seconds_left,
        } = progress;
        Self { step, steps, activity, reward, tokens_per_second, seconds_left }
    }
}
