"""Child processes that see only the environment they are given, and never outlive the check."""

import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 60

Command = Sequence[str | Path]


class CheckError(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise CheckError(complaint)


_given_ports: set[int] = set()


def free_port() -> int:
    """Never the same twice, as an earlier one may not be bound yet."""
    while True:
        with socket.socket() as listener:
            listener.bind((LOOPBACK, 0))
            port: int = listener.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def attempt(command: Command, given: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, input=given, env={}, capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )


def output_of(command: Command, given: str = "") -> str:
    result = attempt(command, given)
    require(result.returncode == 0, f"{Path(command[0]).name} failed:\n{result.stderr}")
    return result.stdout


def require_refusal(command: Command, reason: str, given: str = "") -> None:
    result = attempt(command, given)
    require(
        result.returncode != 0 and reason in result.stderr,
        f"{Path(command[0]).name} should have failed with {reason!r}, but exited with "
        f"{result.returncode}:\n{result.stderr}",
    )


class Process:
    """Runs in `folder`, and is killed when `stack` closes."""

    def __init__(
        self, stack: ExitStack, folder: Path, command: Command, environment: Mapping[str, str]
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.name = folder.name
        self._log = folder / "log"
        with self._log.open("w") as log:
            self._child = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        stack.callback(self._child.wait)
        stack.callback(self._child.kill)

    def log(self) -> str:
        return self._log.read_text()

    def wait_until(self, what: str, happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not happened():
            self._require(self._child.poll() is None, f"ended before it could {what}")
            self._require(time.monotonic() < deadline, f"did not {what} in time")
            time.sleep(0.05)

    def require_success(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(PATIENCE_SECONDS)
        self._require(self._child.returncode is not None, "did not end in time")
        self._require(self._child.returncode == 0, f"exited with {self._child.returncode}")

    def drain(self) -> None:
        self._require(self._child.poll() is None, "ended unasked")
        self._child.terminate()
        self.require_success()

    def _require(self, condition: bool, complaint: str) -> None:
        if not condition:
            raise CheckError(f"{self.name} {complaint}:\n{self.log()[-3000:]}")
