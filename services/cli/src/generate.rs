use std::num::NonZeroUsize;

use expweaver_config::SamplingSettings;
use expweaver_engine::{Finish, Request};
use expweaver_proto::Fault;
use expweaver_tasks::read_prompts;
use serde_json::json;

use crate::console::Console;
use crate::options::TaskOption;
use crate::source::Source;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// One user message
    #[arg(
        long,
        value_name = "TEXT",
        required_unless_present = "data",
        conflicts_with = "data",
        allow_hyphen_values = true
    )]
    prompt: Option<String>,
    /// A file of prompts or problems
    #[arg(long, value_name = "PATH")]
    data: Option<String>,
    /// Answer only the first N prompts
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    task: TaskOption,
}

pub(crate) fn run(arguments: Arguments, console: &Console) -> Result<(), Fault> {
    let mut prompts = match &arguments.data {
        Some(data) => read_prompts(data, arguments.task.kind).map_err(Fault::bad_input)?,
        None => arguments.prompt.into_iter().collect(),
    };
    prompts.truncate(arguments.limit.map_or(usize::MAX, NonZeroUsize::get));
    let loaded = arguments.source.load(SamplingSettings::clone)?;
    let host = &loaded.host;
    let limit = host.token_limit();
    let request = |(index, prompt): (u64, &String)| {
        let prompt = host.prompt_ids(prompt)?;
        if prompt.len() >= limit {
            let place = arguments
                .data
                .as_ref()
                .map_or("the prompt".into(), |data| format!("{data}: prompt {}", index + 1));
            let tokens = prompt.len();
            return Err(Fault::BadInput(format!(
                "{place} has {tokens} tokens, which leaves no room for an answer within {limit}"
            )));
        }
        Ok(Request {
            prompt,
            samples: 1,
            seed: host.settings.seed.rotate_left(32) ^ index,
            excluded: None,
        })
    };
    let requests = (0..).zip(&prompts).map(request).collect::<Result<Vec<_>, Fault>>()?;

    let bar = console.bar(requests.len() as u64);
    for batch in requests.chunks(host.settings.sampling.batch_size) {
        for (request, completion) in
            batch.iter().zip(loaded.sampler().complete(batch)?.iter().flatten())
        {
            let text = host.chat.decode(completion.spoken()).map_err(Fault::failed)?;
            let row = json!({
                "text": text,
                "prompt_ids": request.prompt,
                "token_ids": completion.tokens,
                "logprobs": completion.log_probs,
                "finish": if completion.finish == Finish::Stop { "stop" } else { "length" },
                "retrieved": (0..completion.tokens.len()).map(|at| completion.neighbours_at(at)).collect::<Vec<_>>(),
            });
            bar.inc(1);
            let heading = if requests.len() > 1 {
                format!("--- {} ---\n", bar.position())
            } else {
                String::new()
            };
            console.result(&row, &format!("{heading}{text}"))?;
        }
    }
    Ok(())
}
