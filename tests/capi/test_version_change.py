"""HyperShift is upgraded under a running controller, and then its conversion webhook goes down."""

import pytest

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import ApiError
from hcp_controller.kube.objects import annotations_of
from hcp_controller.nodepool.stored.names import NAMED_TEMPLATE, STATE
from hcp_controller.sandbox.cluster import embedded_cluster
from hcp_controller.sandbox.objects import annotated, bundle
from tests.capi.upgrade import conversion_webhook, migrate, serve
from tests.nodepool.fleet import Fleet, Pool
from tests.support.audit import AuditReader
from tests.support.crds import crds_with
from tests.support.stock import ThriftyStock
from tests.trust.certificates import pem

OLD, NEW = "/cluster.x-k8s.io/v1beta1/", "/cluster.x-k8s.io/v1beta2/"


@pytest.fixture
def cluster(binaries):
    with embedded_cluster(binaries, crds=crds_with("v1beta1"), audit=True, workloads=False) as cluster:
        yield cluster


async def test_it_rolls_nothing_and_the_webhook_is_never_needed_again(
    api, cluster, controller, proxy, commands
):
    fleet = Fleet(
        api, await api.namespace(), lambda: controller(kubeconfig=proxy.kubeconfig, user=proxy.user)
    )
    stock = ThriftyStock(api, operator=False)
    await api.apply(bundle(fleet.namespace, "ca", pem("a")))
    guest = await fleet.cluster("one", "Agent", trust_bundle="ca")
    await fleet.pool(
        guest, "replace", spec={"nodeDrainTimeout": "1500ms", "management": {"autoRepair": True}}
    )
    await fleet.pool(guest, "inplace", upgrade_type="InPlace")
    await api.apply(annotated(guest.node_pool("named"), {NAMED_TEMPLATE: "example.com/v1alpha7/Odd/mine"}))
    fleet.pools["named"] = Pool(api, guest, "named")
    await stock.copier.step(fleet.namespace)
    running = await fleet.start()

    async def finish():
        await stock.settle(fleet.namespace)
        for pool in fleet.pools.values():
            await pool.condition("UpdatingConfig", False)
        await running.idle()

    async def states():
        return [
            (annotations_of(pool)[STATE], pool["status"])
            for pool in await api.list(NODE_POOL, fleet.namespace)
        ]

    def has_changed_over():
        for watch in proxy.watches(f"{OLD}machine"):
            watch.reset()  # sooner than the API server would end it
        return len({watch.path for watch in proxy.watches(f"{NEW}machine")}) == 4

    await finish()
    before = await states()
    running.mark()
    async with conversion_webhook(cluster) as conversion:
        await serve(api, "v1beta2", "v1beta1", conversion=conversion)
        await api.eventually(has_changed_over)
        await migrate(api)
    await running.idle()
    assert await states() == before
    assert running.writes(events=False) == []
    async with Client.connect(cluster.kubeconfig) as plain:
        with pytest.raises(ApiError, match="conversion webhook"):
            await plain.get(MACHINE_DEPLOYMENT, guest.control_plane_namespace, "replace")

    await running.restart()
    await running.idle()
    assert running.writes(events=False) == []
    running.mark()
    reader = AuditReader(cluster.audit_log, "command-reader")
    await api.apply(bundle(fleet.namespace, "ca", pem("b")))
    await stock.copier.step(fleet.namespace)
    await fleet.expect_rolled(*fleet.pools)
    await finish()
    status, out, _ = await commands.run("status")
    assert (status, "3/3" in out) == (0, True), out
    assert [each for each in (*running.requests(), *reader.requests()) if OLD in each.uri] == []
