"""Three steps of AdamW with clipping by the global norm, from PyTorch."""

from pathlib import Path

import torch

from storage import write_json

LEARNING_RATE = 0.05
WEIGHT_DECAY = 0.01
MAX_GRAD_NORM = 1.0
# Adam cancels a constant scale, so clipping shows only if it differs between steps.
GRADIENT_NORMS = [3.0, 0.4, 12.0]


def write(path: Path) -> None:
    generator = torch.Generator().manual_seed(0)
    start = torch.randn(12, generator=generator)
    values = torch.nn.Parameter(start.double())
    optimizer = torch.optim.AdamW(
        [values], lr=LEARNING_RATE, betas=(0.9, 0.999), eps=1e-8, weight_decay=WEIGHT_DECAY
    )
    steps = []
    for norm in GRADIENT_NORMS:
        direction = torch.randn(len(start), generator=generator)
        gradient = direction * norm / direction.norm()
        values.grad = gradient.double()
        torch.nn.utils.clip_grad_norm_([values], MAX_GRAD_NORM)
        optimizer.step()
        steps.append({"gradient": gradient.tolist(), "after": values.tolist()})
    fixture = {
        "learning_rate": LEARNING_RATE,
        "weight_decay": WEIGHT_DECAY,
        "max_grad_norm": MAX_GRAD_NORM,
        "start": start.tolist(),
        "steps": steps,
    }
    write_json(path, fixture)
