"""Several controllers on one cluster: only the one whose turn it is ever writes."""

import json
import signal

import pytest

from hcp_controller.kube.kinds import LEASE
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.standins import LoadBalancer
from tests.faults.site import Site
from tests.support.proxy import ALWAYS

pytestmark = pytest.mark.slow


async def held_for_an_hour(exchange):
    response = await exchange.forward()
    lease = json.loads(response.body)
    lease["spec"]["leaseDurationSeconds"] = 3600
    response.body = json.dumps(lease).encode()
    return response


async def test_a_leader_frozen_past_its_lease_writes_nothing_until_it_is_handed_the_lease(
    api, controller, proxy, machines
):
    await api.play(LoadBalancer)
    namespace = await api.namespace()
    flags = ("--leader-elect", f"--leader-election-namespace={namespace}")
    site = await Site.create(api, machines, new_ca().pem, pools=("a",))
    first = await controller(*flags, kubeconfig=proxy.kubeconfig, user=proxy.user)
    await site.reaches(0)
    await first.idle()

    # Frozen with a rollout half written, so that it wakes with the rest in hand.
    frozen = proxy.after_write(1, lambda: first.process.send_signal(signal.SIGSTOP))
    await site.trust(new_ca().pem)
    await api.eventually(lambda: frozen.hits)
    second = await controller(*flags)
    await site.reaches(1)
    first.mark()
    first.process.send_signal(signal.SIGCONT)
    await api.eventually(lambda: first.logs("lost the Lease; writing nothing until it is won again"))
    await site.trust(new_ca().pem)
    await site.reaches(2)
    assert first.writes() == first.writes("leases") == []

    # The successor is told that a held Lease has an hour left, so only a release can let it in.
    key = (namespace, "hcp-controller")
    lengthened = proxy.add(held_for_an_hour, method="GET", path="/leases/hcp-controller$", times=ALWAYS)
    await api.eventually(lambda: lengthened.hits > 1)
    assert await second.stop() == 0
    await api.eventually(lambda: len(first.logs("leading")) == 2)
    assert (await api.get(LEASE, *key))["spec"]["leaseTransitions"] == 2
    await site.trust(new_ca().pem)
    await site.reaches(3)
    assert first.writes()


async def test_shards_never_overlap_and_a_cluster_moves_between_them_without_a_write(
    api, controller, machines
):
    await api.play(LoadBalancer)
    namespace, ca = await api.namespace(), new_ca().pem
    flags = ("--leader-elect", f"--leader-election-namespace={namespace}")
    shards = {
        name: await controller(
            *flags, f"--cluster-selector=shard={name}", f"--leader-election-id={name}", wait=False
        )
        for name in ("east", "west")
    }
    sites = {name: await Site.create(api, machines, ca, name) for name in shards}
    for name, shard in shards.items():
        await sites[name].reaches(0)
        await shard.idle()
        assert {write.namespace for write in shard.writes()} == set(sites[name].namespaces)
        shard.mark()

    east, west, moved = shards["east"], shards["west"], sites["east"]

    async def reports_on_it(shard):
        return bool((await shard.metrics()).series("hcp_router_replicasets", namespace=moved.namespaces[1]))

    await moved.move_to("west")
    await api.eventually(lambda: reports_on_it(west))
    await west.idle()
    await east.idle()
    assert not await reports_on_it(east)
    assert west.writes(events=False) == []

    await moved.trust(new_ca().pem)
    await moved.reaches(1)
    await east.idle()
    assert east.writes() == []
    assert sites["west"].rollouts() == [0, 0]
