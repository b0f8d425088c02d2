"""A CA counts as delivered only if the machines that stock ends up with were made after it."""

import signal

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.sandbox import objects
from tests.support.proxy import ALWAYS, delayed_events
from tests.trust.certificates import pem

ASSIST = "--mode=assist"
MOTD = [{"name": "motd"}]


async def test_an_undone_edit_delivers_nothing(api, controller, site):
    before, after = await site.add("one", "before", "after")
    await api.apply(objects.machine_config(site.namespace, "motd"))
    site.running = await controller(ASSIST)
    first = {pool: await pool.revision() for pool in (before, after)}
    for pool in first:
        await site.annotate(pool, "hold", "true")
    await before.edit(config=MOTD)
    await site.act()  # stock starts, and no machine is replaced
    await site.edit("one", pem("a") + pem("b"))
    await site.waits(after, "Held")
    await after.edit(config=MOTD)
    await site.act()
    await site.rolling(after)

    for pool in first:
        await pool.edit(config=None)
    await site.finish()
    for pool in first:
        assert await pool.revision() == first[pool]
        await site.waits(pool, "Held")
        await site.annotate(pool, "hold", None)
    await site.finish()
    for pool in first:
        assert await pool.revision() != first[pool]
        await site.rolling(pool, is_=False)


async def test_a_rename_does_not_cover_an_edit_made_after_its_rollout(api, controller, site):
    [pool] = await site.add("one", "workers")
    site.running = await controller(ASSIST)
    await api.eventually(lambda: site.state(pool))
    await site.running.kill()
    await site.edit("renamed", pem("a"), copied=False)
    patch = {"spec": {"additionalTrustBundle": {"name": "renamed"}}}
    await api.patch(HOSTED_CLUSTER, site.namespace, "one", patch)
    await site.finish()
    await site.edit("renamed", pem("a") + pem("b"))
    await site.running.start()
    await site.rolling(pool)
    await site.finish()
    assert site.rollouts(pool) == 2


async def test_a_rename_that_is_seen_after_stocks_rollout_for_it_ends_with_that_rollout(
    api, controller, proxy, site
):
    [pool] = await site.add("one", "workers")
    proxy.add(delayed_events(1.5), path="hostedclusters", watch=True, times=ALWAYS)
    site.running = await controller(ASSIST, kubeconfig=proxy.kubeconfig, user=proxy.user)
    site.running.overlooked = {"hostedclusters"}
    await api.eventually(lambda: site.state(pool))
    await site.edit("one", pem("a") + pem("b"))
    await api.eventually(lambda: site.listed(pool))
    await site.edit("renamed", pem("c"), copied=False)
    await api.patch(
        HOSTED_CLUSTER, site.namespace, "one", {"spec": {"additionalTrustBundle": {"name": "renamed"}}}
    )
    await site.stock.step(site.namespace)

    async def credited():
        return (await site.state(pool))["selections"]["additionalTrustBundle"] == "renamed"

    await api.eventually(credited)
    await site.finish()
    await site.rolling(pool, is_=False)
    assert site.rollouts(pool) == 1


async def test_a_rollout_keeps_its_slot_when_manage_takes_over(api, controller, site):
    pools = await site.add("one", "first", "second")
    site.running = await controller(ASSIST, "--max-concurrent-rollouts=1")
    await site.rest()
    before = {pool: await pool.revision() for pool in pools}
    await site.edit("one", pem("a") + pem("b"))

    async def started():
        return [pool for pool in pools if await site.listed(pool)]

    [winner] = await api.eventually(started)
    pools.sort(key=lambda pool: pool is not winner)
    await site.act()
    await site.running.kill()
    site.running = await controller("--mode=manage", "--max-concurrent-rollouts=1")
    await site.waits(pools[1], "WaitingForSlot")
    await site.rest()
    assert [await pool.revision() != before[pool] for pool in pools] == [True, False]


async def test_stock_taking_over_a_rollout_of_manage_undoes_it(api, controller, site):
    """Stock's hash leaves a bundle's content out, so it returns to the machines that it made."""
    pools = [*await site.add("one", "late"), *await site.add("two", "early")]
    first = {pool: await pool.revision() for pool in pools}
    site.running = await controller("--mode=manage")
    await site.rest()
    for name, pool in zip(("one", "two"), pools, strict=True):
        await site.edit(name, pem("a") + pem("b"))
        await api.eventually(lambda pool=pool: pool.events("RolloutStarted"))
    await site.rest()
    await site.running.kill()

    async def stock_starts(pool):
        await site.stock.visit(await pool.get())
        assert await pool.revision() == first[pool]

    await stock_starts(pools[1])
    site.running = await controller(ASSIST)
    await site.rolling(pools[0])
    site.running.process.send_signal(signal.SIGSTOP)  # so that the test sees stock's return
    await stock_starts(pools[0])
    site.running.process.send_signal(signal.SIGCONT)
    for pool in pools:
        await api.eventually(lambda pool=pool: site.marker(pool))
    await site.finish()
    for pool in pools:
        assert await pool.revision() != first[pool]
