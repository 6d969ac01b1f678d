"""Takes the reference step with TRL's GRPOTrainer, and writes each step's seconds as JSON."""

import argparse
import itertools
import json
import re
import tempfile
import time
from pathlib import Path
from typing import Any

import datasets
import peft
import transformers
import trl

import workload


def ends_on_the_answer(completions: list[Any], answer: list[str], **_: object) -> list[float]:
    last_numbers = (re.findall(r"\d+", chat[-1]["content"])[-1:] for chat in completions)
    return [float(found == [wanted]) for found, wanted in zip(last_numbers, answer, strict=True)]


def step_seconds(data: Path, steps: int, micro_batch: int, scratch: str) -> list[float]:
    problems = datasets.Dataset.from_list(
        [
            {"prompt": [{"role": "user", "content": row["prompt"]}], "answer": row["answer"]}
            for row in map(json.loads, data.read_text().splitlines())
        ]
    )
    trainer = trl.GRPOTrainer(
        model=workload.MODEL,
        reward_funcs=ends_on_the_answer,
        train_dataset=problems,
        peft_config=peft.LoraConfig(
            r=workload.RANK, lora_alpha=workload.ALPHA, target_modules="all-linear"
        ),
        args=trl.GRPOConfig(
            scratch,
            max_steps=steps,
            # The same work as ours.
            num_generations=workload.GROUP,
            max_completion_length=workload.NEW_TOKENS,
            generation_kwargs={"min_new_tokens": workload.NEW_TOKENS},
            beta=workload.BETA,
            loss_type="grpo",
            learning_rate=workload.LEARNING_RATE,
            lr_scheduler_type="constant",
            # The same precision, and none of the defaults that slow TRL on a CPU.
            use_cpu=True,
            bf16=False,
            model_init_kwargs={"dtype": "float32"},
            gradient_checkpointing=False,
            per_device_train_batch_size=micro_batch,
            gradient_accumulation_steps=workload.PROMPTS * workload.GROUP // micro_batch,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        ),
    )
    marks: list[float] = []

    def mark(*_: object, **__: object) -> None:
        marks.append(time.monotonic())

    stopwatch = transformers.TrainerCallback()
    stopwatch.on_train_begin = stopwatch.on_step_end = mark
    trainer.add_callback(stopwatch)
    trainer.train()
    return [end - start for start, end in itertools.pairwise(marks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--micro-batch", type=int, required=True)
    parser.add_argument("--result", type=Path, required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seconds = step_seconds(options.data, options.steps, options.micro_batch, scratch)
    options.result.write_text(json.dumps({"version": trl.__version__, "seconds": seconds}))


if __name__ == "__main__":
    main()
