"""Prompts as Transformers builds them, and their greedy continuations."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from unittest.mock import patch

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

type Conversation = list[dict[str, str]]


def turn(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}


@contextmanager
def fixed_date() -> Iterator[None]:
    """Stops Transformers' clock at the date that ExpWeaver gives templates."""
    with patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = datetime(2024, 7, 26)
        yield


@fixed_date()
def prompt_ids(tokenizer: PreTrainedTokenizerBase, messages: Conversation) -> list[int]:
    ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    return list(ids)


@torch.no_grad()
def greedy(
    model: PreTrainedModel, prompt: list[int], limit: int, stop_at: Collection[int] = ()
) -> list[int]:
    """Uses no cache and none of the model's generation settings."""
    tokens: list[int] = []
    for _ in range(limit):
        best = model(torch.tensor([prompt + tokens])).logits[0, -1].topk(2)
        assert best.values[0] - best.values[1] > 2e-3, "rounding could change this choice"
        tokens.append(int(best.indices[0]))
        if tokens[-1] in stop_at:
            break
    return tokens
