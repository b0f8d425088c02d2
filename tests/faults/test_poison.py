"""One cluster full of bad objects says what is wrong with each, and stops no other."""

import anyio

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL
from hcp_controller.api.kinds import NODE_POOL, ROUTE
from hcp_controller.controlplane.relevance import MOST_OTHER_ROUTES
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT
from hcp_controller.kube.objects import dig, name_of
from hcp_controller.nodepool.stored.names import STATE
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.objects import annotated, config_map
from hcp_controller.sandbox.standins import LoadBalancer
from tests.faults.site import Site
from tests.faults.test_limits import BOMB
from tests.support.proxy import ALWAYS, status


async def flood(api, namespace, labelled, unrelated):
    async def create(numbers):
        for number in numbers:
            labels = {CONTROL_PLANE_LABEL: namespace} if number < labelled else {}
            spec = {"host": f"r{number}.example.com", "to": {"kind": "Service", "name": "none"}}
            await api.create(ROUTE, ROUTE.new(namespace, f"flood-{number}", {"labels": labels}, spec=spec))

    async with anyio.create_task_group() as tasks:
        for start in range(8):
            tasks.start_soon(create, range(start, labelled + unrelated, 8))


async def says(api, site, pool, text):
    async def probe():
        conditions = dig(await api.get(NODE_POOL, site.namespaces[0], pool), "status", "conditions")
        assert text in str(conditions)
        return True

    await api.eventually(probe)


async def test_a_poisoned_cluster_keeps_its_router_and_stops_no_other(api, controller, proxy, machines):
    await api.play(LoadBalancer)
    ca = new_ca().pem
    healthy, poisoned = [await Site.create(api, machines, ca) for _ in range(2)]
    namespace, plane = poisoned.namespaces
    # One worker, so that anything that held on to it would stop the healthy cluster for good.
    running = await controller("--workers=1", kubeconfig=proxy.kubeconfig, user=proxy.user)
    await poisoned.reaches(0)
    await healthy.reaches(0)
    await running.idle()
    router = await api.get(CONFIG_MAP, plane, "router")

    running.mark()
    refused = proxy.add(status(403), method="POST", path=f"/{plane}/secrets", times=ALWAYS)
    await api.apply(
        poisoned.guest.node_pool("refused"),
        config_map(namespace, "motd", {"config": BOMB}),
        annotated(NODE_POOL.new(namespace, "b"), {STATE: "[" * 200_000}),
    )
    await poisoned.trust(ca * (1_000_000 // len(ca)))
    await flood(api, plane, MOST_OTHER_ROUTES + 1, 999 - MOST_OTHER_ROUTES)
    await healthy.trust(new_ca().pem)
    await healthy.reaches(1)

    await says(api, poisoned, "a", "more than 50,000 keys and values")
    await says(api, poisoned, "b", "UnreadableState")
    await api.eventually(lambda: refused.hits > 1)
    await api.eventually(lambda: api.events(plane, reason="TooManyRoutes"), 90)
    await running.idle()
    routes = [route for route in await api.list(ROUTE, plane) if name_of(route).startswith("flood")]
    assert sum(bool(dig(route, "status", "ingress")) for route in routes) == MOST_OTHER_ROUTES
    assert poisoned.rollouts() == [0, 0]
    assert await api.get(CONFIG_MAP, plane, "router") == router
    assert (await api.get(DEPLOYMENT, plane, "router"))["metadata"]["generation"] == 1
    # A verdict is kept with the body that it is about, so one read means one parse.
    reads = [
        r.name
        for r in running.requests()
        if (r.verb, r.resource, r.namespace) == ("get", "configmaps", namespace)
    ]
    assert sorted(reads) == ["ca", "motd"]

    await running.kill()
    await api.request(
        "DELETE", f"/apis/route.openshift.io/v1/namespaces/{plane}/routes"
    )  # quicker than `wipe`
