"""Takes a deleted pool apart. Its objects are in another namespace, so no owner reference can."""

from collections.abc import Iterator

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.nodepool import NodePool
from hcp_controller.kube.apply import Ensure, Remove, Step
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.kube.objects import Obj
from hcp_controller.nodepool.manage.machines import pause_step
from hcp_controller.nodepool.snapshot import Owned
from hcp_controller.nodepool.sources import TEMPLATES
from hcp_controller.nodepool.stored.names import FINALIZER, OUR_FINALIZER


def deletion_steps(raw: Obj, pool: NodePool, owned: Owned) -> Iterator[Step]:
    finalizers = [each for each in pool.metadata.finalizers if each not in (FINALIZER, OUR_FINALIZER)]
    if len(finalizers) == len(pool.metadata.finalizers):
        return
    if owned.workload:
        # Cluster API does nothing for a paused object, not even take it apart.
        yield from pause_step(owned.workload, paused=False)
        yield Remove(owned.workload.kind, owned.workload.raw)
    yield from (Remove(each.kind, each.raw) for each in owned.machine_sets if each != owned.workload)
    if owned.health_check:
        yield Remove(owned.health_check.kind, owned.health_check.raw)
    yield from (Remove(TEMPLATES[pool.spec.platform.type].kind, each) for each in owned.templates.values())
    yield from (Remove(CONFIG_MAP, each) for each in owned.config_maps.values())
    if owned.machines:  # a provider may need the user data to delete them
        return
    yield from (Remove(SECRET, each) for each in owned.secrets.values())
    yield Ensure(NODE_POOL, NODE_POOL.new(*pool.metadata.key, {"finalizers": finalizers}), raw, locked=True)
