"""Prompt ids and greedy answers of a real model, from Transformers in f32."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from prompting import greedy, prompt_ids, turn
from storage import write_json

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = [
    "What is the capital of France?",
    "Reply with one word: Animal, Food, Tool or Place.\n\nWord: otter",
    "A baker sells 17 loaves in the morning and 125 in the evening. How many is that?",
    "Translate into English: « Le café est très chaud. » ☕",
]


def write(path: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    prompts = []
    for text in PROMPTS:
        ids = prompt_ids(tokenizer, [turn("user", text)])
        answer = greedy(model, ids, limit=24, stop_at=[tokenizer.eos_token_id])
        prompts.append({"text": text, "ids": ids, "greedy": answer})
    write_json(path, {"prompts": prompts})
