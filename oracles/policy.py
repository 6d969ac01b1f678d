"""A tiny model with a PEFT adapter and the head, scoring one rollout at a time in f64."""

from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn import functional

from batch import BANK_SIZE, Rollout
from head import NEIGHBOURS, Head
from tiny_model import load_model

TEMPERATURE = 0.8
PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


class Policy:
    """Random values are drawn in f32, so storing them in f32 loses nothing."""

    def __init__(self, folder: Path, head_projections: bool, generator: torch.Generator) -> None:
        self.model = load_model(folder, torch.float64)
        lora = LoraConfig(r=4, lora_alpha=8, target_modules=PROJECTIONS)
        self.adapted = get_peft_model(self.model, lora).double()
        with torch.no_grad():
            for parameter in self._lora().values():
                parameter.copy_(0.07 * torch.randn(parameter.shape, generator=generator))

        width = self.model.config.hidden_size
        self.head = Head(width, head_projections).double()
        self.head.randomize(generator)
        vectors = torch.randn(BANK_SIZE, width, generator=generator)
        self.bank = functional.normalize(vectors, dim=-1).double()

    def trainable(self) -> dict[str, Tensor]:
        return self._lora() | dict(self.head.named_parameters(prefix="head"))

    def logprobs(self, prompt: list[int], rollout: Rollout) -> Tensor:
        hidden = self._predicting_states(prompt, rollout)
        if rollout.neighbours:
            rows = torch.tensor(rollout.neighbours).view(-1, NEIGHBOURS) - 1
            hidden = self.head(hidden, self.bank[rows])
        return self._score(hidden, rollout)

    def reference_logprobs(self, prompt: list[int], rollout: Rollout) -> Tensor:
        with torch.no_grad(), self.adapted.disable_adapter():
            return self._score(self._predicting_states(prompt, rollout), rollout)

    def _lora(self) -> dict[str, Tensor]:
        parameters = self.model.named_parameters()
        return {name.replace(".default", ""): p for name, p in parameters if "lora_" in name}

    def _predicting_states(self, prompt: list[int], rollout: Rollout) -> Tensor:
        ids = torch.tensor([prompt + rollout.tokens[:-1]])
        states: Tensor = self.model.model(ids).last_hidden_state[0]
        return states[len(prompt) - 1 :]

    def _score(self, hidden: Tensor, rollout: Rollout) -> Tensor:
        logits: Tensor = self.model.lm_head(hidden) / TEMPERATURE
        excluded = torch.full_like(logits, bool(rollout.support), dtype=torch.bool)
        for at, allowed in enumerate(rollout.support):
            excluded[at, allowed] = False
        logprobs = logits.masked_fill(excluded, -torch.inf).log_softmax(dim=-1)
        return logprobs.gather(1, torch.tensor(rollout.tokens)[:, None])[:, 0]
