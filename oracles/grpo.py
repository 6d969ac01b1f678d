"""Group advantages and the GRPO loss."""

import torch
from torch import Tensor

from families import LossMode

BETA = 0.05
CLIP = 0.2
IMPORTANCE_CAP = 2.0


def advantages(rewards: list[float]) -> list[float]:
    if len(set(rewards)) == 1:
        return [0.0] * len(rewards)
    values = torch.tensor(rewards, dtype=torch.float64)
    return ((values - values.mean()) / (values.std() + 1e-4)).tolist()


def k3(logprobs: Tensor, reference: Tensor) -> Tensor:
    gap = (reference - logprobs).clamp(max=20)
    return gap.exp() - gap - 1


def token_losses(logprobs: Tensor, reference: Tensor, sampler: Tensor, advantage: float) -> Tensor:
    old = logprobs.detach()
    ratio = (logprobs - old).exp()
    weight = (old - sampler).exp().clamp(max=IMPORTANCE_CAP)
    surrogate = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
    return -weight * surrogate + BETA * k3(logprobs, reference)


def average(losses_by_rollout: list[Tensor], mode: LossMode) -> Tensor:
    if mode == "token":
        return torch.cat(losses_by_rollout).mean()
    return torch.stack([losses.mean() for losses in losses_by_rollout]).mean()
