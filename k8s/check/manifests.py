"""Questions about rendered objects, answered as Kubernetes would."""

import base64
from dataclasses import dataclass
from typing import Any

from processes import require

Json = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    """A Deployment, StatefulSet or Job. Each has one container."""

    manifest: Json

    @property
    def name(self) -> str:
        return self.manifest["metadata"]["name"]

    @property
    def replicas(self) -> int:
        return self.manifest["spec"].get("replicas", 1)

    @property
    def labels(self) -> dict[str, str]:
        return self.manifest["spec"]["template"]["metadata"]["labels"]

    @property
    def spec(self) -> Json:
        return self.manifest["spec"]["template"]["spec"]

    @property
    def container(self) -> Json:
        [container] = self.spec["containers"]
        return container

    @property
    def roles(self) -> list[str]:
        arguments = self.container.get("args", [])
        return arguments[1].split(",") if arguments[:1] == ["service"] else []

    @property
    def gpus(self) -> int:
        return int(self.container["resources"].get("limits", {}).get("nvidia.com/gpu", 0))

    def port(self, name_or_number: str | int) -> int:
        ports = self.container["ports"]
        found = [port for port in ports if name_or_number in (port["name"], port["containerPort"])]
        require(found, f"{self.name} declares no port {name_or_number}")
        return found[0]["containerPort"]

    def pod(self) -> Json:
        """What its controller would create."""
        templates = self.manifest["spec"].get("volumeClaimTemplates", [])
        names = [template["metadata"]["name"] for template in templates]
        claims = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": self.name, "namespace": self.manifest["metadata"]["namespace"]},
            "spec": self.spec | {"volumes": self.spec["volumes"] + claims},
        }


class Manifests:
    def __init__(self, objects: list[Json]) -> None:
        self.objects = objects
        self.workloads = [Workload(each) for each in objects if "template" in each.get("spec", {})]
        self.running = [workload for workload in self.workloads if workload.replicas]

    def of_kind(self, kind: str) -> list[Json]:
        return [each for each in self.objects if each["kind"] == kind]

    def named(self, kind: str, name: str) -> Json:
        found = [each for each in self.of_kind(kind) if each["metadata"]["name"] == name]
        require(found, f"there is no {kind} named {name}")
        return found[0]

    def secret(self, reference: Json) -> str | None:
        value = self.named("Secret", reference["name"])["data"].get(reference["key"])
        require(value or reference.get("optional"), f"the Secret has no {reference['key']}")
        return value and base64.b64decode(value).decode()

    def dial(self, caller: Workload, address: str) -> tuple[Workload, int]:
        """The workload and container port that `caller` reaches at `service:port`."""
        name, number = address.split(":")
        service = self.named("Service", name)["spec"]
        ports = [port for port in service["ports"] if port["port"] == int(number)]
        targets = [each for each in self.running if _matches(service["selector"], each)]
        require(len(ports) == len(targets) == 1, f"{address} does not lead to one workload")
        port = targets[0].port(ports[0]["targetPort"])
        self.require_path(caller, targets[0], port)
        return targets[0], port

    def require_path(self, caller: Workload, target: Workload, port: int) -> None:
        complaint = f"no NetworkPolicy lets {caller.name} reach {target.name} on port {port}"
        require(self.admits(caller, target, port), complaint)

    def admits(self, caller: Workload, target: Workload, port: int) -> bool:
        """Reads ingress rules within one namespace that use `matchLabels` and numbered ports."""
        policies = [policy["spec"] for policy in self.of_kind("NetworkPolicy")]
        applied = [policy for policy in policies if _selects(policy["podSelector"], target)]
        return not applied or any(
            ("ports" not in rule or any(each["port"] == port for each in rule["ports"]))
            and ("from" not in rule or any(_is_peer(peer, caller) for peer in rule["from"]))
            for policy in applied
            for rule in policy.get("ingress", [])
        )


def _is_peer(peer: Json, workload: Workload) -> bool:
    return peer.keys() == {"podSelector"} and _selects(peer["podSelector"], workload)


def _selects(selector: Json, workload: Workload) -> bool:
    require("matchExpressions" not in selector, "the check cannot read matchExpressions")
    return _matches(selector.get("matchLabels", {}), workload)


def _matches(labels: dict[str, str], workload: Workload) -> bool:
    return labels.items() <= workload.labels.items()
