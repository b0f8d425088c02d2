"""What the commands make of a real controller, and of users who may see only some of the fleet."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime

import anyio

from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import SECRETS
from hcp_controller.kube.objects import Key, key_of
from hcp_controller.release.finder import ReleaseFinder
from hcp_controller.report.fleet import SOURCES
from hcp_controller.report.problems.controller import controller_problems
from hcp_controller.runtime.focus import Focus
from hcp_controller.runtime.leases import LEASE_SOURCES, published_managed_service
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.patience import Patience
from hcp_controller.runtime.survey import NOT_VISIBLE, survey
from hcp_controller.sandbox import objects
from tests.support.audit import AuditReader
from tests.survey.conftest import rule
from tests.trust.certificates import pem

READ = "get list watch"
_GROUPS = (
    "apps,policy,coordination.k8s.io,route.openshift.io,hypershift.openshift.io,fleet.hcp-controller.io,"
    "cluster.x-k8s.io,infrastructure.cluster.x-k8s.io,capi-provider.agent-install.openshift.io"
)
ALL_BUT_SECRETS = rule(READ, groups=_GROUPS), rule(READ, "configmaps services events pods namespaces", "")


def problems_in(fleet):
    return {each.code: each.message for each in controller_problems(fleet, [], datetime.now(UTC))}


async def test_the_commands_follow_the_controller_from_its_start_to_its_end(
    api, cluster, site, controller, commands, user_with, release_dir, tmp_path
):
    [pool] = await site.add("one", "workers")
    options = SurveyOptions(kubeconfig=cluster.kubeconfig, release_dir=release_dir)

    async def phase(*flags):
        return (await commands.json("status", *flags))["clusters"][0]["pools"][0]["phase"]

    async with survey(options, SOURCES, follow=True) as fleet:
        assert "--no-leader-elect" in problems_in(fleet)["NoController"]
        writes = rule("create patch update"), rule("delete", groups=_GROUPS)
        site.running = await controller(
            *("--mode=assist", "--rollout-deadline=1ms", "--managed-service=ARO-HCP", "--leader-elect"),
            f"--leader-election-namespace={site.namespace}",
            kubeconfig=await user_with(rule(READ), *writes),
        )
        who = f"the controller with Lease {site.namespace}/hcp-controller"
        lacking = {"ControllerLacksPermission": f"{who} may not delete configmaps"}
        await api.eventually(lambda: problems_in(fleet) == lacking)
        assert fleet.controller_of(pool.guest.hosted_cluster()).mode is Mode.ASSIST
        assert await published_managed_service(api) == "ARO-HCP"
        await api.eventually(lambda: site.state(pool))

        # Without Secrets, nothing is proved and nothing is alleged.
        (tmp_path / "ca.pem").write_text(pem("a"))
        verify = "verify-ca", str(tmp_path / "ca.pem")
        assert (await commands.json(*verify))["ok"]
        edit = commands.file(objects.bundle(site.namespace, "one", pem("a") + pem("b")))
        blind = f"--kubeconfig={await user_with(*ALL_BUT_SECRETS)}"
        [missing] = (await commands.json(*verify, blind, exits=1))["missing"]
        assert missing["why"] == "cannot tell: you may not read secrets"
        plan = await commands.json("plan", edit, blind)
        assert ([each["name"] for each in plan["rollouts"]], plan["errors"]) == (["workers"], [])
        assert await phase(blind) == "Settled"
        lister = await user_with(*ALL_BUT_SECRETS, rule("list", "secrets"))
        async with survey(SurveyOptions(kubeconfig=lister), SOURCES) as listed:
            assert "you may not read secrets, so" in problems_in(listed)["NotVisible"]

        await site.edit("one", pem("a") + pem("b"))
        await site.rolling(pool)
        await site.act()
        assert await phase() == "Stuck"
        assert await phase("--rollout-deadline=2h") == "Rolling"

        assert await site.running.stop() == 0
        await api.eventually(lambda: "was last renewed at" in problems_in(fleet).get("NoController", ""))


async def test_a_focus_reads_only_its_namespaces_and_can_be_widened(
    api, cluster, site, user_with, release_dir
):
    [mine], [other] = await site.add("one", "a"), await site.add("two", "b")
    one, two = Key(site.namespace, "one"), Key(site.namespace, "two")
    planes = [each.guest.control_plane_namespace for each in (mine, other)]

    def open_(kubeconfig, focus, **more):
        options = SurveyOptions(kubeconfig=kubeconfig, release_dir=release_dir)
        return survey(options, SOURCES, focus=focus, **more)

    user = api.unique("admin")
    audit = AuditReader(cluster.audit_log, user)
    async with open_(cluster.kubeconfig_for(user), Focus(name="a")) as fleet:
        [snapshot] = await fleet.snapshots(fleet.pools())
        assert (snapshot.pool.metadata.name, len(snapshot.tokens)) == ("a", 1)
        assert (fleet.is_whole, fleet.has_read(one), fleet.has_read(two)) == (False, True, False)
        assert (await fleet.snapshots([await other.get()]))[0].reason == NOT_VISIBLE
        await api.eventually(lambda: any(each.resource == "secrets" for each in audit.requests()))
        reads = [each for each in audit.requests() if each.resource in ("secrets", "machines")]
        assert {each.namespace for each in reads} == {site.namespace, planes[0]}
        assert await fleet.widen()
        assert fleet.is_whole
        assert [len(each.tokens) for each in await fleet.snapshots(fleet.pools())] == [1, 1]

    tenant = await user_with(rule("get list"), namespaces=[site.namespace, *planes])
    async with open_(tenant, Focus(site.namespace), follow=True) as fleet:
        assert [len(each.tokens) for each in await fleet.snapshots(fleet.pools())] == [1, 1]
        assert not await fleet.widen()
        assert (fleet.blind_spot, list(problems_in(fleet))) == ("", ["NotVisible"])
        await api.apply(mine.guest.node_pool("c"))
        await api.eventually(lambda: Key(site.namespace, "c") in map(key_of, fleet.pools()))


async def test_tokens_are_read_ahead_only_for_every_pool_and_then_only_once(api, cluster, site, release_dir):
    await site.add("one", "a", "b")
    for every_pool, ahead in ((False, 0), (True, 2)):
        user = api.unique("admin")
        options = SurveyOptions(kubeconfig=cluster.kubeconfig_for(user), release_dir=release_dir)
        audit = AuditReader(cluster.audit_log, user)
        async with survey(options, SOURCES, every_pool=every_pool) as fleet:
            store = fleet.cache.stores[SECRETS]
            ours = [key for key in store if key.namespace.startswith(site.namespace) and store.body(key)]
            assert len([key for key in ours if key.name.startswith("token-")]) == ahead
            pools = [each for each in fleet.pools() if key_of(each).namespace == site.namespace]
            assert [len(each.tokens) for each in await fleet.snapshots(pools, whole=False)] == [1, 1]
        reads = [each for each in audit.requests() if each.name.startswith("token-")]
        assert len(reads) == len({(each.namespace, each.name) for each in reads})


async def test_a_silent_registry_is_waited_for_once(api, cluster, site, monkeypatch):
    await site.add("one", "workers")
    monkeypatch.setattr(ReleaseFinder, "fetch", lambda *_: anyio.sleep_forever())
    async with survey(SurveyOptions(kubeconfig=cluster.kubeconfig), SOURCES) as fleet:
        fleet = replace(fleet, patience=Patience(itertools.count().__next__))  # a second a look
        [snapshot] = await fleet.snapshots(fleet.pools())
        assert str(snapshot.release) == "its registry has not answered in time"
        assert not fleet.patience.lasts_for(snapshot.pool.spec.release.image)


async def test_what_a_user_may_not_read_is_neither_fine_nor_an_alarm(site, commands, user_with):
    await site.add("one", "workers")
    everything = {each.kind.plural for each in (*SOURCES, *LEASE_SOURCES)}
    usual = {each["code"] for each in (await commands.json("status"))["problems"]}
    for hidden in ({"secrets"}, {"configmaps"}, {"machines"}, everything - {"hostedclusters", "nodepools"}):
        user = await user_with(rule(READ, " ".join(everything - hidden)))
        status = await commands.json("status", f"--kubeconfig={user}")
        new = [each for each in status["problems"] if each["code"] not in usual]
        assert {each["code"] for each in new} == {"NotVisible"}
        assert max(hidden) in new[0]["message"]
        assert status["clusters"][0]["pools"][0]["phase"] == "Unknown"
        assert not any(each["oldCAMayGo"] for each in status["bundles"])
