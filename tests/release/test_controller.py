"""The real controller, with no release folder."""

import anyio
import pytest
from aiohttp import web

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.kinds import DEPLOYMENT
from hcp_controller.sandbox.objects import ClusterBuilder, pull_secret
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION
from hcp_controller.sandbox.standins import ClusterApi, Copier, LoadBalancer
from tests.support.registry import digest_of, docker_config, layer


@pytest.fixture
async def start(front, controller, pki, old, new):
    await front.registry.push("ocp/release", f"{OLD_VERSION}-multi", layer(old))
    await front.registry.push("ocp/release", f"{NEW_VERSION}-multi", layer(new))
    flags = [f"--registry-overrides=registry.example.com={front.host}", f"--registry-ca-file={pki.ca_file}"]
    return lambda *more: controller(*flags, *more, env={"HCP_RELEASE_DIR": None})


async def new_guest(api, secret):
    guest = ClusterBuilder(api.unique(), "one")
    await api.apply(guest.complete(), pull_secret(guest.namespace, guest.pull_secret_name, secret.decode()))
    return guest


async def valid(api, guest, pool, status):
    return await api.condition(NODE_POOL, guest.namespace, pool, "ValidReleaseImage", status)


async def test_one_fetch_serves_many_pools(api, front, start, old):
    guests = [await new_guest(api, front.secret + b" " * number) for number in range(3)]
    pools = [(guest, name) for guest in guests for name in ("a", "b", "c")]
    await api.apply([guest.node_pool(name) for guest, name in pools])
    await start()
    for guest, name in pools:
        await valid(api, guest, name, True)
    assert front.blobs == [digest_of(layer(old))]


async def test_a_pool_reports_bad_credentials_and_an_outage_and_recovers(api, front, start):
    async def outage(request):
        return web.Response(status=503)

    async def says(text):
        return text in (await valid(api, guest, "a", False))["message"]

    guest = await new_guest(api, docker_config(front.host, "wrong"))
    await api.apply(guest.node_pool("a"))
    running = await start()
    assert await says("refused the pull secret's credentials")
    front.fault = outage
    await api.apply(pull_secret(guest.namespace, guest.pull_secret_name, front.secret.decode()))
    await api.eventually(lambda: says("server error"))
    await running.idle()  # from here on only the backoff's timer can wake the pool
    front.fault = None
    await valid(api, guest, "a", True)


async def test_a_slow_registry_delays_no_other_pool(api, front, start):
    stalled, go_on = anyio.Event(), anyio.Event()

    async def stall(request):
        if OLD_VERSION in request.path:
            stalled.set()
            await go_on.wait()

    front.fault = stall
    guest = await new_guest(api, front.secret)
    await api.apply(guest.node_pool("slow"))
    running = await start("--workers=1")
    await api.eventually(stalled.is_set)
    await api.apply(guest.node_pool("quick", version=NEW_VERSION))
    await valid(api, guest, "quick", True)
    assert running.logs("cannot read a release") == []  # so the other fetch is still waiting
    go_on.set()
    await valid(api, guest, "slow", True)


@pytest.mark.parametrize("kind", ["pool", "control plane"])
async def test_a_restart_during_an_outage_writes_nothing(api, front, start, kind):
    async def outage(request):
        return web.Response(status=503)

    guest = await new_guest(api, front.secret)
    running = await start()
    if kind == "pool":
        await api.play(Copier)
        await api.play(ClusterApi)
        await api.apply(guest.node_pool("a"))
        await valid(api, guest, "a", True)
    else:
        await api.apply(pull_secret(guest.control_plane_namespace, "pull-secret", front.secret.decode()))
        await api.play(LoadBalancer)
        await api.apply(guest.hosted_control_plane())
        await api.eventually(lambda: api.list(DEPLOYMENT, guest.control_plane_namespace))
    await running.idle()
    await running.stop()

    front.fault = outage
    running.mark()
    await running.start()
    await api.eventually(lambda: len(running.logs("cannot read a release")) >= 2)
    await running.idle()
    assert running.writes() == []

    front.fault = None
    front.paths.clear()
    await api.eventually(lambda: front.blobs)
    await running.idle()
    assert running.writes() == []
