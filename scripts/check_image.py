"""Builds the real Dockerfile with buildah, and runs the image against the embedded cluster.

No image is pulled: the base is put together from this machine's Python. The entry point runs as OpenShift
would run it, under a UID that the image does not know and on a read-only root. Needs Linux and root.
"""

import ast
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import aiohttp
import anyio

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT
from hcp_controller.kube.client import Client
from hcp_controller.kube.objects import dig
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.binaries import find_binaries
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.cluster import Cluster, embedded_cluster
from hcp_controller.sandbox.objects import ClusterBuilder, bundle
from hcp_controller.sandbox.processes import LOOPBACK, free_port
from hcp_controller.sandbox.releases import write_releases
from hcp_controller.sandbox.waiting import wait_until

ROOT = Path(__file__).resolve().parents[1]
BASE, IMAGE = "localhost/base", "localhost/hcp-controller"
USER = "1000770000:0"  # shaped like one that OpenShift assigns
PYTHON = Path(sys.executable).resolve()
# Stands in for a container runtime, as `buildah run` cannot make the root read-only.
ENTER = f"""set -e; root=$1; shift
mount --bind "$root" "$root"; mount -t proc proc "$root/proc"; mount -o remount,bind,ro "$root"
exec chroot --userspec={USER} "$root" env -i "$@"
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def buildah(folder: Path, *arguments: str | Path) -> str:
    storage = f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs"
    return output("buildah", *storage, *arguments)


def inside(root: Path, path: str | Path) -> Path:
    target = root / Path(path).relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def libraries(programs: Iterable[str | Path]) -> set[str]:
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    return set(re.findall(r"(/\S+) \(0x", listing))


def copy_python(root: Path) -> None:
    """To /usr/local, as in the default base: its own prefix may be a home that other users cannot enter."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    unwanted = shutil.ignore_patterns(
        "site-packages", "test", "__pycache__", "config-*", "idlelib", "tkinter"
    )
    shutil.copytree(stdlib, inside(root, f"/usr/local/lib/{stdlib.name}"), ignore=unwanted)
    shutil.copy(PYTHON, inside(root, "/usr/local/bin/python3"))
    tools = [shutil.which(name) or name for name in ("sh", "chmod", "env")]
    for tool in tools:
        shutil.copy(tool, inside(root, f"/bin/{Path(tool).name}"))
    needed = libraries([PYTHON, *tools, *stdlib.glob("lib-dynload/*.so")])
    libc = Path(next(library for library in needed if "/libc.so" in library))
    # Wheels may count on these without bringing them.
    for name in ("libgcc_s.so.1", "libstdc++.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"):
        needed |= {str(path) for path in libc.parent.glob(name)}
    for library in needed:
        own = Path(library).is_relative_to(sys.base_prefix)
        shutil.copy(library, inside(root, libc.with_name(Path(library).name) if own else library))


def configure_pip(root: Path) -> list[str]:
    """Give the base this machine's pip settings and CAs. Returns the mounts for the folders they name."""
    lines = (
        line.partition("=") for line in output(sys.executable, "-m", "pip", "config", "list").splitlines()
    )
    found = {key: ast.literal_eval(value) for key, _, value in lines}
    settings = {
        key.removeprefix(section): value
        for section in ("global.", "install.", ":env:.")
        for key, value in found.items()
        if key.startswith(section)
    }
    entries = "".join(f"{key} = {' '.join(value.split())}\n" for key, value in settings.items())
    inside(root, "/etc/pip.conf").write_text(f"[global]\n{entries}")
    words = [word.removeprefix("file://") for value in settings.values() for word in value.split()]
    paths = {Path(word) for word in [*words, ssl.get_default_verify_paths().cafile or ""] if word[:1] == "/"}
    for path in filter(Path.is_file, paths):
        shutil.copy(path, inside(root, path))
    # An index on disk links to files beside itself.
    folders = {path.parent if path.name == "simple" else path for path in filter(Path.is_dir, paths)}
    return [f"--volume={path}:{path}:ro" for path in sorted(folders)]


def build(folder: Path) -> tuple[Path, dict[str, Any]]:
    """Return the root file system of a container of the image, and the image's settings."""
    base = buildah(folder, "from", "scratch")
    root = Path(buildah(folder, "mount", base))
    copy_python(root)
    mounts = configure_pip(root)
    (root / "tmp").mkdir(exist_ok=True)
    buildah(folder, "config", "--env=PATH=/usr/local/bin:/bin", base)
    buildah(folder, "commit", "--quiet", "--rm", base, BASE)
    flags = "--isolation=chroot", "--pull-never", f"--build-arg=BASE_IMAGE={BASE}", f"--tag={IMAGE}"
    buildah(folder, "bud", *flags, *mounts, ROOT)
    settings = json.loads(buildah(folder, "inspect", "--type=image", IMAGE))["OCIv1"]["config"]
    return Path(buildah(folder, "mount", buildah(folder, "from", "--pull-never", IMAGE))), settings


def provide(root: Path, cluster: Cluster) -> list[str]:
    """Put in what a Pod would get from volumes, and return the flags that name it."""
    kubeconfig = cluster.kubeconfig_for("image")
    config = json.loads(kubeconfig.read_text())
    for file in (kubeconfig, cluster.ca_file, *config["users"][0]["user"].values()):
        Path(shutil.copy(file, inside(root, file))).chmod(0o440)
    write_releases(inside(root, "/releases/index").parent)
    (root / "proc").mkdir(exist_ok=True)
    return [f"--kubeconfig={kubeconfig}", "--release-dir=/releases"]


async def roll_a_pool(cluster: Cluster, process: subprocess.Popen[bytes], address: str) -> None:
    guest = ClusterBuilder("clusters", "one")
    seen: set[str] = set()

    async def new_user_data() -> bool:
        expect(process.poll() is None, "the controller is running")
        machines = await client.get(MACHINE_DEPLOYMENT, guest.control_plane_namespace, "workers")
        name = dig(machines, "spec", "template", "spec", "bootstrap", "dataSecretName")
        is_new = name is not None and name not in seen
        seen.add(name)
        return is_new

    async with Client.connect(cluster.kubeconfig) as client:
        first, second = (bundle(guest.namespace, "ca", new_ca().pem) for _ in range(2))
        for obj in (*guest.complete(trust_bundle="ca"), first, guest.node_pool("workers")):
            await apply(client, obj)
        await wait_until("the pool's MachineDeployment", new_user_data)
        await apply(client, second)
        await wait_until("a rollout for the new CA", new_user_data)
    for path in ("/healthz", "/readyz", "/metrics"):
        async with aiohttp.request("GET", f"http://{address}{path}") as response:
            expect(response.status == 200, f"{path} answers")


def run(root: Path, settings: dict[str, Any]) -> None:
    enter = ["unshare", "--mount", "sh", "-c", ENTER, "sh", str(root), *settings["Env"]]
    facts = (
        "import importlib.util as u, os; print(os.getuid(), bool(os.statvfs('/').f_flag & os.ST_RDONLY),"
        "[name for name in ('pip', 'rattler', 'pytest') if u.find_spec(name)])"
    )
    expect(bool(re.fullmatch(r"[1-9]\d*(:\d+)?", settings["User"])), "the user is numeric and not root")
    expect(
        output(*enter, "python3", "-c", facts) == f"{USER.partition(':')[0]} True []",
        "it runs under the given UID, on a read-only root, without pip or extras",
    )
    with embedded_cluster(find_binaries()) as cluster:
        address = f"{LOOPBACK}:{free_port()}"
        command = [*enter, *settings["Entrypoint"], *settings["Cmd"], f"--metrics-bind-address={address}"]
        process = cluster.workspace.spawn("image", command + provide(root, cluster), dict(os.environ))
        try:
            anyio.run(roll_a_pool, cluster, process, address)
            process.terminate()
            expect(process.wait(30) == 0, "SIGTERM ends it with status 0")
        finally:
            print(cluster.workspace.log_tail("image"))


def expect(holds: bool, promise: str) -> None:
    if not holds:
        sys.exit(f"check failed: {promise}")


def main() -> None:
    if os.geteuid() != 0 or not shutil.which("buildah"):
        sys.exit("this check needs buildah, and must run as root")
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="hcp-image-") as folder:
        print("Building the image", flush=True)
        root, settings = build(Path(folder))
        print("Running it", flush=True)
        run(root, settings)
    print(f"The image rolled a pool for a new CA, as user {USER} on a read-only root.")


if __name__ == "__main__":
    main()
