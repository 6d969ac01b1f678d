"""Stands in for the kubelet: runs a pod's container as a process, with its ports on loopback and
its volumes in folders."""

import http.client
import re
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from manifests import Json, Manifests, Workload
from processes import LOOPBACK, CheckError, Process, free_port, require

PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


class Node:
    def __init__(self, manifests: Manifests, folder: Path) -> None:
        self.manifests = manifests
        self.folder = folder
        self.pods = [
            Pod(self, workload, f"{workload.name}-{index}")
            for workload in manifests.running
            if workload.container["image"].startswith("expweaver-")
            for index in range(workload.replicas)
        ]

    def claim(self, name: str) -> Path:
        self.manifests.named("PersistentVolumeClaim", name)
        return self.folder / "claims" / name

    def resolve(self, caller: Workload, address: str) -> str:
        workload, port = self.manifests.dial(caller, address)
        [pod] = (pod for pod in self.pods if pod.workload == workload)
        return pod.address(port)


class Pod:
    def __init__(self, node: Node, workload: Workload, name: str) -> None:
        self.workload = workload
        self.name = name
        self._node = node
        container = workload.container
        require(workload.spec.get("enableServiceLinks") is False, f"{name} has service links")
        self._ports = {port["containerPort"]: free_port() for port in container.get("ports", [])}
        volumes = {volume["name"]: self._volume(volume) for volume in workload.spec["volumes"]}
        self._mounts = {
            mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]
        }
        variables = ((each["name"], self._variable(each)) for each in container["env"])
        self.environment = {name: value for name, value in variables if value is not None}

    def address(self, port: str | int) -> str:
        return f"{LOOPBACK}:{self._ports[self.workload.port(port)]}"

    def path(self, inside: str) -> Path:
        for mount, folder in self._mounts.items():
            if PurePosixPath(inside).is_relative_to(mount):
                return folder / PurePosixPath(inside).relative_to(mount)
        raise CheckError(f"{self.name} uses {inside}, which is on no volume")

    def flags(self) -> dict[str, str]:
        parts = (argument.partition("=") for argument in self.workload.container["args"])
        return {flag: value for flag, _, value in parts if flag.startswith("--")}

    def start(self, stack: ExitStack, binary: Path, *extra: str) -> Process:
        # Left out, these would fall back to a fixed port that is not the check's own.
        needed = {"--listen"} if self.workload.roles else set()
        needed |= set() if "coordinator" in self.workload.roles else {"--coordinator"}
        require(needed <= self.flags().keys(), f"{self.name} needs {sorted(needed)}")

        arguments = filter(None, map(self._argument, self.workload.container["args"]))
        environment = self.environment | {"HF_HUB_OFFLINE": "1"}
        folder = self._node.folder / self.name
        process = Process(stack, folder, [binary, *arguments, *extra], environment)
        for kind in PROBES if self.workload.roles else ():
            require(kind in self.workload.container, f"{self.name} has no {kind}")
            self._await_probe(process, kind)
        return process

    def get(self, port: str | int, path: str) -> tuple[int, str]:
        connection = http.client.HTTPConnection(self.address(port), timeout=5)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def _await_probe(self, process: Process, kind: str) -> None:
        probe = self.workload.container[kind]["httpGet"]

        def passes() -> bool:
            try:
                status, _ = self.get(probe["port"], probe["path"])
            except (OSError, http.client.HTTPException):
                return False
            require(status == 200, f"{self.name}'s {kind} got status {status}")
            return True

        process.wait_until(f"pass its {kind}", passes)

    def _volume(self, volume: Json) -> Path:
        if "persistentVolumeClaim" in volume:
            folder = self._node.claim(volume["persistentVolumeClaim"]["claimName"])
        else:
            folder = self._node.folder / self.name / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        if "configMap" in volume:
            files = self._node.manifests.named("ConfigMap", volume["configMap"]["name"])["data"]
            for name, text in files.items():
                (folder / name).write_text(text)
        return folder

    def _variable(self, variable: Json) -> str | None:
        match variable:
            case {"value": str(value)}:
                return self._local(value)
            case {"valueFrom": {"secretKeyRef": reference}}:
                return self._node.manifests.secret(reference)
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                return LOOPBACK
        raise CheckError(f"the check cannot give {self.name} the variable {variable}")

    def _argument(self, argument: str) -> str | None:
        argument = re.sub(r"\$\((\w+)\)", self._expand, argument)
        match argument.split("=", 1):
            case ["--listen" | "--metrics" as flag, address]:
                host, port = address.split(":")
                require(host == "0.0.0.0", f"other pods cannot reach {self.name} on {address}")
                return f"{flag}={self.address(int(port))}"
            case ["--advertise", host]:
                require(host == LOOPBACK, f"{self.name} advertises {host}, not its pod's address")
                return argument
            case ["--coordinator", address]:
                return f"--coordinator={self._node.resolve(self.workload, address)}"
            case ["--qdrant-url", url]:
                self._require_qdrant(url)
                return None
            case ["--device", _]:
                return "--device=cpu"
            case [flag, value]:
                return f"{flag}={self._local(value)}"
        return self._local(argument)

    def _expand(self, reference: re.Match[str]) -> str:
        require(reference[1] in self.environment, f"{self.name} does not set {reference[1]}")
        return self.environment[reference[1]]

    def _local(self, value: str) -> str:
        return str(self.path(value)) if value.startswith("/") else value

    def _require_qdrant(self, url: str) -> None:
        """The embedded store takes the server's place, so only the way to it can be checked."""
        server, _ = self._node.manifests.dial(self.workload, url.removeprefix("http://"))
        variables = {each["name"]: each for each in server.container["env"]}
        key = self._variable(variables["QDRANT__SERVICE__API_KEY"])
        require(self.environment.get("QDRANT_API_KEY") == key, f"{self.name} lacks Qdrant's key")
