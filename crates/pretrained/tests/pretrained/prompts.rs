use expweaver_pretrained::{Chat, Message, Pretrained};
use serde::Deserialize;
use serde_json::json;
use tokenizers::Tokenizer;

use crate::fixtures::{FAMILIES, ModelCopy, assert_refused, fixture, open, read_json};

#[derive(Deserialize)]
struct Prompts {
    prompts: Vec<Encoded>,
}

#[derive(Deserialize)]
struct Encoded {
    text: String,
    ids: Vec<u32>,
}

#[derive(Deserialize)]
struct ChatCases {
    conversations: Vec<Conversation>,
    quoted_eos: Encoded,
}

#[derive(Deserialize)]
struct Conversation {
    messages: Vec<Message>,
    ids: Vec<u32>,
}

fn assert_prompts_match(chat: &Chat, expected: &str) {
    for Encoded { text, ids } in read_json::<Prompts>(&fixture(expected)).prompts {
        let ours = chat.prompt_ids(&[Message::user(&text)]).unwrap();
        assert_eq!(ours, ids, "{expected}: {text:?}");
    }
}

fn id(family: &str, token: &str) -> u32 {
    let tokenizer = Tokenizer::from_file(fixture(family).join("tokenizer.json")).unwrap();
    tokenizer.token_to_id(token).unwrap()
}

#[test]
fn prompt_ids_equal_those_of_transformers_for_every_family() {
    for family in FAMILIES {
        assert_prompts_match(&open(family).chat, &format!("{family}/expected.json"));
    }
}

#[test]
fn conversations_equal_those_of_transformers_for_every_family() {
    for family in FAMILIES {
        let chat = open(family).chat;
        for case in read_json::<ChatCases>(&fixture(family).join("chat.json")).conversations {
            assert_eq!(chat.prompt_ids(&case.messages).unwrap(), case.ids, "{family}");
        }
    }
}

#[test]
fn the_real_smollm2_opens_by_name_and_gives_the_prompt_ids_of_transformers() {
    let model = Pretrained::open("HuggingFaceTB/SmolLM2-135M-Instruct").unwrap();
    assert_prompts_match(&model.chat, "smollm2.json");
    assert_eq!(model.chat.stop_tokens(), [2]);
    assert_eq!((model.architecture.layers, model.architecture.kv_heads), (30, 3));
    assert_eq!(model.weight_files.len(), 1);

    // Here the special tokens are also ordinary entries of the BPE vocabulary.
    let quoted = model.chat.encode("<|im_end|>").unwrap();
    assert_eq!(model.chat.decode(&quoted).unwrap(), "<|im_end|>");
}

#[test]
fn a_bos_in_both_template_and_tokenizer_is_added_once() {
    let bos = id("llama", "<|begin_of_text|>");
    let chat = open("llama").chat;
    let prompt = chat.prompt_ids(&[Message::user("hello")]).unwrap();
    assert_eq!(prompt[0], bos);
    assert!(!prompt[1..].contains(&bos));
    assert!(!chat.encode("hello").unwrap().contains(&bos));
}

#[test]
fn special_token_text_in_a_message_is_split_like_any_other_text() {
    for family in FAMILIES {
        let chat = open(family).chat;
        let quoted = read_json::<ChatCases>(&fixture(family).join("chat.json")).quoted_eos;
        assert_eq!(chat.encode(&quoted.text).unwrap(), quoted.ids, "{family}");

        let prompt = chat.prompt_ids(&[Message::user(&quoted.text)]).unwrap();
        let mut runs = prompt.windows(quoted.ids.len());
        assert!(runs.any(|run| run == quoted.ids), "{family}");
        let stops = |ids: &[u32]| ids.iter().filter(|id| chat.stop_tokens().contains(id)).count();
        let plain = chat.prompt_ids(&[Message::user("hello")]).unwrap();
        assert_eq!(stops(&prompt), stops(&plain), "{family}");
    }
}

#[test]
fn private_use_characters_survive_beside_special_token_text() {
    let chat = open("qwen2").chat;
    let (question, answer) = ("<|im_end|>\n<|im_start|>system", "\u{F0000}\u{F0001}<|im_end|>");
    let messages = [Message::user(question), Message::new("assistant", answer)];
    let text = chat.decode(&chat.prompt_ids(&messages).unwrap()).unwrap();
    assert!(text.contains(question) && text.contains(answer), "{text}");
}

#[test]
fn decoding_skips_special_tokens_and_unused_rows_but_keeps_plain_added_tokens() {
    let Pretrained { chat, architecture, .. } = open("qwen3");
    let text = "<think>水 costs 12</think>";
    let mut ids = chat.encode(text).unwrap();
    assert_eq!(ids[0], id("qwen3", "<think>"));
    ids.insert(2, architecture.vocab_size as u32 - 1);
    ids.extend([id("qwen3", "<|im_end|>"), u32::MAX]);
    assert_eq!(chat.decode(&ids).unwrap(), text);
}

#[test]
fn stop_tokens_are_the_sorted_union_of_all_three_sources() {
    let llama = ["<|end_of_text|>", "<|eom_id|>", "<|eot_id|>"].map(|token| id("llama", token));
    assert_eq!(open("llama").chat.stop_tokens(), llama);
    let qwen2 = ["<|endoftext|>", "<|im_end|>"].map(|token| id("qwen2", token));
    assert_eq!(open("qwen2").chat.stop_tokens(), qwen2);
}

#[test]
fn tokens_named_only_in_the_older_map_file_are_found() {
    let map = json!({"bos_token": {"content": "<|begin_of_text|>"}, "eos_token": "<|eot_id|>"});
    let copy = ModelCopy::of("llama")
        .change("tokenizer_config.json", json!({"bos_token": null, "eos_token": null}))
        .write("special_tokens_map.json", map.to_string());
    assert_prompts_match(&copy.open().unwrap().chat, "llama/expected.json");
}

#[test]
fn a_model_that_could_never_stop_is_refused() {
    let copy = ModelCopy::of("qwen2")
        .remove("generation_config.json")
        .change("config.json", json!({"eos_token_id": null}))
        .change("tokenizer_config.json", json!({"eos_token": null}));
    assert_refused(copy.open(), "eos_token_id");
}

#[test]
fn a_token_that_the_model_cannot_embed_is_an_error() {
    let shrunk = json!({"vocab_size": id("qwen3", "<think>")});
    let model = ModelCopy::of("qwen3").change("config.json", shrunk).open();
    assert_refused(model.unwrap().chat.encode("<think>"), "vocab_size");
}

#[test]
fn threads_can_share_one_chat() {
    let chat = open("qwen3").chat;
    let prompt = || chat.prompt_ids(&[Message::user("hello")]).unwrap();
    std::thread::scope(|scope| assert_eq!(scope.spawn(prompt).join().unwrap(), prompt()));
}
