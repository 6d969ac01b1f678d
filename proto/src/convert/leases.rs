use expweaver_engine::LossReport;
use expweaver_memory::{BankVersion, PolicyVersion};
use expweaver_tasks::{Choice, Problem};

use crate::{
    Assignment, BankRef, BankState, Epoch, Fault, PolicyRef, StepReport, Versions, required, v1,
};

impl From<PolicyRef> for v1::PolicyRef {
    fn from(PolicyRef { version, sha256, sources }: PolicyRef) -> Self {
        Self { version: version.0, sha256, sources }
    }
}

impl From<v1::PolicyRef> for PolicyRef {
    fn from(v1::PolicyRef { version, sha256, sources }: v1::PolicyRef) -> Self {
        Self { version: PolicyVersion(version), sha256, sources }
    }
}

impl From<&Versions> for v1::Versions {
    fn from(versions: &Versions) -> Self {
        let Versions { epoch, policy, bank } = versions.clone();
        Self {
            epoch: epoch.0,
            policy: Some(policy.into()),
            bank: bank.map(|bank| v1::BankRef { version: bank.version.0, source: bank.source }),
        }
    }
}

impl TryFrom<Option<v1::Versions>> for Versions {
    type Error = Fault;

    fn try_from(versions: Option<v1::Versions>) -> Result<Self, Fault> {
        let v1::Versions { epoch, policy, bank } = required(versions, "versions")?;
        Ok(Self {
            epoch: Epoch(epoch),
            policy: required(policy, "policy")?.into(),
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
