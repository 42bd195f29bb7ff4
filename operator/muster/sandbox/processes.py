"""Child processes that cannot outlive this one."""

import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

LOOPBACK = "127.0.0.1"


class SandboxError(Exception):
    pass


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Processes:
    """The children share a process group with a shell that kills the group when our end of a pipe closes.

    That covers even SIGKILL, and keeps Ctrl-C from reaching them before we can stop them in order.
    """

    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self._guard = subprocess.Popen(["sh", "-c", "read _; kill -KILL 0"], stdin=subprocess.PIPE, process_group=0)
        self._children: dict[subprocess.Popen[bytes], str] = {}
        self._launches: dict[subprocess.Popen[bytes], Callable[[], subprocess.Popen[bytes]]] = {}

    def start(
        self, name: str, command: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> subprocess.Popen[bytes]:
        with (self.logs / f"{name}.log").open("ab") as log:
            child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
                cwd=cwd,
                process_group=self._guard.pid,
            )
        self._children[child], self._launches[child] = name, partial(self.start, name, command, env, cwd)
        return child

    def restart(self, child: subprocess.Popen[bytes]) -> subprocess.Popen[bytes]:
        child.kill()
        child.wait()
        return self._launches[child]()

    def log(self, name: str) -> str:
        return (self.logs / f"{name}.log").read_text(encoding="utf-8", errors="replace")

    def check(self, *children: subprocess.Popen[bytes]) -> None:
        for child in children:
            if child.poll() is not None:
                name = self._children[child]
                raise SandboxError(f"{name} exited with status {child.returncode}:\n{self.log(name)[-2000:]}")

    def wait_until(self, ready: Callable[[], object], *children: subprocess.Popen[bytes], timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            self.check(*children)
            if time.monotonic() > deadline:
                name = self._children[children[0]]
                raise SandboxError(f"{name} was not ready within {timeout:.0f} s:\n{self.log(name)[-2000:]}")
            time.sleep(0.05)

    def close(self) -> None:
        self._guard.communicate()
        for child in self._children:
            child.wait()
