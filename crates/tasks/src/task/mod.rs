//! The tasks. Each one words a prompt, checks a reference and scores a completion.

mod arc;
mod exact;
mod gsm8k;
mod options;

use crate::rows::{Fields, Row};
use crate::{Choice, Problem, TaskKind, Verdict};

/// Every top-level field that a task reads.
pub(crate) const COLUMNS: &[&str] = &["prompt", "question", "answer", "choices", "answerKey"];

/// Tells the task from a file's first row.
pub(crate) fn detect(fields: &Fields) -> Result<TaskKind, String> {
    if fields.has("prompt") {
        return Ok(TaskKind::Exact);
    }
    if !fields.has("question") {
        return Err(format!("`prompt` or `question` is missing; {}", fields.describe()));
    }
    if fields.has("choices")
        || fields.has("answerKey")
        || fields.require("question")?.object().is_ok()
    {
        return Ok(TaskKind::Arc);
    }
    if fields.has("answer") && fields.require("answer")?.text()?.contains(gsm8k::MARKER) {
        return Ok(TaskKind::Gsm8k);
    }
    Err("a `question` with no `####` in its `answer` fits more than one task; pass `--task exact` \
         to compare answers as text, or `--task gsm8k` to compare them as numbers"
        .into())
}

pub(crate) fn prompt(kind: TaskKind, row: &Row) -> Result<String, String> {
    Ok(pose(kind, &row.fields)?.0)
}

pub(crate) fn problem(kind: TaskKind, row: &Row) -> Result<Problem, String> {
    let (prompt, choices) = pose(kind, &row.fields)?;
    let reference = match kind {
        TaskKind::Exact => exact::reference(&row.fields)?,
        TaskKind::Gsm8k => gsm8k::reference(&row.fields)?,
        TaskKind::Arc => arc::reference(&row.fields, &choices)?,
    };
    Ok(Problem { id: Problem::id_of(&prompt), kind, prompt, reference, choices, line: row.line })
}

pub(crate) fn score(problem: &Problem, completion: &str) -> Verdict {
    match problem.kind {
        TaskKind::Exact => exact::score(completion, &problem.reference),
        TaskKind::Gsm8k => Verdict::compare(gsm8k::final_number(completion), &problem.reference),
        TaskKind::Arc => {
            Verdict::compare(options::picked(completion, &problem.choices), &problem.reference)
        }
    }
}

fn pose(kind: TaskKind, fields: &Fields) -> Result<(String, Vec<Choice>), String> {
    let prompt = match kind {
        TaskKind::Arc => return arc::pose(fields),
        _ if fields.has("prompt") || !fields.has("question") => {
            fields.require("prompt")?.filled_text()?
        }
        TaskKind::Exact => fields.require("question")?.filled_text()?,
        TaskKind::Gsm8k => gsm8k::prompt(&fields.require("question")?.filled_text()?),
    };
    Ok((prompt, Vec::new()))
}
