"""Times the reference step for ExpWeaver and for TRL, one after the other.

Exits 1 if ExpWeaver with no memory is slower than TRL's fastest setting, or needs more memory
than its leanest.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import workload

# Sequences per backward pass: TRL's fastest setting, and its leaner ones.
TRL_MICRO_BATCHES = (4, 2, 1)
# With these glibc keeps freed pages and uses huge ones, which spares PyTorch its page faults.
TRL_ALLOCATOR = (
    "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184:glibc.malloc.hugetlb=1"
)


@dataclass(frozen=True)
class Timing:
    name: str
    step_seconds: list[float]
    peak_mib: int

    @property
    def seconds(self) -> float:
        """The median, less the first step, which warms up."""
        return statistics.median(self.step_seconds[1:])


def peak_mib_of(command: list[str], environment: dict[str, str]) -> int:
    """Runs the command to its end, and returns its peak resident memory."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read()}")
    return usage.ru_maxrss // (1024**2 if sys.platform == "darwin" else 1024)


def time_expweaver(binary: str, data: Path, steps: int, memory: str, scratch: Path) -> Timing:
    settings = {
        "model.device": "cpu",
        "train.steps": steps,
        "train.prompts_per_step": workload.PROMPTS,
        "train.group_size": workload.GROUP,
        "train.beta": workload.BETA,
        "train.learning_rate": workload.LEARNING_RATE,
        "train.schedule": "constant",
        "lora.rank": workload.RANK,
        "lora.alpha": workload.ALPHA,
        "sampling.min_new_tokens": workload.NEW_TOKENS,
        "sampling.max_new_tokens": workload.NEW_TOKENS,
        "summary.min_new_tokens": workload.NEW_TOKENS,
        "summary.max_new_tokens": workload.NEW_TOKENS,
        "memory.kind": memory,
    }
    out = scratch / memory
    command = [binary, "train", "--model", workload.MODEL, "--data", str(data), "--out", str(out)]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    peak = peak_mib_of(command, dict(os.environ))
    rows = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    tokens = workload.PROMPTS * workload.GROUP * workload.NEW_TOKENS
    if any(row["trained_tokens"] != tokens for row in rows):
        sys.exit(f"a step did not train on all {tokens} tokens, so the work is not equal")
    return Timing(f"ExpWeaver, memory.kind={memory}", [row["step_seconds"] for row in rows], peak)


def time_trl(python: str, data: Path, steps: int, micro_batch: int, scratch: Path) -> Timing:
    # OPENBLAS_* variables can pin an old kernel, which would slow the peer.
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS_" not in key}
    environment |= {"GLIBC_TUNABLES": TRL_ALLOCATOR, "HF_HUB_DISABLE_TELEMETRY": "1"}
    result = scratch / "trl.json"
    command = [python, str(Path(__file__).with_name("trl_peer.py")), f"--data={data}"]
    command += [f"--steps={steps}", f"--micro-batch={micro_batch}", f"--result={result}"]
    peak = peak_mib_of(command, environment)
    found = json.loads(result.read_text())
    return Timing(f"TRL {found['version']}, micro-batch {micro_batch}", found["seconds"], peak)


def shown(timing: Timing) -> Timing:
    steps = " ".join(f"{seconds:.1f}" for seconds in timing.step_seconds)
    row = f"{timing.name:<32}{timing.seconds:>6.1f} s{timing.peak_mib:>7} MiB   steps: {steps}"
    print(row, flush=True)
    return timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--peer-python", required=True, help="a Python that has TRL")
    parser.add_argument("--data", type=Path, help="prompt/answer rows, in place of the built-in")
    parser.add_argument("--steps", type=int, default=4, choices=range(2, 101), metavar="N")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        data = options.data or scratch / "problems.jsonl"
        if options.data is None:
            workload.write_problems(data)
        plain, latent = (
            shown(time_expweaver(options.binary, data, options.steps, memory, scratch))
            for memory in ("none", "latent")
        )
        peers = [
            shown(time_trl(options.peer_python, data, options.steps, size, scratch))
            for size in TRL_MICRO_BATCHES
        ]
    fastest, leanest = min(peer.seconds for peer in peers), min(peer.peak_mib for peer in peers)
    for timing in (plain, latent):
        speed, share = fastest / timing.seconds, timing.peak_mib / leanest
        print(f"{timing.name}: {speed:.2f}x TRL's fastest, in {share:.0%} of its leanest memory")
    sys.exit(int(plain.seconds > fastest or plain.peak_mib >= leanest))


if __name__ == "__main__":
    main()
