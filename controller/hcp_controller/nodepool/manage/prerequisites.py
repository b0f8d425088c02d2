"""What must hold before any new node can come up, whatever it is to run."""

import re

from hcp_controller.api.nodepool import NodePool
from hcp_controller.kube.duration import parse_duration
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import Unusable

_PERCENTAGE = re.compile(r"[0-9]{1,4}%")


def missing_prerequisite(snapshot: Snapshot) -> Unusable | None:
    return ignition_problem(snapshot) or arch_problem(snapshot) or management_problem(snapshot.pool)


def ignition_problem(snapshot: Snapshot) -> Unusable | None:
    if not snapshot.cluster.status.ignition_endpoint:
        return Unusable("the HostedCluster has no status.ignitionEndpoint yet", "IgnitionEndpointMissing")
    if not snapshot.ignition_ca:
        place = f"{snapshot.pool.control_plane_namespace}/ignition-server-ca-cert"
        return Unusable(f"Secret {place} is missing or has no tls.crt", "IgnitionCACertMissing")
    if not snapshot.cluster.spec.infra_id:
        return Unusable("the HostedCluster has no spec.infraID yet", "IgnitionEndpointMissing")
    return None


def arch_problem(snapshot: Snapshot) -> Unusable | None:
    payload, arch = snapshot.cluster.status.payload_arch, snapshot.pool.spec.arch
    if payload in ("", "Multi") or payload.lower() == arch:
        return None
    return Unusable(
        f"the HostedCluster's release is for {payload} alone, and the pool is {arch}", "InvalidArchPlatform"
    )


def management_problem(pool: NodePool) -> Unusable | None:
    spec, management = pool.spec, pool.spec.management
    rolling = management.replace.rolling_update
    if pool.in_place:
        amounts = [management.in_place.max_unavailable]
    elif management.replace.strategy == "RollingUpdate" and rolling is None:
        return Unusable("the RollingUpdate strategy needs spec.management.replace.rollingUpdate")
    else:
        amounts = [rolling.max_surge or 0, rolling.max_unavailable or 0] if rolling else []
    if any(
        amount < 0 if isinstance(amount, int) else not _PERCENTAGE.fullmatch(amount) for amount in amounts
    ):
        return Unusable(
            "maxSurge and maxUnavailable in spec.management must be a count or a percentage such as 25%"
        )
    try:
        for timeout in filter(None, (spec.node_drain_timeout, spec.node_volume_detach_timeout)):
            parse_duration(timeout)
    except ValueError as error:
        return Unusable(f"spec.nodeDrainTimeout or spec.nodeVolumeDetachTimeout: {error}")
    return None
