"""Brings a fleet to where stock would have left it, with the stand-in's builders but without its passes."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime

import anyio

from benchmarks import etcd, fleet
from benchmarks.bench import Bench
from benchmarks.machines import rolled_out
from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.api.names import control_plane_namespace
from hcp_controller.api.stock import CONTROL_PLANE_LEASES
from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import DEPLOYMENT
from hcp_controller.kube.objects import Obj, format_time, key_of, name_of, secret_data
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.objects import merged
from hcp_controller.sandbox.stock import live_lease, names
from hcp_controller.sandbox.stock.hashes import release_version
from hcp_controller.sandbox.stock.part import random_value
from hcp_controller.sandbox.stock.planes import ControlPlanes
from hcp_controller.sandbox.stock.revision import Revision, read_revision
from hcp_controller.sandbox.stock.templates import machine_template
from hcp_controller.sandbox.stock.workloads import wanted_workload

# What the ignition server puts on a token that a node has booted from.
SERVED = {
    "metadata": {"annotations": {names.REACHED: "True"}},
    "data": secret_data({"reason": "AsExpected", "message": "Payload generated successfully"}),
}
_OPERATOR = "hypershift-operator"
_YEARS = 10**8  # seconds; nobody renews the Leases of a saved fleet
_TRUE = (
    "AllMachinesReady",
    "AllNodesHealthy",
    "ReachedIgnitionEndpoint",
    "Ready",
    "ReconciliationActive",
    "SupportedVersionSkew",
    "UpdateManagementEnabled",
    "ValidArchPlatform",
    "ValidGeneratedPayload",
    "ValidMachineConfig",
    "ValidPlatformConfig",
    "ValidReleaseImage",
    "ValidTuningConfig",
)
_FALSE = (
    "AutorepairEnabled",
    "AutoscalingEnabled",
    "UpdatingConfig",
    "UpdatingPlatformMachineTemplate",
    "UpdatingVersion",
)


async def settle_as_stock(bench: Bench) -> None:
    """Healthy control planes, and pools whose Machines all run."""
    client, pools = bench.client, defaultdict(list)
    clusters = await client.list(HOSTED_CLUSTER)
    await fleet.create(client, [[objects.namespace("hypershift"), live_lease("hypershift", _YEARS)]])
    await fleet.each(clusters, lambda cluster: _settle_plane(client, cluster))
    await anyio.sleep(2)  # times are in whole seconds, and a token must be younger than the copies
    for pool in await client.list(NODE_POOL):
        pools[pool["spec"]["clusterName"]].append(pool)
    await fleet.each(clusters, lambda cluster: _settle_pools(bench, cluster, pools[name_of(cluster)]), 4)


async def _settle_plane(client: Client, cluster: Obj) -> None:
    namespace, planes = control_plane_namespace(*key_of(cluster)), ControlPlanes(client)
    lease = merged(live_lease(namespace, _YEARS), {"metadata": {"name": CONTROL_PLANE_LEASES.name}})
    await fleet.create(client, [[lease]])
    await planes.visit(cluster)
    counts = ("observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
    await client.patch(DEPLOYMENT, namespace, "router", {"status": dict.fromkeys(counts, 1)}, "status")
    await planes.visit(cluster)


async def _settle_pools(bench: Bench, cluster: Obj, pools: list[Obj]) -> None:
    shared = await read_revision(bench.client, pools[0], cluster)  # its pools have the same configs
    assert shared is not None
    custom = []
    for pool in pools:
        revision, value = replace(shared, pool=pool), random_value()
        token = merged(revision.new_token(value, datetime.now(UTC)), revision.token_upkeep())
        await fleet.create(bench.client, [[merged(token, SERVED), revision.user_data(value)]])
        template = machine_template(pool, cluster)
        deployment = etcd.created(wanted_workload(revision, template, None), _OPERATOR)
        custom += [etcd.created(template, _OPERATOR), *rolled_out(deployment), _at_rest(revision, template)]
    await etcd.store(bench.cluster.etcd_url, custom)


def _at_rest(revision: Revision, template: Obj) -> Obj:
    metadata = {
        "finalizers": [names.FINALIZER],
        "ownerReferences": [HOSTED_CLUSTER.reference(revision.cluster)],
        "annotations": {
            names.CURRENT_HASH: revision.hashes.full,
            names.CURRENT_SHORT_HASH: revision.hashes.short,
            names.CURRENT_TEMPLATE: name_of(template),
            names.CANONICAL_IMAGES: "true",
        },
    }
    common = {
        "reason": "AsExpected",
        "observedGeneration": 1,
        "lastTransitionTime": format_time(datetime.now(UTC)),
    }
    status = {
        "replicas": revision.pool["spec"]["replicas"],
        "version": release_version(revision.pool),
        "conditions": [{"type": type_, "status": str(type_ in _TRUE), **common} for type_ in _TRUE + _FALSE],
    }
    claimed = etcd.patched(revision.pool, {"metadata": metadata}, _OPERATOR)
    return etcd.patched(claimed, {"status": status}, _OPERATOR)
