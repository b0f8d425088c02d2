"""A token that comes back brings its cached payload along, whatever the bundles hold by then."""

import pytest
import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden
from hcp_controller.kube.kinds import ADMISSION_POLICY, ADMISSION_POLICY_BINDING
from hcp_controller.kube.objects import name_of
from hcp_controller.sandbox.objects import machine_config
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow


async def one_pool(site, mode):
    await site.trust("proxy", "old")
    await site.api.apply(machine_config(site.namespace, "motd", "a"))
    await site.cluster("one", "Agent", "workers", config=["motd"], proxy_ca="proxy")
    await site.run(mode)
    return site.pools["workers"]


async def test_a_ca_stays_pending_when_a_config_is_edited_back(api, site):
    pool = await one_pool(site, "assist")
    first = await pool.revision()
    await api.apply(machine_config(site.namespace, "motd", "b"))
    await site.settle()
    await site.annotate("workers", hold="true")
    await site.trust("proxy", "old", "new")
    await site.copy()
    await site.waits("workers", "Held")

    await api.apply(machine_config(site.namespace, "motd", "a"))
    await site.settle()
    assert await pool.revision() == first
    await site.lacks("workers", "new", "proxy")
    await site.waits("workers", "Held")

    await site.annotate("workers", hold=None)
    await site.arrives("new")
    assert await site.may_go("proxy")


async def test_a_ca_arrives_when_the_marker_is_removed_and_listed_again(site):
    pool = await one_pool(site, "assist")
    await site.trust("proxy", "old", "new")
    await site.arrives("new")
    with_marker = (await pool.get())["spec"]["config"]

    await pool.edit(config=[{"name": "motd"}])
    await site.settle()
    await site.lacks("workers", "new", "proxy")
    await site.trust("proxy", "old", "new", "newer")
    await site.copy()
    await site.waits("workers", "MarkerRemoved")

    await site.controller.stop()  # so that stock sees the marker as it was
    await pool.edit(config=with_marker)
    await site.settle()
    await site.lacks("workers", "newer", "proxy")
    await site.controller.start()
    await site.arrives("newer")
    assert site.has_exactly("workers", "old", "new", "newer")


async def test_a_ca_arrives_when_the_cluster_names_its_first_bundle_again(api, site):
    pool = await one_pool(site, "assist")
    first = await pool.revision()

    async def name_bundle(name):
        spec = {"configuration": {"proxy": {"trustedCA": {"name": name}}}}
        await api.patch(HOSTED_CLUSTER, site.namespace, "one", {"spec": spec})
        await site.settle()

    await site.trust("elsewhere", "old", "other")
    await name_bundle("elsewhere")
    await site.arrives("other")
    await site.annotate("workers", hold="true")
    await site.trust("proxy", "old", "new")
    await name_bundle("proxy")
    assert await pool.revision() == first
    await site.lacks("workers", "new", "proxy")

    await site.annotate("workers", hold=None)
    await site.arrives("new")
    assert site.has_exactly("workers", "old", "new")


@pytest.fixture
async def stocks_client(api, cluster):
    """The user whom the admission policy keeps off the pools that are handed over."""
    manifests = yaml.safe_load_all((ROOT / "manifests" / "admission-policy.yaml").read_text())
    policy = list(zip((ADMISSION_POLICY, ADMISSION_POLICY_BINDING), manifests, strict=True))
    for kind, manifest in policy:
        await api.create(kind, manifest)
    async with Client.connect(cluster.kubeconfig_for("system:serviceaccount:hypershift:operator")) as client:
        yield client
    for kind, manifest in policy:
        await api.delete(kind, "", name_of(manifest))


async def test_a_ca_that_a_hand_back_takes_from_the_nodes_arrives_again(api, site, stocks_client):
    site.stock.operator.client = stocks_client
    pool = await one_pool(site, "assist")
    stocks_own = await pool.revision()
    await site.start_controller("manage")

    async def hand(label, finalizer):
        async def taken():
            return (await pool.get())["metadata"]["finalizers"] == [finalizer]

        labels = {"hcp-controller/managed": label}
        await api.patch(NODE_POOL, site.namespace, "workers", {"metadata": {"labels": labels}})
        await api.eventually(taken)

    async def stock_is_refused():
        try:
            await stocks_client.patch(NODE_POOL, site.namespace, "workers", {})
        except Forbidden:
            return True
        return False

    await hand("true", "hcp-controller/finalizer")
    await api.eventually(stock_is_refused)
    await site.trust("proxy", "old", "new")
    await site.arrives("new")

    await site.annotate("workers", hold="true")
    await hand(None, "hypershift.openshift.io/finalizer")
    await site.settle()
    assert await pool.revision() == stocks_own
    await site.lacks("workers", "new", "proxy")

    await site.annotate("workers", hold=None)
    await site.arrives("new")


async def test_manage_gives_nodes_the_earlier_ca_though_the_server_rebuilt_its_token(site):
    await site.trust("proxy", "first")
    guest = await site.cluster("one", "Agent", "replace", proxy_ca="proxy")
    await site.pool(guest, "inplace", upgrade_type="InPlace")
    await site.run("manage")
    await site.trust("proxy", "second")
    await site.arrives("second")
    await site.stock.ignition.restart(site.namespace)

    await site.trust("proxy", "first")
    await site.settle()
    await site.arrives("first")
    assert [site.has_exactly(name, "first") for name in site.pools] == [True, True]
