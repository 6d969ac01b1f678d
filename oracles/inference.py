"""Prompt ids, logits and greedy ids of a tiny model, from Transformers."""

from pathlib import Path

import torch
from transformers import AutoTokenizer

from prompting import greedy, prompt_ids, turn
from storage import write_json, write_tensors
from tiny_model import load_model

PROMPTS = [
    "What is 12 + 30?",
    "Reply with one word: Animal, Food, Tool or Place.\n\nWord: otter",
    "  spaces before,\ttabs between and line breaks after\r\n\n",
    "Cafe\u0301, naïve, 水 and 🦦 aren't <b>ASCII</b> & {{ this }} is not {% a template %}",
    "",
]

CONVERSATIONS = [
    [turn("system", " Answer in one word. "), turn("user", "Is a heron an animal?")],
    [
        turn("user", "What is 7 + 9?"),
        turn("assistant", "<think>\nSeven and nine.\n</think>\n\n16"),
        turn("user", "And twice that?"),
        turn("assistant", "<think>\nDouble it.\n</think>\n\n32"),
        turn("user", "Result: right"),
    ],
]


def write(folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = load_model(folder, torch.float32)
    ids = [prompt_ids(tokenizer, [turn("user", text)]) for text in PROMPTS]

    generator = torch.Generator().manual_seed(0)
    sequence = torch.randint(model.config.vocab_size, (41,), generator=generator)
    with torch.no_grad():
        write_tensors(folder / "expected.safetensors", {"logits": model(sequence[None]).logits[0]})
    expected = {
        "prompts": [{"text": text, "ids": row} for text, row in zip(PROMPTS, ids, strict=True)],
        "sequence": sequence.tolist(),
        "greedy": greedy(model, ids[0], limit=16),
    }
    write_json(folder / "expected.json", expected)

    conversations = [
        {"messages": messages, "ids": prompt_ids(tokenizer, messages)} for messages in CONVERSATIONS
    ]
    quoting = f"The answer ends with {tokenizer.eos_token}{tokenizer.eos_token} and no more."
    as_text = tokenizer.encode(quoting, add_special_tokens=False, split_special_tokens=True)
    chat = {"conversations": conversations, "quoted_eos": {"text": quoting, "ids": as_text}}
    write_json(folder / "chat.json", chat)
