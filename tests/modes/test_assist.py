"""`--mode assist` beside a stand-in for stock. Each test is a walk."""

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.names import fnv, fnv_of_decimals
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.releases import NEW_VERSION, release_image
from tests.nodepool.fleet import BUNDLE_GUARD
from tests.trust.certificates import pem

ASSIST = "--mode=assist"
MARKER = "workers-trust-marker"


async def test_the_marker_rolls_a_pool_once_for_each_real_change(api, controller, site):
    [pool] = await site.add("one", "workers", labels={"assist": "yes"})
    [unselected] = await site.add("two", "others")
    running = site.running = await controller(ASSIST, "--cluster-selector=assist=yes")
    await api.eventually(lambda: site.state(pool))
    await site.edit("two", pem("b"))

    for step in (
        only_guards_follow_edits_that_change_no_certificate,
        the_reference_comes_with_the_first_change_once_it_is_copied,
        only_this_marker_finishes_a_rollout,
        stocks_own_rollouts_are_not_repeated,
        a_new_token_that_is_ahead_of_the_copy_is_left_so,
    ):
        await step(site, pool)

    assert (await site.state(unselected), await site.marker(unselected)) == ({}, None)
    assert await unselected.token_value(BUNDLE_GUARD) == fnv(pem("a"))
    assert {write.resource for write in running.writes(events=False)} == {
        "nodepools",
        "configmaps",
        "secrets",
    }


async def only_guards_follow_edits_that_change_no_certificate(site, pool):
    cosmetic, login = "# ours\n" + pem("a"), '{"auths":{}}'
    await site.api.apply(objects.pull_secret(site.namespace, pool.guest.pull_secret_name, login))
    await site.edit("one", cosmetic)
    await pool.token_gets(BUNDLE_GUARD, fnv(cosmetic))
    await pool.token_gets("pull-secret-hash", fnv_of_decimals(login.encode()))

    await site.edit("one", "not a certificate")
    await site.shows("hcp_nodepool_token_refused", 1, pool, guard=BUNDLE_GUARD)
    await site.rest()
    assert await pool.token_value(BUNDLE_GUARD) == fnv(cosmetic)
    await site.edit("one", pem("a"))
    await site.act()
    assert (await site.marker(pool), await site.listed(pool), site.rollouts(pool)) == (None, [], 0)


async def the_reference_comes_with_the_first_change_once_it_is_copied(site, pool):
    await site.edit("one", pem("a") + pem("b"), copied=False)
    await site.waits(pool, "WaitingForCopy")
    await site.rest()
    assert await site.listed(pool) == []
    await site.copier.step(site.namespace)
    await site.rolling(pool)  # though stock's annotation still says that all is done
    await site.act()
    assert await site.listed(pool) == [MARKER]
    await site.rolling(pool)
    await site.finish()
    await site.rolling(pool, is_=False)
    assert site.rollouts(pool) == 1
    await site.api.eventually(lambda: pool.events("RolloutFinished"))


async def only_this_marker_finishes_a_rollout(site, pool):
    generation = (await pool.get())["metadata"]["generation"]
    await site.edit("one-proxy", pem("proxy 2"))
    await site.rolling(pool)
    await site.act()
    earlier = await site.marker(pool)
    await site.edit("one-proxy", pem("proxy 3"))
    await site.rest()
    assert await site.marker(pool) != earlier

    await site.machines.step()  # the earlier marker's rollout ends before stock has seen the later one
    done = {"hypershift.openshift.io/nodePoolCurrentConfigVersion": await pool.revision()}
    await site.api.patch(site.stock.kind, site.namespace, pool.name, {"metadata": {"annotations": done}})
    await site.rest()
    await site.rolling(pool)
    await site.finish()
    await site.rolling(pool, is_=False)
    assert site.rollouts(pool) == 3
    assert (await pool.get())["metadata"]["generation"] == generation


async def stocks_own_rollouts_are_not_repeated(site, pool):
    marker, before = await site.marker(pool), site.rollouts(pool)
    await site.annotate(pool, "hold", "true")
    await site.edit("one", pem("c"))
    await site.waits(pool, "Held")
    await site.rest()
    await pool.edit(release={"image": release_image(NEW_VERSION)})
    await site.finish()
    await site.annotate(pool, "hold", None)

    await site.edit("renamed", pem("d"), copied=False)
    rename = {"spec": {"additionalTrustBundle": {"name": "renamed"}}}
    await site.api.patch(HOSTED_CLUSTER, site.namespace, "one", rename)
    await site.rolling(pool)
    undo = {"spec": {"additionalTrustBundle": {"name": "one"}}}  # before stock has looked
    await site.api.patch(HOSTED_CLUSTER, site.namespace, "one", undo)
    await site.rolling(pool, is_=False)
    await site.api.patch(HOSTED_CLUSTER, site.namespace, "one", rename)
    await site.act()
    assert await pool.token_value(BUNDLE_GUARD) == fnv(pem("d"))  # the server must wait for the copy
    await site.copier.step(site.namespace)
    await site.finish()
    await site.rolling(pool, is_=False)
    assert (await site.marker(pool), site.rollouts(pool)) == (marker, before + 2)


async def a_new_token_that_is_ahead_of_the_copy_is_left_so(site, pool):
    login = '{"auths":{"new":{}}}'
    await site.api.apply(objects.pull_secret(site.namespace, "new-login", login))
    await site.api.patch(
        HOSTED_CLUSTER, site.namespace, "one", {"spec": {"pullSecret": {"name": "new-login"}}}
    )
    await site.act()
    assert await pool.token_value("pull-secret-hash") == fnv_of_decimals(login.encode())


async def test_whoever_keeps_the_spec_in_git_has_the_last_word(api, controller, site):
    [pool] = await site.add("one", "workers")
    [in_git] = await site.add("two", "in-git")
    await in_git.edit(config=[{"name": "in-git-trust-marker"}])
    site.running = await controller(ASSIST)
    marker = await api.eventually(lambda: site.marker(in_git))
    await api.delete(CONFIG_MAP, site.namespace, "in-git-trust-marker")
    assert await api.eventually(lambda: site.marker(in_git)) == marker

    await site.edit("one", pem("b"))
    await site.rolling(pool)
    await site.act()
    await pool.edit(config=None)  # in mid-rollout, so stock goes back to machines that lack the CA
    await site.finish()
    await site.waits(pool, "MarkerRemoved")
    await api.eventually(lambda: pool.events("MarkerRemoved"))
    assert await site.listed(pool) == []

    before, marker = site.rollouts(pool), await site.marker(pool)
    await pool.edit(config=[{"name": MARKER}])
    await site.waits(pool, "WaitingForStock")
    await site.finish()
    await site.shows("hcp_nodepool_rollout_pending", 0, pool)
    await site.rolling(pool, is_=False)
    assert (await site.marker(pool), site.rollouts(pool)) == (marker, before + 1)

    await site.edit("two", pem("b"))
    await site.rolling(in_git)
    await site.finish()
    assert site.rollouts(in_git) == 2  # for the listing, and for the change
    assert await site.listed(in_git) == ["in-git-trust-marker"]


async def test_the_limit_holds_and_each_pool_rolls_once_though_we_are_killed(api, controller, site):
    pools = await site.add("one", "first", "second")
    running = site.running = await controller(ASSIST, "--max-concurrent-rollouts=1")
    await site.rest()
    for count, text in enumerate((pem("b"), pem("c"))):
        earlier = {pool.name: await site.marker(pool) for pool in pools}
        await site.edit("one", text)
        await site.rest()
        [going] = [pool for pool in pools if await site.marker(pool) != earlier[pool.name]]
        [waiting] = (pool for pool in pools if pool is not going)
        if count:
            # As if it died between the state and the marker.
            await running.kill()
            marker = await site.marker(going)
            unwritten = {"config": earlier[going.name]}
            await api.apply(objects.config_map(site.namespace, f"{going.name}-trust-marker", unwritten))
            running.mark()
            await running.start()
            await site.waits(waiting, "WaitingForSlot")
            await site.rest()
            assert await site.marker(going) == marker
            assert [write.name for write in running.writes(events=False)] == [f"{going.name}-trust-marker"]
        else:
            # As if it had died between the marker and the reference.
            await api.apply(objects.machine_config(site.namespace, f"{waiting.name}-trust-marker"))
        await site.act()
        await site.waits(waiting, "WaitingForSlot")
        assert (site.rollouts(going), site.rollouts(waiting)) == (count + 1, count)
        await site.finish()
        await site.rolling(waiting)
        await site.finish()
        assert [site.rollouts(pool) for pool in pools] == [count + 1] * 2


async def test_a_pending_change_survives_changes_of_mode(api, controller, site):
    managed, assisted = await site.add("one", "managed", "assisted", platform="None")
    site.running = await controller(ASSIST)
    for pool in (managed, assisted):
        await site.annotate(pool, "hold", "true")
    await site.edit("one-proxy", pem("proxy 2"))  # which no token shows
    await site.waits(assisted, "Held")

    token = (await assisted.secrets("token"))[revision := await assisted.revision()]
    await api.delete(SECRET, assisted.guest.control_plane_namespace, token["metadata"]["name"])
    await site.rest()
    del token["metadata"]["resourceVersion"]
    await api.create(SECRET, token)
    await site.rest()
    await site.running.kill()

    site.running, before = await controller("--mode=manage"), await managed.revision()
    await site.waits(assisted, "Held")
    await site.annotate(managed, "hold", None)
    await api.eventually(lambda: managed.events("RolloutStarted"))
    assert await managed.revision() != before
    await site.running.kill()

    site.running = await controller(ASSIST)
    await site.waits(assisted, "Held")
    await site.annotate(assisted, "hold", None)
    await site.rolling(assisted)
    assert await assisted.revision() == revision
    assert (await site.listed(assisted), await site.listed(managed)) == (["assisted-trust-marker"], [])
