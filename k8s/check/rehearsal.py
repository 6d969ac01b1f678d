"""Trains the tiny model with an overlay's roles and the example Job's command."""

import json
import re
import shutil
import tomllib
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from manifests import Manifests
from pods import Node, Pod
from processes import Command, Process, output_of, require, require_refusal

TINY_MODEL = Path(__file__).resolve().parents[2] / "oracles/fixtures/qwen2"
STEPS = 4
# A random model answers "e" about one time in thirty, so large groups earn some reward.
SMALL_JOB = (
    "--data=letters.jsonl",
    f"--set=train.steps={STEPS}",
    "--set=train.group_size=32",
    "--set=memory.min_entries=4",
    "--set=summary.max_new_tokens=4",
)


def train(manifests: Manifests, binary: Path, tools: Path, folder: Path) -> None:
    node = Node(manifests, folder)
    [client] = (pod for pod in node.pods if not pod.workload.roles)
    [coordinator] = (pod for pod in node.pods if "coordinator" in pod.workload.roles)
    # The job cannot end without a learner, so with that last every worker is in time to join.
    workers = [pod for pod in node.pods if pod not in (client, coordinator)]
    workers.sort(key=lambda pod: "learner" in pod.workload.roles)
    _provide_inputs(client, coordinator, workers)

    with ExitStack() as stack:
        coordinating = coordinator.start(stack, binary)
        job = client.start(stack, binary, *SMALL_JOB)
        job.wait_until("submit", lambda: client.flags()["--name"] in job.log())
        working = []
        for worker in workers:
            working.append(worker.start(stack, binary))
            working[-1].wait_until("join the job", partial(_has_joined, coordinating, worker))
        job.require_success()

        name = client.flags()["--name"]
        _require_learning(coordinator.path(coordinator.flags()["--runs"]) / name)
        for worker in workers:
            _require_leases(worker)
        _require_grpcurl(tools, coordinator, name)
        for process in [*working, coordinating]:
            process.drain()


def _provide_inputs(client: Pod, coordinator: Pod, workers: list[Pod]) -> None:
    rows = ({"prompt": f"Name a letter for {number}.", "answer": "e"} for number in range(10))
    data = coordinator.path(coordinator.flags()["--data"])
    (data / "letters.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    # The tiny model takes the place of the Job's, in each cache whose pod could download it.
    settings = tomllib.loads(client.path(client.workload.container["args"][2]).read_text())
    repository = "models--" + settings["model"]["name"].replace("/", "--")
    commit = "0" * 40
    for pod in [coordinator, *workers]:
        if "HF_HUB_OFFLINE" not in pod.environment:
            cache = Path(pod.environment["HF_HOME"], "hub", repository)
            shutil.copytree(TINY_MODEL, cache / "snapshots" / commit, dirs_exist_ok=True)
            (cache / "refs").mkdir(exist_ok=True)
            (cache / "refs/main").write_text(commit)


def _has_joined(coordinator: Process, worker: Pod) -> bool:
    address = f'"{worker.address("grpc")}"'
    return any("joined" in line and address in line for line in coordinator.log().splitlines())


def _require_learning(run: Path) -> None:
    steps = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    require(len(steps) == STEPS, f"the run volume records {len(steps)} steps, not {STEPS}")
    require(any(step["gradient_norm"] for step in steps), "no step had a gradient")
    require(steps[-1]["retrieval_share"] > 0, "the last step retrieved no experience")


def _require_leases(worker: Pod) -> None:
    _, metrics = worker.get("metrics", "/metrics")
    served = re.findall(r'^expweaver_leases_total\{role="(\w+)"\} [1-9]', metrics, re.MULTILINE)
    require(set(served) == set(worker.workload.roles), f"{worker.name} worked only as {served}")


def _require_grpcurl(tools: Path, coordinator: Pod, job: str) -> None:
    address, control = coordinator.address("grpc"), "expweaver.v1.ControlService"
    stranger: Command = [tools / "grpcurl", "-plaintext"]
    token = coordinator.environment["EXPWEAVER_TOKEN"]
    member: Command = [*stranger, "-H", f"authorization: Bearer {token}"]

    require(control in output_of([*member, address, "list"]).split(), f"{control} is not listed")
    jobs = json.loads(output_of([*member, address, f"{control}/ListJobs"]))["jobs"]
    states = {each["name"]: each["state"] for each in jobs}
    require(states == {job: "JOB_STATE_FINISHED"}, f"ListJobs gave {states}")

    # Reflection needs the token too, so a caller without it brings its own descriptors.
    descriptors = coordinator.path("/tmp/services.protoset")
    health = "grpc.health.v1.Health"
    output_of([*member, f"-protoset-out={descriptors}", address, "describe"])
    stranger = [*stranger, f"-protoset={descriptors}", address]
    status = json.loads(output_of([*stranger, f"{health}/Check"]))
    require(status == {"status": "SERVING"}, f"the health check gave {status}")
    require_refusal([*stranger, f"{control}/ListJobs"], "Unauthenticated")
