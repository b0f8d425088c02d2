"""When stock counts as gone, on the server in memory and with a clock that the test moves."""

from datetime import UTC, datetime, timedelta

import pytest

from hcp_controller.api.stock import CONTROL_PLANE_LEASES, OPERATOR_LEASES, STOCK_SOURCES, Stock
from hcp_controller.kube.apply import Applier, Ensure
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.errors import Conflict, Unreachable
from hcp_controller.kube.kinds import CONFIG_MAP, LEASE
from hcp_controller.kube.objects import Key
from hcp_controller.kube.view import View
from tests.stories.server import MemoryClient, Server


class Scene(MemoryClient):
    """The watch delivers nothing unless a test says so."""

    def __init__(self, source):
        self.server = Server(lambda: datetime.now(UTC))
        super().__init__(self.server, "us")
        self.source, self.key = source, Key("ns", source.name)
        self.now, self.away, self.questions = 0.0, False, 0
        self.cache = Cache(self, STOCK_SOURCES)
        self.stock = Stock(self.cache, warn=False, clock=lambda: self.now)

    async def list(self, *args, **kwargs):
        self.questions += 1
        if self.away:
            raise Unreachable("away")
        return await super().list(*args, **kwargs)

    def renew(self, *, ago=0, holder="stock", seconds=60, seen=True):
        renewed = (datetime.now(UTC) - timedelta(seconds=ago)).isoformat()
        spec = {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": renewed}
        if self.server.get(LEASE, *self.key):
            lease = self.server.patch("stock", LEASE, self.key, {"spec": spec})
        else:
            lease = self.server.create("stock", LEASE, LEASE.new(*self.key, spec=spec))
        if seen:
            self.cache.stores[self.source].observe("MODIFIED", lease)

    async def lives_after(self, seconds):
        for _ in range(seconds):
            self.now += 1
            await self.stock.look()
        if self.source is OPERATOR_LEASES:
            return self.stock.runs_node_pools(View(self.cache))
        return self.stock.runs_control_plane(View(self.cache), "ns")

    async def write(self, *names):
        applier = Applier(self, self.cache)
        if self.source is OPERATOR_LEASES:
            self.stock.confirm_operator_gone(applier)
        else:
            self.stock.confirm_control_plane_operator_gone(applier, "ns")
        await applier.apply_each(Ensure(CONFIG_MAP, CONFIG_MAP.new("ns", name), None) for name in names)


@pytest.fixture(params=[OPERATOR_LEASES, CONTROL_PLANE_LEASES], ids=["operator", "control plane"])
def scene(request):
    return Scene(request.param)


async def test_a_lease_counts_for_its_time_and_a_grace_period(scene):
    scene.renew()
    assert await scene.lives_after(59)
    assert scene.questions == 0
    assert await scene.lives_after(180)
    assert not await scene.lives_after(1)


async def test_an_outage_does_not_count_and_starts_the_grace_period_anew(scene):
    scene.renew()
    assert await scene.lives_after(200)
    scene.away = True
    assert await scene.lives_after(1000)
    scene.away = False
    assert await scene.lives_after(175)
    assert not await scene.lives_after(15)


async def test_renewals_that_the_watch_misses_count(scene):
    scene.renew()
    for _ in range(20):
        assert await scene.lives_after(30)
        scene.renew(seen=False)


@pytest.mark.parametrize(
    "lease", [{"holder": "", "seconds": 1, "ago": 5}, {"ago": 600}], ids=["released", "lapsed"]
)
async def test_stock_may_be_restarting_when_we_start(scene, lease):
    scene.renew(**lease)
    assert await scene.lives_after(0)
    assert await scene.lives_after(175)
    assert not await scene.lives_after(65)


async def test_a_deleted_lease_means_gone_at_once(scene):
    scene.renew()
    lease = scene.server.get(LEASE, *scene.key)
    scene.cache.stores[scene.source].observe("DELETED", lease)
    assert not await scene.lives_after(0)


async def test_a_pass_asks_once_before_it_writes_and_stops_if_stock_is_back(scene):
    scene.renew(ago=86400)
    assert not await scene.lives_after(0)
    await scene.write()
    await scene.write("a", "b")
    assert scene.questions == 1
    scene.renew(seen=False)
    with pytest.raises(Conflict):
        await scene.write("c", "d")
    assert len(scene.server.list(CONFIG_MAP)) == 2
    assert await scene.lives_after(0)


async def test_a_cluster_without_stock_is_never_asked(scene):
    await scene.write("a")
    assert not await scene.lives_after(100)
    assert scene.questions == 0
