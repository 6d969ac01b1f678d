"""The loss of one batch and the gradient of every trainable tensor, from PyTorch."""

import random
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

import grpo
from batch import BANK_SIZE, draw_groups
from families import Family
from head import NEIGHBOURS
from policy import TEMPERATURE, Policy
from storage import write_json, write_tensors

SAMPLER_NOISE = 0.7


def write(family: Family, folder: Path) -> None:
    generator = torch.Generator().manual_seed(100 + family.seed)
    policy = Policy(folder, family.head_projections, generator)
    groups = draw_groups(policy.model.config.vocab_size, random.Random(family.seed))

    losses, divergences, capped = [], [], []
    for group in groups:
        advantages = grpo.advantages([rollout.reward for rollout in group.rollouts])
        for rollout, advantage in zip(group.rollouts, advantages, strict=True):
            reference = policy.reference_logprobs(group.prompt, rollout)
            logprobs = policy.logprobs(group.prompt, rollout)
            noise = SAMPLER_NOISE * torch.randn(len(logprobs), generator=generator)
            sampler = (logprobs.detach().float() + noise).clamp(max=0).double()
            rollout.logprobs, rollout.sampler_logprobs = logprobs.tolist(), sampler.tolist()

            losses.append(grpo.token_losses(logprobs, reference, sampler, advantage))
            divergences.append(grpo.k3(logprobs, reference))
            if advantage:
                capped += ((logprobs - sampler).exp() > grpo.IMPORTANCE_CAP).tolist()
    assert any(capped) and not all(capped), "the importance cap must bind on some tokens"

    loss = grpo.average(losses, family.loss_mode)
    weights = policy.trainable()
    gradients = torch.autograd.grad(loss, list(weights.values()))
    assert all(gradient.abs().max() > 1e-5 for gradient in gradients), "a gradient is negligible"

    tensors = weights | {f"grad.{name}": g for name, g in zip(weights, gradients, strict=True)}
    tensors |= {"bank": policy.bank} | _head_check(policy, generator)
    write_tensors(folder / "training.safetensors", tensors)
    batch = {
        "temperature": TEMPERATURE,
        "beta": grpo.BETA,
        "importance_cap": grpo.IMPORTANCE_CAP,
        "loss_mode": family.loss_mode,
        "loss": loss.item(),
        "kl": torch.cat(divergences).mean().item(),
        "groups": [asdict(group) for group in groups],
    }
    write_json(folder / "training.json", batch)


def _head_check(policy: Policy, generator: torch.Generator) -> dict[str, Tensor]:
    hidden = (2 * torch.randn(5, policy.bank.shape[1], generator=generator)).double()
    rows = [torch.randperm(BANK_SIZE, generator=generator)[:NEIGHBOURS] for _ in hidden]
    retrieved = policy.bank[torch.stack(rows)]
    return {
        "head_check.hidden": hidden,
        "head_check.retrieved": retrieved,
        "head_check.output": policy.head(hidden, retrieved),
    }
