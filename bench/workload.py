"""The reference step, as both trainers are asked to take it."""

import json
import random
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = 4
GROUP = 4
NEW_TOKENS = 64
RANK = 32
ALPHA = 64
BETA = 0.005
LEARNING_RATE = 5e-6


def write_problems(path: Path, count: int = 64) -> None:
    """Sums in words. Every number has two digits, so every prompt has 97 tokens."""
    chance = random.Random(0)
    with path.open("w") as file:
        for _ in range(count):
            aboard, joining = chance.randint(40, 59), chance.randint(20, 39)
            leaving = chance.randint(10, 19)
            prompt = (
                f"A ferry takes {aboard} people out of the harbour. At the first island {joining} "
                f"more people come aboard, and at the second island {leaving} people go ashore "
                "to visit friends for the whole night. How many people are on the ferry when it "
                "sails home again? Show your working, and then end with the number."
            )
            row = {"prompt": prompt, "answer": str(aboard + joining - leaving)}
            file.write(json.dumps(row) + "\n")
