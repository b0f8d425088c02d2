"""Runs the commands against the demo's cluster, as a user would."""

import json
import os
import sys

import anyio

from hcp_controller.kube.objects import Obj
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.errors import SandboxError

_ONLY_FOR_RUN = ("--no-leader-elect", "--marker=", "--gate-routers", "--hand-over")
_SHOWN = 5  # lines from each end of a long output


async def show(stage: Stage, *command: str, stdin: str = "", exits: int = 0) -> Obj:
    """Print a command's answer for people, and return its answer for scripts."""
    await tell(stage, *command, stdin=stdin, exits=exits)
    return await ask(stage, *command, stdin=stdin, exits=exits)


async def tell(stage: Stage, *command: str, stdin: str = "", exits: int = 0) -> None:
    """Run a command once, and print its answer for people."""
    stage.narrator.verbatim(f"$ hcp-controller {' '.join(command)}")
    lines = (await output(stage, *command, stdin=stdin, exits=exits)).splitlines()
    if len(lines) > 3 * _SHOWN:
        lines[_SHOWN:-_SHOWN] = ["..."]
    for line in lines:
        stage.narrator.verbatim(line.rstrip())


async def ask(stage: Stage, *command: str, stdin: str = "", exits: int = 0) -> Obj:
    """Return a command's answer for scripts, and print nothing."""
    answer: Obj = json.loads(await output(stage, *command, "-o", "json", stdin=stdin, exits=exits))
    return answer


def save(stage: Stage, name: str, text: str) -> None:
    """Write a file that commands find by this name."""
    (stage.controller.kubeconfig.parent / name).write_text(text)


async def output(stage: Stage, *command: str, stdin: str = "", exits: int = 0) -> str:
    controller = stage.controller
    flags = ["--kubeconfig", str(controller.kubeconfig)]
    if command[0] != "rollout":
        flags += [flag for flag in controller.flags if not flag.startswith(_ONLY_FOR_RUN)]
    # Settings and proxies in the user's shell are meant for another cluster.
    env = {k: v for k, v in os.environ.items() if not k.startswith("HCP_") and "_PROXY" not in k.upper()}
    env["HCP_RELEASE_DIR"] = controller.flags[controller.flags.index("--release-dir") + 1]
    done = await anyio.run_process(
        [sys.executable, "-m", "hcp_controller", *command, *flags],
        input=stdin.encode(),
        env=env,
        cwd=controller.kubeconfig.parent,
        check=False,
    )
    if done.returncode != exits:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise SandboxError(f"hcp-controller {command[0]} ended with status {done.returncode}: {said}")
    return done.stdout.decode(errors="replace")
