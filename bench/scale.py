"""Measures what the coordinator and the learner pay as rollout workers are added. Linux only.

Every worker is a real process. A tiny model with one-token answers stands in for its GPU, so that
the time goes to leases and weights. The last row moves weights of a 3B model's size.

Exits 1 if the learner sends more than four copies of a policy, or if a lease costs the coordinator
twice as much with many workers as with few.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import workload

TINY_MODELS = Path(__file__).resolve().parent.parent / "oracles" / "fixtures"
LEASES_A_STEP = 1024
# On SmolLM2-135M this rank makes an adapter of 342 MB.
LARGE_RANK = 280
PATIENCE_SECONDS = 900


@dataclass(frozen=True)
class Service:
    pid: int
    address: str
    metrics: str

    def metric(self, name: str) -> float:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics}/metrics") as page:
            found = re.search(rf"^expweaver_{re.escape(name)} (\S+)", page.read().decode(), re.M)
        return float(found[1]) if found else 0.0

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024


@dataclass(frozen=True)
class Window:
    """Per step, once every worker has joined."""

    sample_seconds: float
    coordinator_cpu_seconds: float
    copies_sent: float


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            sys.exit("the cluster made no progress")
        time.sleep(0.05)


class Cluster:
    def __init__(self, binary: str, folder: Path, workers: int, stack: ExitStack) -> None:
        self.binary, self.folder, self.workers, self.stack = binary, folder, workers, stack
        rows = ({"prompt": f"Name a letter for {n}.", "answer": "e"} for n in range(64))
        (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        folders = [f"--runs={folder}/runs", f"--data={folder}", f"--models={TINY_MODELS}"]
        self.coordinator = self.start("coordinator", *folders)
        self.joining = f"--coordinator={self.coordinator.address}"
        self.learner = self.start("learner", self.joining)
        for _ in range(workers):
            self.start("rollout", self.joining, "--threads=1")

    def start(self, role: str, *flags: str) -> Service:
        command = [self.binary, "--json", "service", role, "--timeout=120", *flags]
        command += ["--listen=127.0.0.1:0", "--metrics=127.0.0.1:0"]
        quiet = os.environ | {"RUST_LOG": "error"}
        process = subprocess.Popen(command, stdout=subprocess.PIPE, env=quiet)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        assert process.stdout is not None
        return Service(process.pid, **json.loads(process.stdout.readline()))

    def job(self, *words: str) -> None:
        command = [self.binary, "job", *words, self.joining]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def measure(self, name: str, model: str, leases: int, rank: int, steps: int) -> Window:
        settings = {
            "model.device": "cpu",
            "memory.kind": "none",
            "lora.rank": rank,
            "train.steps": 1_000_000,
            "train.checkpoint_every": 1_000_000,
            "train.prompts_per_step": leases,
            "train.group_size": 2,
            # Decay changes the weights at every step, whatever the rewards.
            "train.weight_decay": 0.1,
            "train.learning_rate": 1e-4,
            "train.schedule": "constant",
            "sampling.batch_size": 2,
            "sampling.max_new_tokens": 1,
        }
        flags = [f"--set={key}={value}" for key, value in settings.items()]
        sent_before = self.learner.metric("weights_sent_total")
        self.job("submit", f"--name={name}", f"--model={model}", "--data=rows.jsonl", *flags)
        log = self.folder / "runs" / name / "metrics.jsonl"

        def rows() -> list[str]:
            return log.read_text().split("\n")[:-1] if log.exists() else []

        def marks_at(step: int) -> tuple[int, float]:
            wait_until(lambda: len(rows()) >= step)
            return len(rows()), self.coordinator.cpu_seconds()

        wait_until(lambda: bool(rows()))
        wait_until(lambda: self.coordinator.metric('workers{role="rollout"}') == self.workers)
        first, cpu_before = marks_at(len(rows()) + 1)
        last, cpu_after = marks_at(first + steps)
        self.job("cancel", name)
        seconds = [json.loads(row)["sample_seconds"] for row in rows()[first:last]]
        # The step that was cancelled had a policy too. Early steps may have had few workers.
        copies = (self.learner.metric("weights_sent_total") - sent_before) / (len(rows()) + 1)
        return Window(statistics.median(seconds), (cpu_after - cpu_before) / (last - first), copies)


@contextmanager
def cluster(binary: str, workers: int) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        yield Cluster(binary, Path(folder), workers, stack)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    binary = parser.parse_args().binary
    costs, copies = [], []
    for workers in (26, 256):
        with cluster(binary, workers) as running:
            busy = running.measure("leases", "qwen2", LEASES_A_STEP, rank=8, steps=4)
            once = running.measure("weights", "qwen2", workers, rank=128, steps=4)
            costs.append(1e6 * busy.coordinator_cpu_seconds / LEASES_A_STEP)
            copies += [busy.copies_sent, once.copies_sent]
            print(
                f"{workers:>3} workers: {LEASES_A_STEP / busy.sample_seconds:.0f} leases/s, "
                f"{costs[-1]:.0f} us of coordinator CPU a lease, "
                f"coordinator {running.coordinator.peak_mib()} MiB; "
                f"0.7 MB of weights to all in {once.sample_seconds:.2f} s, "
                f"{once.copies_sent:.1f} copies from the learner",
                flush=True,
            )
    with cluster(binary, 8) as running:
        large = running.measure("large", workload.MODEL, 8, rank=LARGE_RANK, steps=1)
        copies.append(large.copies_sent)
        print(
            f"  8 workers: 342 MB of weights to all, and one answer each, in "
            f"{large.sample_seconds:.1f} s, {large.copies_sent:.1f} copies from the learner"
        )
    sys.exit(int(max(copies) > 4 or costs[1] > 2 * costs[0]))


if __name__ == "__main__":
    main()
