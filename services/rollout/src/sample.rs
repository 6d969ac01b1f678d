use expweaver_engine::{
    Completion, Generator, Group, Memory, Replica, Request, Rollout, Sampling, Watch,
};
use expweaver_memory::{PolicyVersion, ProblemId};
use expweaver_model::Policy;
use expweaver_node::Host;
use expweaver_proto::{Assignment, Fault};

/// Answers prompts with one policy and one version of the bank, which it only reads.
pub struct Sampler<'a> {
    pub host: &'a Host,
    /// `None` is the base model.
    pub policy: Option<&'a Policy>,
    pub policy_version: PolicyVersion,
    pub bank: &'a Replica,
    pub sampling: &'a Sampling,
    pub watch: &'a Watch,
}

impl Sampler<'_> {
    /// Decodes all requests as one batch.
    pub fn complete(&self, requests: &[Request]) -> Result<Vec<Vec<Completion>>, Fault> {
        let generator = Generator {
            decoder: &self.host.decoder,
            policy: self.policy,
            memory: Some(Memory { replica: self.bank, settings: &self.host.settings.memory }),
            sampling: self.sampling,
            watch: self.watch,
        };
        Ok(self.host.compute(|| generator.generate(requests))?)
    }

    /// One scored group for each assignment.
    pub fn sample(&self, assignments: &[Assignment]) -> Result<Vec<Group>, Fault> {
        let request = |assignment: &Assignment| {
            Ok(Request {
                prompt: self.host.prompt_ids(&assignment.problem.prompt)?,
                samples: assignment.samples,
                seed: assignment.seed,
                excluded: assignment.exclude_own.then_some(ProblemId(assignment.problem.id)),
            })
        };
        let requests = self
            .host
            .compute(|| assignments.iter().map(request).collect::<Result<Vec<_>, Fault>>())?;
        let answers = self.complete(&requests)?;
        let groups = assignments.iter().zip(requests).zip(answers);
        self.host.compute(|| {
            groups
                .map(|((assignment, request), answers)| self.score(assignment, request, answers))
                .collect()
        })
    }

    fn score(
        &self,
        assignment: &Assignment,
        request: Request,
        answers: Vec<Completion>,
    ) -> Result<Group, Fault> {
        let rollout = |completion: Completion| {
            let text = self.host.chat.decode(completion.spoken()).map_err(Fault::failed)?;
            let verdict = assignment.problem.score(&text);
            Ok(Rollout { completion, text, answer: verdict.answer, reward: verdict.reward })
        };
        Ok(Group {
            problem: ProblemId(assignment.problem.id),
            prompt: request.prompt,
            rollouts: answers.into_iter().map(rollout).collect::<Result<_, Fault>>()?,
            sampling: self.sampling.clone(),
            policy: self.policy_version,
            bank: self.bank.version().unwrap_or_default(),
        })
    }
}
