"""The real process from start to stop: endpoints, signals and the Lease."""

import json
import signal

import aiohttp
import anyio
import pytest

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import key_of
from hcp_controller.sandbox.objects import ClusterBuilder
from tests.support import proxy as faults
from tests.support.api import eventually
from tests.support.proxy import ALWAYS


@pytest.fixture
async def election(api, controller):
    namespace = await api.namespace()

    class Election:
        async def join(self, **options):
            return await controller("--leader-elect", f"--leader-election-namespace={namespace}", **options)

        async def lease(self):
            return (await api.get(LEASE, namespace, "hcp-controller"))["spec"]

    return Election()


async def leads(process):
    return (await process.metrics()).total("leader_election_master_status", name="hcp-controller") == 1


async def add_pool(api):
    guest = ClusterBuilder(api.unique(), "one")
    await api.apply(guest.complete(), guest.node_pool("workers"))


def hold_back(proxy, **which):
    """Keep one request waiting until the returned event is set."""
    proceed = anyio.Event()

    async def fault(exchange):
        await proceed.wait()
        return await exchange.forward()

    return proxy.add(fault, **which), proceed


async def test_it_is_healthy_at_once_and_ready_when_the_stores_are_filled(controller, proxy):
    rule, proceed = hold_back(proxy, path="/secrets$")
    process = await controller(kubeconfig=proxy.kubeconfig, wait=False)
    await eventually(lambda: rule.hits)
    assert await process.get("/healthz") == (200, "ok\n")
    assert await process.get("/readyz") == (503, "not ready\n")
    proceed.set()
    await process.ready()
    await process.idle()
    metrics = await process.metrics()
    assert metrics.total("rest_client_requests_total", code="200", method="GET") > 0
    assert metrics.total("hcp_watch_last_contact_timestamp_seconds", resource="secrets") > 0
    assert metrics.series("workqueue_adds_total")
    process.process.send_signal(signal.SIGINT)
    assert await process.exited() == 0
    with pytest.raises(aiohttp.ClientError):
        await process.get("/healthz")


async def test_sigterm_during_start_up_exits_0(controller, proxy):
    rule = proxy.add(faults.stall(), times=ALWAYS)
    process = await controller(kubeconfig=proxy.kubeconfig, wait=False)
    await eventually(lambda: rule.hits)
    assert await process.stop() == 0


async def test_sigterm_finishes_the_write_under_way_and_only_then_hands_over(api, election, proxy):
    first = await election.join(kubeconfig=proxy.kubeconfig)
    await eventually(lambda: leads(first))
    second = await election.join()
    holder = (await election.lease())["holderIdentity"]
    rule, proceed = hold_back(proxy, method="POST", path="/secrets$")
    await add_pool(api)
    await eventually(lambda: rule.hits)
    first.process.terminate()
    await eventually(lambda: first.logs("stopping"))
    second.mark()
    await eventually(lambda: [each.resource for each in second.requests()].count("leases") >= 3)
    assert first.running
    assert (await election.lease())["holderIdentity"] == holder
    assert second.writes() == []

    proceed.set()
    assert await first.exited() == 0
    assert len(first.logs("wrote", verb="create", kind="Secret")) >= 2  # the rest of the pass, too
    assert json.loads(proxy.requests[-1].body)["spec"]["holderIdentity"] == ""
    await eventually(lambda: leads(second))
    assert (await election.lease())["leaseTransitions"] == 1


async def test_a_second_signal_does_not_wait(api, controller, proxy):
    rule, _ = hold_back(proxy, method="POST", path="/secrets$")
    await add_pool(api)
    process = await controller(kubeconfig=proxy.kubeconfig)
    await eventually(lambda: rule.hits)
    process.process.terminate()
    await eventually(lambda: process.logs("stopping"))
    assert await process.stop() == 1
    assert process.logs("cannot run", error="stopped at once by a second signal")


async def test_a_leader_cut_off_from_its_lease_writes_nothing_until_it_wins_it_again(api, election, proxy):
    process = await election.join(kubeconfig=proxy.kubeconfig)
    await eventually(lambda: leads(process))
    cut = proxy.add(faults.status(500), path="/leases/hcp-controller$", times=ALWAYS)
    await eventually(lambda: process.logs("lost the Lease; writing nothing until it is won again"))
    await add_pool(api)
    tries = cut.hits
    await eventually(lambda: cut.hits >= tries + 2)
    assert not await leads(process)
    assert proxy.writes() == []
    proxy.heal()
    await eventually(proxy.writes)
    assert await leads(process)
    assert await process.stop() == 0


async def test_a_controller_killed_between_two_writes_finishes_the_job_on_return(api, controller, proxy):
    process = await controller(kubeconfig=proxy.kubeconfig)
    proxy.after_write(2, process.kill)
    await add_pool(api)
    assert await process.exited() == -signal.SIGKILL
    assert await api.list(MACHINE_DEPLOYMENT) == []
    await process.start()
    [deployment] = await eventually(lambda: api.list(MACHINE_DEPLOYMENT))
    await process.idle()
    assert (await api.get(MACHINE_DEPLOYMENT, *key_of(deployment)))["metadata"]["generation"] == 1


async def test_a_watch_that_lags_causes_no_write_twice(api, controller, proxy):
    await add_pool(api)
    proxy.add(faults.delayed_events(1), watch=True, times=ALWAYS)
    process = await controller(kubeconfig=proxy.kubeconfig, user=proxy.user)
    await eventually(lambda: api.list(MACHINE_DEPLOYMENT))
    await process.idle()
    writes = process.writes(events=False)
    assert [write for write in writes if write.code >= 400] == []
    assert len(process.writes("machinedeployments")) == 1
