"""Which releases a pool may run."""

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.release.model import minor_of

_SKIP_VALIDATION = HYPERSHIFT + "skip-release-image-validation"
_OLDEST_MINOR = 14
_WIDEST_SKEW = 3
_FIRST_MINOR_WITH_BUNDLE_GUARD = 18
_FIRST_MINOR_WITH_RHEL_10 = 23  # 5.0

RHEL_10 = "rhel-10"
RUNC_ON_RHEL_10 = Unusable(
    f"spec.osImageStream is {RHEL_10}, which has no runc, and a ContainerRuntimeConfig asks for runc"
)


def _cluster_version(cluster: HostedCluster) -> str:
    """The newest version that the control plane has completed, else the one it is being installed at."""
    status = cluster.status.version
    return next(
        (entry.version for entry in status.history if entry.state == "Completed"), status.desired.version
    )


def checks_bundle_guard(cluster: HostedCluster) -> bool:
    """Whether its ignition server compares a token's hash of the additional trust bundle with the copy."""
    return (minor_of(_cluster_version(cluster)) or 0) >= _FIRST_MINOR_WITH_BUNDLE_GUARD


def version_problem(version: str, running: str, cluster: HostedCluster) -> str | None:
    """Why a pool that runs one version may not move to another."""
    if _SKIP_VALIDATION in cluster.metadata.annotations:
        return None
    minor, ceiling = minor_of(version) or 0, minor_of(_cluster_version(cluster))
    if minor < _OLDEST_MINOR:
        return f"version {version} is older than 4.{_OLDEST_MINOR}, the oldest supported"
    if ceiling is not None and minor > ceiling:
        return f"version {version} is ahead of the HostedCluster's {_cluster_version(cluster)}"
    if minor < (minor_of(running) or 0):
        return f"version {version} would take the pool back a minor version from {running}"
    return None


def stream_problem(stream: str, version: str) -> str | None:
    """Why a release cannot run the OS stream that a pool asks for."""
    if stream == RHEL_10 and (minor_of(version) or 0) < _FIRST_MINOR_WITH_RHEL_10:
        return (
            f"spec.osImageStream {RHEL_10} needs release 5.0 or later, and the pool has {version or 'none'}"
        )
    return None


def skew_problem(version: str, cluster: HostedCluster) -> str | None:
    control_plane = _cluster_version(cluster)
    minor, ceiling = minor_of(version), minor_of(control_plane)
    if minor is None or ceiling is None or 0 <= ceiling - minor <= _WIDEST_SKEW:
        return None
    return f"version {version} is ahead of {control_plane}, or over {_WIDEST_SKEW} minors behind"
