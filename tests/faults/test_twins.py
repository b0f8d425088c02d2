"""Whatever goes wrong on the way, a cluster ends up exactly as its undisturbed twin does."""

import json
import signal

import anyio
import pytest

from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.standins import LoadBalancer
from hcp_controller.trust.bundle import parse_bundle
from tests.faults.site import Site
from tests.modes.conftest import StockCluster
from tests.support import proxy as faults
from tests.support.proxy import Proxy

pytestmark = pytest.mark.slow

BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
WRITE = "POST|PUT|PATCH|DELETE"
FAULTS = (
    faults.reset_after,
    faults.status(409),
    faults.reset_before,
    faults.status(500),
    faults.stall(0.3),
    faults.status(429, retry_after=0),
)
# Where a control plane's start is cut off: a path in its namespace, and how many such writes get through.
CUTS = (
    ("services", 1),
    ("routes$", 1),
    ("hostedcontrolplanes/.*/status", 0),
    ("routes/.*/status", 0),
    ("configmaps", 0),
    ("deployments", 0),
    ("poddisruptionbudgets", 0),
    ("controlplanecomponents$", 0),
    ("controlplanecomponents/.*/status", 0),
)


class Account:
    """A ServiceAccount whose token is in a file, as the kubelet would keep it."""

    def __init__(self, api, cluster, namespace):
        self._api, self._cluster, self._namespace = api, cluster, namespace
        self.user = f"system:serviceaccount:{namespace}:controller"
        self._file = cluster.folder / f"{namespace}.token"
        self._accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"

    async def create(self):
        await self._api.request("POST", self._accounts, {"metadata": {"name": "controller"}})
        self.rotate()

    def rotate(self):
        self.token = self._cluster.service_account_token(self._namespace, "controller")
        self._file.write_text(self.token)

    async def replace(self):
        """Tokens name their account's UID, so this revokes the old one."""
        await self._api.request("DELETE", f"{self._accounts}/controller")
        await self.create()

    def kubeconfig(self, server):
        path = self._cluster.kubeconfig_for(self.user, token="", server=server)
        config = json.loads(path.read_text())
        config["users"][0]["user"] = {"tokenFile": str(self._file)}
        path.write_text(json.dumps(config))
        return path


@pytest.fixture
async def account(api, cluster):
    namespace = await api.namespace()
    account = Account(api, cluster, namespace)
    await account.create()
    binding = {
        "metadata": {"name": namespace},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": account.user}],
    }
    await api.request("POST", BINDINGS, binding)
    yield account
    await anyio.to_thread.run_sync(cluster.start_api_server)
    await api.request("DELETE", f"{BINDINGS}/{namespace}")


def disturb(proxy, site, resources):
    """Give each fault once to the site's writes of each resource."""
    inside = f"/namespaces/({'|'.join(site.namespaces)})"
    return [
        proxy.add(fault, method=WRITE, path=f"{inside}/{resource}")
        for resource in resources
        for fault in FAULTS
    ]


async def become_alike(api, calm, disturbed):
    async def probe():
        expected, found = await calm.state(), await disturbed.state()
        assert found.keys() == expected.keys()
        for key in expected:
            assert found[key] == expected[key], key
        return True

    await api.eventually(probe)


async def test_faults_of_every_kind_change_nothing_but_the_time_taken(
    api, cluster, controller, account, machines
):
    await api.play(LoadBalancer)
    first, second, third = (new_ca().pem for _ in range(3))
    twins = calm, disturbed = [await Site.create(api, machines, first) for _ in range(2)]
    async with Proxy(cluster, user=None) as proxy:
        rules = disturb(proxy, disturbed, ("services", "deployments", "machinedeployments"))
        election = "--leader-elect", f"--leader-election-namespace={await api.namespace()}"
        running = await controller(*election, kubeconfig=account.kubeconfig(proxy.url), user=account.user)
        for site in twins:
            await site.reaches(0)

        await calm.trust(second)
        await calm.reaches(1)
        rules += disturb(proxy, disturbed, ("secrets", "nodepools"))
        watches = proxy.watches()
        for watch in watches:
            watch.silence()
        await disturbed.trust(second)
        for watch in watches:
            watch.expire()
            watch.resume()
        await disturbed.reaches(1)

        # The server dies in the middle of a rollout, and comes back refusing the token in use.
        await calm.trust(third)
        await calm.reaches(2)
        await running.idle()

        async def crash():
            await account.replace()
            await anyio.to_thread.run_sync(cluster.restart_api_server)
            back.set()

        back = anyio.Event()
        proxy.after_write(2, crash)
        await disturbed.trust(third)
        await back.wait()
        await disturbed.reaches(2)

        await become_alike(api, calm, disturbed)
        await running.idle()
        assert calm.rollouts() == disturbed.rollouts() == [2, 2]
        assert {rule.fault for rule in rules if rule.hits} == set(FAULTS)
        assert proxy.writes()[-1].authorization == f"Bearer {account.token}"
        assert await running.stop() == 0


async def test_assist_marks_a_pool_once_for_each_change_through_every_fault(api, controller, proxy):
    site = StockCluster(api, await api.namespace())
    [pool] = await site.add("one", "workers")
    site.running = await controller("--mode=assist", kubeconfig=proxy.kubeconfig, user=proxy.user)
    await api.eventually(lambda: site.state(pool))
    for count, fault in enumerate(FAULTS, 1):
        rules = [proxy.add(fault, method=WRITE, path=f"/{each}") for each in ("nodepools", "configmaps")]
        before, ca = await site.marker(pool), new_ca().pem
        await site.edit("one", ca)

        async def marked(before=before):
            return await site.marker(pool) != before and await site.listed(pool)

        await api.eventually(marked)
        await site.finish()
        await site.rolling(pool, is_=False)
        assert all(rule.hits for rule in rules)
        assert (site.rollouts(pool), await site.listed(pool)) == (count, ["workers-trust-marker"])
        assert parse_bundle(ca).fingerprint[:16] in await site.marker(pool)


async def test_kills_between_the_writes_of_a_control_planes_start_leave_one_router(
    api, controller, proxy, machines
):
    """Control planes start side by side, and each is held at a different write when the kill comes."""
    await api.play(LoadBalancer)
    ca = new_ca().pem
    calm, *sites = [await Site.create(api, machines, ca, pools=()) for _ in range(1 + len(CUTS))]
    held = [
        proxy.add(faults.stall(), method=WRITE, path=f"/{site.namespaces[1]}/{path}", skip=skip)
        for site, (path, skip) in zip(sites, CUTS, strict=True)
    ]
    running = await controller("--workers=16", kubeconfig=proxy.kubeconfig, user=proxy.user)
    await calm.reaches(0)
    await api.eventually(lambda: all(rule.hits for rule in held))
    assert await running.kill() == -signal.SIGKILL
    proxy.heal()

    await running.start()
    for site in sites:
        await site.reaches(0)
        await become_alike(api, calm, site)
