"""Finds the programs that tests run, or unpacks Debian's build into the user's cache. Needs no root."""

import os
import shlex
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from hcp_controller.sandbox.binaries import cache_dir, find_binaries, install_once

DEBIAN_PACKAGES = {
    "docker-registry": "docker-registry",
    "haproxy": "haproxy",
    "ignition-validate": "ignition",
    "prometheus": "prometheus",
    "promtool": "prometheus",
}
CLUSTER_TOOLS = ("helm", "kubectl")


class Unavailable(Exception):
    pass


def program(name):
    """Return the path of a program. If it cannot be had, skip the test, or fail under REQUIRE_PROGRAMS=1."""
    path, reason = _locate(name)
    if path is not None:
        return path
    if os.environ.get("REQUIRE_PROGRAMS") == "1":
        pytest.fail(f"{name} is required, but {reason}", pytrace=False)
    pytest.skip(f"needs {name}, but {reason}")


@cache
def _locate(name):
    folders = [find_binaries()] if name in CLUSTER_TOOLS else []
    folders += [*os.get_exec_path(), "/usr/sbin"]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return Path(found), None
    if name not in DEBIAN_PACKAGES:
        return None, "it is not on the PATH"
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        return None, "it is not on the PATH and there is no apt-get to fetch it with"
    package = DEBIAN_PACKAGES[name]
    root = cache_dir() / "debian" / package
    try:
        install_once(root, lambda: _unpack(package, root))
    except (Unavailable, OSError, subprocess.TimeoutExpired) as error:
        return None, f"fetching the package {package} failed: {error}"
    return root / "launchers" / name, None


def _unpack(package, root):
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        Path(scratch, "lists", "partial").mkdir(parents=True)
        apt = ["apt-get", "-q", "-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]
        apt += ["-o", "Debug::NoLocking=true", "-o", "Acquire::Languages=none"]
        _run(scratch, *apt, "update")
        plan = _run(scratch, *apt, "install", "--simulate", "--no-install-recommends", package)
        absent = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
        # Of its dependencies only shared libraries matter: no service is set up and no web page served.
        libraries = [name for name in absent if name.startswith("lib") and not name.startswith("libjs")]
        _run(scratch, *apt, "download", package, *libraries)
        for archive in Path(scratch).glob("*.deb"):
            _run(scratch, "dpkg", "-x", archive, root)
    for name, owner in DEBIAN_PACKAGES.items():
        if owner == package:
            _write_launcher(root, name)


def _write_launcher(root, name):
    target = next(root.glob(f"usr/*bin/{name}"), None)
    if target is None:
        raise Unavailable(f"it does not hold {name}")
    libraries = os.pathsep.join(sorted({str(path.parent) for path in root.rglob("lib*.so*")}))
    launcher = root / "launchers" / name
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(
        f'#!/bin/sh\nLD_LIBRARY_PATH={shlex.quote(libraries)} exec {shlex.quote(str(target))} "$@"\n'
    )
    launcher.chmod(0o755)


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=240, check=False)
    if done.returncode:
        raise Unavailable(done.stderr.strip()[-400:])
    return done.stdout
