use expweaver_pretrained::{Message, Result};
use serde::Deserialize;
use serde_json::json;

use crate::fixtures::{ModelCopy, assert_refused, fixture, open, read_json};

fn render(template: &str, messages: &[Message]) -> Result<String> {
    let copy = ModelCopy::of("qwen3").write("chat_template.jinja", template);
    let chat = copy.open()?.chat;
    chat.decode(&chat.prompt_ids(messages)?)
}

#[test]
fn templates_render_as_they_do_in_transformers() {
    #[derive(Deserialize)]
    struct Cases {
        messages: Vec<Message>,
        cases: Vec<Case>,
    }
    #[derive(Deserialize)]
    struct Case {
        template: String,
        text: String,
    }
    let Cases { messages, cases } = read_json(&fixture("templates.json"));
    for Case { template, text } in cases {
        assert_eq!(render(&template, &messages).unwrap(), text, "{template}");
    }
}

#[test]
fn a_template_that_rejects_a_conversation_says_why() {
    let prompt = open("llama").chat.prompt_ids(&[Message::new("narrator", "Once")]);
    assert_refused(prompt, "no role called narrator");
}

#[test]
fn a_model_without_a_template_is_refused() {
    let with = |template| {
        let changes = json!({"chat_template": template});
        ModelCopy::of("qwen2").change("tokenizer_config.json", changes).open()
    };
    assert_refused(with(json!(null)), "no chat template");
    assert_refused(with(json!([{"name": "rag", "template": "a"}])), "`default`");
}

#[test]
fn broken_empty_and_runaway_templates_are_errors() {
    let messages = [Message::user("hello")];
    assert_refused(render("{% if %}", &messages), "syntax error");
    assert_refused(render("{# nothing #}", &messages), "empty");
    let runaway = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    assert_refused(render(runaway, &messages), "fuel");
}
