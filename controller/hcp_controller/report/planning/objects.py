"""What manifests would create, and those that seem to be in the wrong place."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.kube.errors import Forbidden
from hcp_controller.kube.kinds import NAMESPACE
from hcp_controller.kube.objects import Obj, dig, key_of
from hcp_controller.nodepool.assessment import cluster_of
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.report.planning.model import NewObject
from hcp_controller.runtime.survey import Survey
from hcp_controller.telemetry.wording import some


def new_object(manifest: Obj) -> NewObject:
    kind, (namespace, name) = manifest["kind"], key_of(manifest)
    nodes = dig(manifest, "spec", "autoScaling", "min") or dig(manifest, "spec", "replicas", default=0)
    is_counted = kind == NODE_POOL.name and isinstance(nodes, int)
    return NewObject(kind=kind, namespace=namespace, name=name, nodes=nodes if is_counted else None)


def cluster_namespaces(survey: Survey) -> set[str]:
    return {key_of(each).namespace for each in survey.all(HOSTED_CLUSTERS)}


async def namespace_warnings(
    survey: Survey, created: Sequence[NewObject], in_use: Collection[str], declared: Collection[str]
) -> list[str]:
    """`in_use` held a HostedCluster before the edit. `declared` are the Namespaces among the manifests."""
    warnings = []
    for namespace in sorted({each.namespace for each in created} - {*in_use, *declared}):
        inside = [each for each in created if each.namespace == namespace]
        if await _is_missing(survey, namespace):
            fault = "does not exist"
        elif not any(each.kind == HOSTED_CLUSTER.name for each in inside):
            fault = "holds no HostedCluster"
        else:
            continue
        guesses = "".join(f"; did you mean {each}?" for each in get_close_matches(namespace, in_use, n=1))
        what = some([f"{each.kind} {each.name}" for each in inside], 1)
        warnings.append(f"{what} would be created in namespace {namespace}, which {fault}{guesses}")
    return warnings


async def _is_missing(survey: Survey, namespace: str) -> bool:
    try:
        return await survey.client.get(NAMESPACE, "", namespace) is None
    except Forbidden:
        return False


def out_of_scope(survey: Survey, manifests: Sequence[Obj]) -> Iterator[str]:
    """Once the manifests are in the survey's stores."""
    for manifest in manifests:
        kind, key = manifest["kind"], key_of(manifest)
        if kind == HOSTED_CLUSTER.name:
            cluster = survey.view.get(HOSTED_CLUSTERS, *key)
        elif kind == NODE_POOL.name:
            cluster = cluster_of(survey.view, survey.view.get(NODE_POOLS, *key) or manifest)
        else:
            continue
        if not survey.scope.includes(cluster):
            yield f"{kind} {key}"
