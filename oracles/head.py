"""The latent experience head, written as the formulas read, with no care for rounding."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 8
NEIGHBOURS = 3
DECAY_SCALE = 8.0


class Head(nn.Module):
    def __init__(self, width: int, projections: bool) -> None:
        super().__init__()

        def projection() -> nn.Module:
            return nn.Linear(width, width, bias=False) if projections else nn.Identity()

        self.query = nn.Parameter(torch.empty(width))
        self.recurrence_gate = nn.Linear(width, width, bias=False)
        self.input_gate = nn.Linear(width, width, bias=False)
        # By name, because `lambda` is a keyword.
        self.register_parameter("lambda", nn.Parameter(torch.empty(width)))
        self.k_proj, self.v_proj, self.o_proj = projection(), projection(), projection()

    @torch.no_grad()
    def randomize(self, generator: torch.Generator) -> None:
        """Far from the usual start, where the gate is nearly shut and mistakes would be small."""
        for name, parameter in self.named_parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            if name == "query":
                parameter.copy_(5 * noise)
            elif name == "lambda":
                parameter.copy_(3 + noise)
            else:
                parameter.copy_(noise / parameter.shape[1] ** 0.5)

    def forward(self, hidden: Tensor, retrieved: Tensor) -> Tensor:
        """`hidden` is [tokens, width] and `retrieved` is [tokens, neighbours, width]."""
        keys = self.k_proj(retrieved).unflatten(-1, (HEADS, -1))
        values = self.v_proj(retrieved).unflatten(-1, (HEADS, -1))
        query = self.query.view(HEADS, -1)
        scores = torch.einsum("hc,tkhc->tkh", query, keys) / query.shape[1] ** 0.5
        attended = torch.einsum("tkh,tkhc->thc", scores.softmax(dim=1), values).flatten(1)

        experience = functional.layer_norm(self.o_proj(attended), hidden.shape[1:], eps=1e-5)
        rescale = hidden.norm(dim=-1, keepdim=True) / experience.norm(dim=-1, keepdim=True)

        recurrence = torch.sigmoid(self.recurrence_gate(hidden))
        admitted = torch.sigmoid(self.input_gate(hidden))
        rate = functional.softplus(-self.get_parameter("lambda"))
        kept = torch.exp(-DECAY_SCALE * rate * recurrence)
        mixed: Tensor = kept * hidden + torch.sqrt(1 - kept**2) * admitted * experience * rescale
        return mixed
