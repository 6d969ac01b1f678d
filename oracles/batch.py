"""A ragged batch of made-up rollouts, with each awkward case in it."""

import random
from dataclasses import dataclass, field

from head import NEIGHBOURS

BANK_SIZE = 12
SHARED_PREFIX = 20


@dataclass
class Rollout:
    tokens: list[int]
    reward: float
    neighbours: list[int]
    """Entry ids, three for each token, or none at all. An entry's id is its row plus one."""
    support: list[list[int]]
    """For each token the ids it was drawn from, or no lists at all for the whole vocabulary."""
    sampler_logprobs: list[float] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)


@dataclass
class Group:
    prompt: list[int]
    rollouts: list[Rollout]


def draw_groups(vocab_size: int, rng: random.Random) -> list[Group]:
    def ids(count: int) -> list[int]:
        return rng.choices(range(vocab_size), k=count)

    def rollout(
        length: int, reward: float, *, retrieves: bool = True, restricted: bool = False
    ) -> Rollout:
        tokens = ids(length)
        entries = range(1, BANK_SIZE + 1)
        neighbours = [entry for _ in tokens for entry in rng.sample(entries, NEIGHBOURS)]
        # Sizes run from one, where the token is certain, upwards.
        support = [sorted({token, *ids(3 * at)}) for at, token in enumerate(tokens)]
        return Rollout(
            tokens, reward, neighbours if retrieves else [], support if restricted else []
        )

    prefix = ids(SHARED_PREFIX)
    return [
        Group(
            prefix + ids(3),
            [rollout(7, 1.0), rollout(1, 0.0), rollout(5, 0.25, restricted=True), rollout(11, 0.0)],
        ),
        Group(
            prefix + ids(11),
            [rollout(4, 0.0, retrieves=False), rollout(9, 1.0), rollout(6, 0.5, restricted=True)],
        ),
        Group(prefix + ids(6), [rollout(3, 0.2), rollout(8, 0.2), rollout(2, 0.2)]),
    ]
