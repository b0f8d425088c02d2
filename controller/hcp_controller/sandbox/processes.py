"""Child processes and a scratch folder that never outlive their owner."""

import os
import random
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from hcp_controller.sandbox import warden
from hcp_controller.sandbox.errors import SandboxError

LOOPBACK = "127.0.0.1"
# Below the range that the kernel gives to outgoing connections, so a port stays free across a restart.
_PORTS = range(12000, 30000)
_ports_given: set[int] = set()


def free_port() -> int:
    """Return a loopback port that nothing listens on, never the same one twice."""
    for port in random.SystemRandom().sample(_PORTS, 500):
        if port in _ports_given:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        _ports_given.add(port)
        return port
    raise SandboxError("found no free port on the loopback interface")


class Workspace:
    """Owns a folder and processes. They end on `close`, or with this process (see `warden`).

    The children have a process group of their own, so Ctrl-C reaches only the owner.
    """

    def __init__(self) -> None:
        self._warden = subprocess.Popen(
            [sys.executable, "-I", "-S", warden.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
        )
        assert self._warden.stdout is not None
        folder = self._warden.stdout.readline().rstrip(b"\n")
        if not folder:
            raise SandboxError("could not make a temporary folder; check TMPDIR")
        self.folder = Path(os.fsdecode(folder))
        self._children: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def process_group(self) -> int:
        """Whatever joins it ends with the workspace."""
        return self._warden.pid

    def log_path(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def spawn(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """Start a child whose output is appended to `log_path(name)`. `env` replaces the environment."""
        with self.log_path(name).open("ab") as log:
            try:
                child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self.folder,
                    env={**(os.environ if env is None else env), "TMPDIR": str(self.folder)},
                    process_group=self.process_group,
                )
            except OSError as error:
                raise SandboxError(f"could not start {command[0]}: {error.strerror}") from error
        self._children.append(child)
        return child

    def log_tail(self, name: str, lines: int = 8) -> str:
        return "\n".join(self.log_path(name).read_text(errors="replace").splitlines()[-lines:])

    def close(self) -> None:
        while self._children:
            child = self._children.pop()
            child.kill()
            child.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._warden.returncode is None:
            self._warden.communicate()  # it ends any grandchildren, then itself
