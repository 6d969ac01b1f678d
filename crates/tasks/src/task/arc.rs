//! Multiple-choice questions in ARC's two layouts.
//!
//! The publisher nests `stem` and a list of `{label, text}` under `question`. Hugging Face has
//! `question` as text, beside `choices` with parallel `label` and `text` lists.

use super::options::letter;
use crate::Choice;
use crate::error::excerpt;
use crate::rows::{Field, Fields};

const INSTRUCTION: &str = "End your reply with \"Answer:\" and the letter of the correct option.";

pub(super) fn pose(fields: &Fields) -> Result<(String, Vec<Choice>), String> {
    let question = fields.require("question")?;
    let (stem, choices) = match question.object() {
        Ok(nested) => (nested.require("stem")?.filled_text()?, choices(&nested)?),
        Err(_) => (question.filled_text()?, choices(fields)?),
    };
    if choices.len() < 2 {
        return Err("`choices` has fewer than two options".into());
    }

    let mut prompt = format!("{}\n\n", stem.trim());
    let mut shown = Vec::new();
    for Choice { label, text } in &choices {
        let letter = letter(label).ok_or_else(|| {
            format!("the label {} in `choices` is not one letter or a digit from 1", excerpt(label))
        })?;
        if shown.contains(&letter) {
            return Err(format!("two options in `choices` are labelled {letter}"));
        }
        shown.push(letter);
        prompt += &format!("{letter}. {text}\n");
    }
    Ok((format!("{prompt}\n{INSTRUCTION}"), choices))
}

pub(super) fn reference(fields: &Fields, choices: &[Choice]) -> Result<String, String> {
    let key = fields.require("answerKey")?.filled_text()?.trim().to_uppercase();
    let choice = choices.iter().find(|choice| choice.label == key);
    choice.and_then(|choice| letter(&choice.label)).map(String::from).ok_or_else(|| {
        let labels: Vec<_> = choices.iter().map(|choice| choice.label.as_str()).collect();
        format!("`answerKey` is {}, but the labels are {}", excerpt(&key), labels.join(", "))
    })
}

fn choices(holder: &Fields) -> Result<Vec<Choice>, String> {
    let field = holder.require("choices")?;
    let Ok(columns) = field.object() else {
        let read = |item: Field| {
            let item = item.object()?;
            choice(item.require("label")?, item.require("text")?)
        };
        return field.list()?.into_iter().map(read).collect();
    };
    let (labels, texts) = (columns.require("label")?.list()?, columns.require("text")?.list()?);
    if labels.len() != texts.len() {
        return Err(format!("`choices` has {} labels for {} texts", labels.len(), texts.len()));
    }
    labels.into_iter().zip(texts).map(|(label, text)| choice(label, text)).collect()
}

fn choice(label: Field, text: Field) -> Result<Choice, String> {
    Ok(Choice {
        label: label.filled_text()?.trim().to_uppercase(),
        text: text.filled_text()?.trim().into(),
    })
}
