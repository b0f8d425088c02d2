"""What `status` is asked about, and how much of the answer it shows."""

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.cli.status_view import Detail, render
from hcp_controller.kube.objects import Key
from hcp_controller.report.errors import CommandError
from hcp_controller.report.selection import select
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.objects import ClusterBuilder
from tests.problems.ward import Ward, as_text


async def test_three_hundred_healthy_clusters_take_three_lines():
    ward = await Ward().begin()
    status = await ward.fleet()
    many = status.model_copy(
        update={
            "clusters": status.clusters * 300,
            "bundles": status.bundles * 300,
            "summary": status.summary.model_copy(update={"clusters": 300, "pools": 300}),
        }
    )
    assert as_text(render(many, Detail.SCREEN, ward.now))[1:] == [
        "",
        "300 of 300 bundles are on every node; --all shows them.",
    ]
    assert len(as_text(render(many, Detail.ALL, ward.now))) > 600


async def test_a_rotation_shows_its_certificates_by_subject():
    ward = await Ward().begin()
    await ward.trust("one", "AB")
    await ward.settle()
    [row] = [line for line in await ward.screen() if line.startswith("one/ca")]
    assert " ".join(row.split()).endswith("1/1 CN=CA B (new), CN=CA A may go")
    assert len(await ward.screen(Detail.PROBLEMS)) == 1


async def test_a_name_may_be_a_clusters_a_pools_or_one_that_an_alert_gives():
    ward = await Ward().begin(("one", "two"))
    for name in ward.names:
        await apply(ward.user, ClusterBuilder(name, name).node_pool("workers"))
    survey, one = await ward.survey(), Key("one", "one")

    async def selected(*only):
        selection = await select(survey, Key(*only))
        return list(selection.clusters), sorted(selection.pools)

    for only in (("", "one"), ("one", ""), ("", "one-one"), ("one-one", "one"), ("one", "ca")):
        assert await selected(*only) == ([one], []), only
    assert await selected("one", "workers") == ([one], [Key("one", "workers")])
    with pytest.raises(CommandError, match="name one of them: one/workers, two/workers"):
        await ward.why("workers")
    with pytest.raises(CommandError, match="there is no HostedCluster three, and no NodePool"):
        await ward.why("three")


async def test_a_pool_without_a_cluster_is_not_left_out():
    ward = await Ward().begin()
    await ward.user.delete(HOSTED_CLUSTER, "one", "one")
    assert [(each.pool, each.code) for each in (await ward.fleet()).problems] == [
        ("one", "HostedClusterNotFound")
    ]


async def test_a_cluster_that_does_not_finish_being_deleted_is_still_reported():
    ward = await Ward().begin()
    await ward.user.patch(HOSTED_CLUSTER, "one", "one", {"metadata": {"finalizers": ["example.com/wait"]}})
    await ward.user.delete(HOSTED_CLUSTER, "one", "one")
    why = await ward.why()
    assert (why.name, why.ok, await ward.codes()) == ("cluster one/one", True, ["ClusterDeleting"])
    await ward.wait(minutes=61)
    assert (await ward.why()).remedies[0].endswith("kubectl -n one describe hostedcluster one")
    assert (await ward.screen())[0].startswith("1 warning")
