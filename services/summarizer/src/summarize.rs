use std::borrow::Cow;

use expweaver_engine::{Generator, Request, Sampling, Watch};
use expweaver_memory::Experience;
use expweaver_model::Policy;
use expweaver_node::Host;
use expweaver_proto::Fault;

/// It comes first, so that a batch of prompts computes it once.
const INSTRUCTION: &str = "Summarize the attempt below as a short lesson for similar problems: \
    what was asked, how it was approached, and why that worked or failed.";

/// Fills in each experience's summary. The policy sees the reward but never the reference.
pub(crate) fn summarize(
    host: &Host,
    policy: &Policy,
    seed: u64,
    mut experiences: Vec<Experience>,
    watch: &Watch,
) -> Result<Vec<Experience>, Fault> {
    let settings = &host.settings.summary;
    let sampling = Sampling {
        temperature: settings.temperature as f32,
        top_p: 1.0,
        top_k: 0,
        // A policy trained to answer briefly would otherwise often write nothing.
        min_new_tokens: settings.min_new_tokens.max(1),
        max_new_tokens: settings.max_new_tokens,
        max_total_tokens: 0,
        stop_tokens: host.chat.stop_tokens().to_vec(),
    };
    let context = host.decoder.architecture().max_positions;
    let room = context - settings.max_new_tokens.min(context / 2);
    let request = |(experience, index): (&Experience, u64)| {
        let prompt = fitted_prompt(host, experience, room)?;
        Ok(Request { prompt, samples: 1, seed: seed.wrapping_add(index), excluded: None })
    };
    let requests = experiences.iter().zip(0..).map(request).collect::<Result<Vec<_>, Fault>>()?;
    let generator = Generator {
        decoder: &host.decoder,
        policy: Some(policy),
        memory: None,
        sampling: &sampling,
        watch,
    };
    for (experience, summary) in
        experiences.iter_mut().zip(generator.generate(&requests)?.iter().flatten())
    {
        host.chat
            .decode(summary.spoken())
            .map_err(Fault::failed)?
            .trim()
            .clone_into(&mut experience.summary);
    }
    Ok(experiences)
}

/// The prompt, with the middle of long texts left out until it has at most `room` tokens.
fn fitted_prompt(host: &Host, experience: &Experience, room: usize) -> Result<Vec<u32>, Fault> {
    let texts = [&experience.query, &experience.reasoning, &experience.answer];
    let mut bytes = texts.iter().map(|text| text.len()).max().unwrap_or_default();
    loop {
        let [query, reasoning, answer] = texts.map(|text| shortened(text, bytes));
        let answer = if answer.is_empty() { "none given" } else { &answer };
        let reward = experience.reward;
        let prompt = host.prompt_ids(&format!(
            "{INSTRUCTION}\n\nProblem:\n{query}\n\nAttempt:\n{reasoning}\n\nFinal answer: {answer}\nReward: {reward} out of 1"
        ))?;
        if prompt.len() <= room || bytes == 0 {
            return Ok(prompt);
        }
        bytes = bytes * 3 / 4;
    }
}

fn shortened(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(bytes / 2), text.ceil_char_boundary(text.len() - bytes / 2));
    format!("{} [...] {}", &text[..head], &text[tail..]).into()
}
