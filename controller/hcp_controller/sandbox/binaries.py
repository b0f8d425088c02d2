"""Finds etcd and the Kubernetes programs: in a folder the user names, else in the user's cache."""

import asyncio
import fcntl
import hashlib
import os
import platform
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hcp_controller.sandbox.errors import SandboxError

CHANNEL = "conda-forge"
PACKAGES = (
    "etcd==3.4.16",
    "kubernetes-client==1.34.3",
    "kubernetes-helm==4.2.0",
    "kubernetes-server==1.34.3",
)
REQUIRED = ("etcd", "kube-apiserver", "kube-controller-manager")
_OWN_BINARIES = f"put {', '.join(REQUIRED)} in one folder and name it with --binaries-dir or HCP_BINARIES_DIR"


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hcp-controller"


def find_binaries(folder: Path | None = None, on_install: Callable[[], None] = lambda: None) -> Path:
    """Return a folder that holds the programs. `on_install` is called before a download starts."""
    if folder is None and (named := os.environ.get("HCP_BINARIES_DIR")):
        folder = Path(named)
    if folder is not None:
        folder = folder.expanduser().resolve()
        if missing := _missing(folder):
            raise SandboxError(f"{folder} has no executable named {', '.join(missing)}")
        return folder
    pins = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:8]
    prefix = cache_dir() / f"cluster-{platform.machine()}-{pins}"
    try:
        install_once(prefix, lambda: _install(prefix, on_install))
    except OSError as error:
        raise SandboxError(f"cannot write to {prefix.parent} ({error}); {_OWN_BINARIES}") from error
    if missing := _missing(prefix / "bin"):
        raise SandboxError(f"{prefix} has lost {', '.join(missing)}; delete that folder to install it again")
    return prefix / "bin"


def install_once(folder: Path, fill: Callable[[], None]) -> None:
    """Have `fill` populate `folder`, unless that has been done to the end before.

    The lock dies with its holder and the marker comes last, so a second process waits for the first,
    and what an interrupted one left is thrown away.
    """
    marker = folder / ".complete"
    if marker.exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if marker.exists():
            return
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        fill()
        marker.touch()


def _missing(folder: Path) -> list[str]:
    return [name for name in REQUIRED if shutil.which(name, path=folder) is None]


def _install(prefix: Path, on_install: Callable[[], None]) -> None:
    try:
        import rattler
    except ImportError as error:
        raise SandboxError(
            "the embedded cluster is installed by py-rattler, which comes with the extra "
            f"hcp-controller[demo]. Install that, or {_OWN_BINARIES}"
        ) from error

    async def fetch() -> None:
        records = await rattler.solve(
            [CHANNEL],
            PACKAGES,
            gateway=rattler.Gateway(cache_dir=cache_dir() / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache_dir() / "packages", show_progress=False)

    on_install()
    try:
        with ThreadPoolExecutor(1) as thread:  # this one may already run an event loop
            thread.submit(asyncio.run, fetch()).result()
    except Exception as error:  # rattler's exceptions share no base class
        raise SandboxError(
            f"could not install etcd and Kubernetes from {CHANNEL}: {str(error).strip()}\n"
            f"Only linux-64 is known to have all the packages. Elsewhere, or offline, {_OWN_BINARIES}"
        ) from error
