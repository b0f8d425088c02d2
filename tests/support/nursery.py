"""Starts controllers by forking a process that has imported them, which saves most of a start's CPU.

As a script, this is that process. It imports only the controller that PYTHONPATH gives it, and `probe`.
"""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys

# Python, and the libraries that the controller imports, read these once.
_READ_AT_IMPORT = ("PYTHON", "SSL_", "OPENSSL_", "AIOHTTP_", "PROMETHEUS_")


class Nursery:
    def __init__(self, workspace):
        self._workspace = workspace
        self._parents = {}

    def spawn(self, arguments, env, log_path):
        """Run `hcp-controller` with these arguments, and append its output to the log."""
        fixed = frozenset(item for item in env.items() if item[0].startswith(_READ_AT_IMPORT))
        if fixed not in self._parents:
            self._parents[fixed] = _Parent(self._workspace, env)
        parent, env = self._parents[fixed], env | {"TMPDIR": str(self._workspace.folder)}
        return Child(parent, parent.ask(arguments=arguments, env=env, log=str(log_path)))

    def close(self):
        while self._parents:
            self._parents.popitem()[1].close()


class Child:
    """The part of `Popen` that tests use."""

    def __init__(self, parent, pid):
        self._parent = parent
        self.pid = pid
        self.returncode = None

    def poll(self):
        if self.returncode is None:
            self.returncode = self._parent.ask(poll=self.pid)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:  # only `poll` reaps it, so the id is still its own
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class _Parent:
    def __init__(self, workspace, env):
        self._process = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=workspace.folder,
            env=env,
            process_group=workspace.process_group,
            text=True,
        )

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, "the process that forks controllers has ended; see standard error"
        return json.loads(answer)

    def close(self):
        self._process.communicate()


def _serve():
    """Answer requests until there are no more. In a child, return the one that it was forked for."""
    for line in sys.stdin:
        request = json.loads(line)
        if "poll" in request:
            pid, status = os.waitpid(request["poll"], os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if pid else None
        elif (answer := os.fork()) == 0:
            return request
        print(json.dumps(answer), flush=True)
    return None


def _main():
    for module in ("cli.main", "cli.run", "runtime.manager"):
        importlib.import_module(f"hcp_controller.{module}")
    importlib.import_module("anyio._backends._asyncio")
    importlib.import_module("probe").install()
    gc.freeze()
    if (request := _serve()) is None:
        return 0
    log = os.open(request["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for number, file in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
        os.dup2(file, number)
    os.environ.clear()
    os.environ.update(request["env"])
    return sys.modules["hcp_controller.cli.main"].main(request["arguments"])


if __name__ == "__main__":
    sys.exit(_main())
