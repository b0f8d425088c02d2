"""What `--keep` leaves behind: a folder of files to play with, and a script that sets up a shell."""

import os
import shlex
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from hcp_controller.sandbox.cluster import Cluster

_CHECKOUT = Path(__file__).resolve().parents[4]
_LINKED = ("chart", "manifests")  # a wheel has neither


def prepare(cluster: Cluster, releases: Path, files: Mapping[str, str]) -> Path:
    """Return the script, which a shell sources."""
    folder = cluster.folder / "playground"
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    if (_CHECKOUT / "chart" / "Chart.yaml").exists():
        for name in _LINKED:
            (folder / name).symlink_to(_CHECKOUT / name)
    programs = os.pathsep.join((sysconfig.get_path("scripts"), str(cluster.binaries)))
    script = cluster.folder / "env.sh"
    script.write_text(
        f"export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}\n"
        f"export HCP_RELEASE_DIR={shlex.quote(str(releases))}\n"
        f'export PATH={shlex.quote(programs)}:"$PATH"\n'
        f"cd {shlex.quote(str(folder))}\n"
    )
    return script
