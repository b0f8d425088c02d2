"""Handing single pools to `manage`, with a second user of the API server in stock's place."""

import pytest
import yaml

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.errors import ApiError
from hcp_controller.kube.kinds import ADMISSION_POLICY, ADMISSION_POLICY_BINDING, SECRET
from hcp_controller.kube.objects import key_of, labels_of, name_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.conversion import ConvertingClient
from hcp_controller.sandbox.stock import NodePoolOperator, fingerprints, live_lease
from tests.nodepool.fleet import becomes
from tests.sandbox.stock_pools import StockPool
from tests.support.paths import ROOT
from tests.support.stock import ThriftyStock
from tests.trust.certificates import pem

MANAGED = "hcp-controller/managed"
OURS, STOCKS = "hcp-controller/finalizer", "hypershift.openshift.io/finalizer"
KINDS = (ADMISSION_POLICY, ADMISSION_POLICY_BINDING)
MANIFESTS = list(yaml.safe_load_all((ROOT / "manifests" / "admission-policy.yaml").read_text()))


@pytest.fixture
async def stock(api, cluster):
    async with ConvertingClient.connect(
        cluster.kubeconfig_for("system:serviceaccount:hypershift:operator")
    ) as client:
        yield client
    for kind, manifest in zip(KINDS, MANIFESTS, strict=True):
        await api.delete(kind, "", name_of(manifest))


async def is_refused(request):
    try:
        await request
    except ApiError as error:
        return error.status == 403 and "hcp-controller manages this object" in str(error)
    return False


async def label(pool, value):
    await pool.api.patch(
        NODE_POOL, pool.guest.namespace, pool.name, {"metadata": {"labels": {MANAGED: value}}}
    )


async def belongs(pool, finalizer, labels):
    async def probe():
        secrets = [*(await pool.secrets("token")).values(), *(await pool.secrets("user-data")).values()]
        return (await pool.get())["metadata"]["finalizers"], [
            labels_of(each).get(MANAGED) for each in secrets
        ]

    await becomes(pool.api, probe, ([finalizer], labels))


async def test_a_labelled_pool_is_ours_only_while_the_policy_keeps_stock_off(api, controller, stock):
    stand_in = ThriftyStock(api)
    stand_in.operator = NodePoolOperator(stock)
    pool = await StockPool.run_by(stand_in, proxy=True)
    aws = await StockPool.run_by(stand_in, platform="AWS")
    paused = await StockPool.run_by(stand_in)
    pools = [pool, aws, paused]
    await api.apply(objects.machine_config(aws.namespace, "motd", "another"))
    await stand_in.settle(aws.namespace)  # on AWS the old user data outlives a rollout
    await paused.edit(pausedUntil="true")
    await api.apply(live_lease(pool.guest.namespace))
    for each in pools:
        await label(each, "true")
    running = await controller()
    await api.eventually(lambda: pool.events("AdmissionPolicyMissing"))
    await running.idle()
    assert running.writes(events=False) == []

    templates = [(await each.deployment())["spec"]["template"] for each in pools]
    for kind, manifest in zip(KINDS, MANIFESTS, strict=True):
        await api.create(kind, manifest)
    for each, secrets in ((pool, 2), (aws, 4), (paused, 2)):
        await belongs(each, OURS, ["true"] * secrets)
    await running.idle()
    assert [(await each.deployment())["spec"]["template"] for each in pools] == templates

    key, token = key_of(await pool.get()), key_of((await pool.secrets("token"))[pool.hash])
    touch = {"metadata": {"annotations": {"touched": "yes"}}}
    await api.eventually(lambda: is_refused(stock.patch(NODE_POOL, *key, touch)))  # a policy takes a moment
    assert await is_refused(stock.patch(NODE_POOL, *key, {"metadata": {"finalizers": [OURS, STOCKS]}}))
    assert await is_refused(stock.patch(NODE_POOL, *key, {"status": {"replicas": 9}}, "status"))
    assert await is_refused(stock.patch(SECRET, *token, touch))
    assert await is_refused(stock.delete(SECRET, *token))

    await api.apply(objects.bundle(key.namespace, "user-ca", pem("b")))
    await stand_in.copier.step(pool.namespace)
    await api.eventually(lambda: pool.events("RolloutStarted"))
    await belongs(pool, OURS, ["true"] * 4)  # the old Machines still name their user data
    assert await pool.revision() != pool.hash
    await running.idle()
    revision = await pool.revision()
    stand_in.operator.restart()
    await stand_in.settle(pool.namespace)
    assert (stand_in.operator.refused, await pool.revision()) == ({key}, revision)
    assert [(node.hash, node.certificates) for node in pool.nodes] == [
        (revision, fingerprints(pem("b") + pem("proxy")))
    ] * 2
    await belongs(pool, OURS, ["true"] * 3)

    await label(pool, None)
    await belongs(pool, STOCKS, [None] * 3)
    await stock.patch(NODE_POOL, *key, {"status": {"replicas": 9}}, "status")
    await stock.patch(SECRET, *token, touch)

    await api.delete(NODE_POOL, aws.guest.namespace, aws.name)
    await becomes(api, aws.deployment, None)
    await stand_in.machines.step(aws.namespace)
    await becomes(api, aws.get, None)
    assert (await aws.deployment(), await aws.secrets("token"), await aws.secrets("user-data")) == (
        None,
        {},
        {},
    )
    await running.idle()
    assert (await pool.get())["status"]["replicas"] == 9  # the pool that went back is left alone
