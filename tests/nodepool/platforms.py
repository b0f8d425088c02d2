"""Pools on the clouds, for tests of what is decided about their templates. No API server is involved."""

from types import SimpleNamespace

from hcp_controller.api.capi.objects import Workload
from hcp_controller.api.nodepool import NodePool
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.platforms.wanted import wanted_template
from hcp_controller.sandbox.objects import ClusterBuilder, annotated, merged

SUBNET = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v/subnets/workers"
POOLS = {
    "AWS": {"ami": "ami-1", "instanceType": "m6i.large", "subnet": {"id": "subnet-1"}},
    "Azure": {"vmSize": "Standard_D4s_v5", "image": {"type": "ImageID", "imageID": "/i"}, "subnetID": SUBNET},
}


def snapshot_of(
    platform, settings=None, *, annotations=None, in_use=None, cluster_tags=(), group="sg-1", **spec
):
    """As much of a snapshot as templates read. `in_use` is the spec of the template that the pool has."""
    guest, field = ClusterBuilder("clusters", "one", platform), platform.lower()
    own = {field: merged(POOLS.get(platform, {}), settings)} if platform in POOLS or settings else {}
    raw = annotated(guest.node_pool("workers", spec={"platform": own, **spec}), annotations or {})
    aws = {"aws": {"region": "eu-west-1", "resourceTags": list(cluster_tags)}} if platform == "AWS" else {}
    cluster = guest.hosted_cluster(spec={"platform": aws})
    cluster["status"]["platform"] = {"aws": {"defaultWorkerSecurityGroupID": group}}
    reference = {"apiVersion": "example.com/v1", "kind": "OldTemplate", "name": "old"}
    owned = SimpleNamespace(workload=None, templates={})
    if in_use is not None:
        owned.workload = Workload({"spec": {"template": {"spec": {"infrastructureRef": reference}}}})
        owned.templates = {"old": {"spec": {"template": {"spec": in_use}}}}
    return SimpleNamespace(
        raw=raw, pool=NodePool.model_validate(raw), cluster=parse_cluster(cluster), owned=owned, state=None
    )


def template_for(platform, settings=None, *, release=None, **options):
    return wanted_template(snapshot_of(platform, settings, **options), release)
