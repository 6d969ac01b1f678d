"""Validates every overlay on a real kube-apiserver, then trains with the roles that it describes.

Everything that it starts listens on loopback. It uses no cluster and no kubeconfig but its own.
"""

import argparse
import secrets
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from api_server import ApiServer
from manifests import Manifests
from processes import CheckError, output_of, require
from rehearsal import STEPS, train

K8S = Path(__file__).resolve().parents[1]
GPUS = {"cpu": 0, "one-gpu": 1, "four-gpu": 4}
TOOLS = ("etcd", "kube-apiserver", "kubectl", "kustomize", "grpcurl")


def copy_with_new_secrets(copy: Path) -> None:
    shutil.copytree(K8S, copy, ignore=shutil.ignore_patterns("secrets.env", "check"))
    lines = (f"{key}={secrets.token_hex(32)}\n" for key in ("token", "qdrant-api-key"))
    (copy / "base/secrets.env").write_text("".join(lines))


def require_gpus(manifests: Manifests, count: int) -> None:
    requested = sum(workload.replicas * workload.gpus for workload in manifests.running)
    require(requested == count, f"{requested} GPUs are requested, not {count}")
    for workload in manifests.workloads:
        uses_cuda = "--device=cuda" in workload.container.get("args", [])
        has_cuda = workload.container["image"].startswith("expweaver-cuda")
        complaint = f"{workload.name}'s image, device and GPU request disagree"
        require(uses_cuda == has_cuda == bool(workload.gpus), complaint)


def require_sharing_only_where_declared(manifests: Manifests) -> None:
    for claim in manifests.of_kind("PersistentVolumeClaim"):
        name, modes = claim["metadata"]["name"], claim["spec"]["accessModes"]
        pods = sum(
            workload.replicas
            for workload in manifests.running
            for volume in workload.spec["volumes"]
            if volume.get("persistentVolumeClaim", {}).get("claimName") == name
        )
        require((pods > 1) == ("ReadWriteMany" in modes), f"{name} is {modes} for {pods} pods")


def require_isolation(manifests: Manifests) -> None:
    """The way to each Service is checked as its callers start."""
    roles = [workload for workload in manifests.running if workload.roles]
    others = [workload for workload in manifests.running if not workload.roles]
    for worker in (role for role in roles if "coordinator" not in role.roles):
        port = worker.port("grpc")
        for caller in roles:
            manifests.require_path(caller, worker, port)
        for caller in others:
            complaint = f"{caller.name} can reach {worker.name}"
            require(not manifests.admits(caller, worker, port), complaint)


def check(binary: Path, tools: Path, overlays: list[str]) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="expweaver-k8s-")))
        copy = folder / "k8s"
        copy_with_new_secrets(copy)
        server = ApiServer(stack, tools, folder / "kube-apiserver")
        server.create(copy / "base/namespace.yaml")
        print(f"kube-apiserver {server.version()} is up", flush=True)

        job = output_of([tools / "kustomize", "build", copy / "job"])
        for overlay in overlays:
            rendered = output_of([tools / "kustomize", "build", copy / "overlays" / overlay])
            manifests = server.validate(f"{rendered}---\n{job}")
            require_gpus(manifests, GPUS[overlay])
            require_sharing_only_where_declared(manifests)
            require_isolation(manifests)
            print(f"{overlay}: valid, with the example Job", flush=True)
            train(manifests, binary, tools, folder / overlay)
            print(f"{overlay}: trained {STEPS} steps, answered grpcurl and drained", flush=True)

        server.require_strictness(job, server.validate(job).workloads[0])
        print("A misspelt field and a pod that runs as root are both refused")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the expweaver program")
    parser.add_argument("--tools", type=Path, required=True, help=f"its bin/ holds {TOOLS}")
    arguments = parser.parse_args()
    binary, tools = arguments.binary.resolve(), arguments.tools.resolve() / "bin"
    for program in [binary, *(tools / name for name in TOOLS)]:
        if not program.is_file():
            parser.error(f"{program} does not exist")

    # Unwinding is what stops the children.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    overlays = sorted(overlay.name for overlay in (K8S / "overlays").iterdir())
    try:
        require(set(overlays) == GPUS.keys(), f"GPUS must list exactly {overlays}")
        check(binary, tools, overlays)
    except CheckError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
