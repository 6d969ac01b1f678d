"""A private kube-apiserver on loopback. It has no nodes, so it judges objects and runs none."""

import json
import secrets
from contextlib import ExitStack
from pathlib import Path

from manifests import Json, Manifests, Workload
from processes import LOOPBACK, Command, Process, attempt, free_port, output_of, require_refusal


class ApiServer:
    def __init__(self, stack: ExitStack, tools: Path, folder: Path) -> None:
        folder.mkdir()
        store = _start_etcd(stack, tools, folder / "etcd")
        port, token = free_port(), secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{token},check,check,system:masters\n")
        # The server makes this key for TLS before it reads one for service accounts.
        key = folder / "apiserver.key"
        command: Command = [
            tools / "kube-apiserver",
            f"--etcd-servers={store}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer=https://{LOOPBACK}:{port}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=192.0.2.0/24",
            # No controller runs to make the default account that this plugin looks for.
            "--disable-admission-plugins=ServiceAccount",
        ]
        server = Process(stack, folder, command, {})

        cluster = {"server": f"https://{LOOPBACK}:{port}", "certificate-authority": "apiserver.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "check", "cluster": cluster}],
            "users": [{"name": "check", "user": {"token": token}}],
            "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}],
            "current-context": "check",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        self._kubectl: Command = [
            tools / "kubectl",
            f"--kubeconfig={folder / 'kubeconfig'}",
            f"--cache-dir={folder / 'cache'}",
        ]
        self._validate: Command = [
            *self._kubectl,
            *("apply", "--server-side", "--dry-run=server", "--validate=strict"),
            *("--warnings-as-errors", "--output=json", "--filename=-"),
        ]
        ready = [*self._kubectl, "get", "--raw=/readyz"]
        server.wait_until("become ready", lambda: attempt(ready).returncode == 0)

    def version(self) -> str:
        return json.loads(output_of([*self._kubectl, "get", "--raw=/version"]))["gitVersion"]

    def create(self, file: Path) -> None:
        output_of([*self._kubectl, "apply", "--server-side", f"--filename={file}"])

    def validate(self, rendered: str) -> Manifests:
        manifests = Manifests(json.loads(output_of(self._validate, rendered))["items"])
        # Pod Security only warns about a template. It is enforced on pods.
        pods = [workload.pod() for workload in manifests.workloads]
        output_of(self._validate, json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}))
        return manifests

    def require_strictness(self, rendered: str, workload: Workload) -> None:
        misspelt = rendered.replace("readOnlyRootFilesystem", "readOnlyRootFileSystem")
        require_refusal(self._validate, "readOnlyRootFileSystem", misspelt)
        # The `baseline` level allows root, so only `restricted` refuses this.
        pod: Json = workload.pod()
        pod["spec"]["securityContext"] = {"runAsUser": 0}
        require_refusal(
            self._validate, 'is forbidden: violates PodSecurity "restr', json.dumps(pod)
        )


def _start_etcd(stack: ExitStack, tools: Path, folder: Path) -> str:
    clients, peers = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
    command: Command = [
        tools / "etcd",
        "--name=check",
        f"--data-dir={folder / 'data'}",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=check={peers}",
    ]
    etcd = Process(stack, folder, command, {})
    etcd.wait_until("serve", lambda: "ready to serve client requests" in etcd.log())
    return clients
