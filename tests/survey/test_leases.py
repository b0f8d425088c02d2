"""What a controller publishes on its Lease, and what the commands make of it."""

import json
from argparse import Namespace
from datetime import UTC, datetime, timedelta

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.api.scope import Mode
from hcp_controller.api.stock import Stock
from hcp_controller.cli.settings import read_options
from hcp_controller.fleet.pools import Pool
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import format_time
from hcp_controller.report.problems.controller import controller_problems
from hcp_controller.report.schedules import fleets_of
from hcp_controller.runtime.leases import LEASE_SOURCES
from hcp_controller.runtime.notice import ANNOTATION, PUBLISHED, Notice, read_notice, signed
from hcp_controller.runtime.options import ClusterOptions, Options, SurveyOptions
from hcp_controller.runtime.survey import Survey
from hcp_controller.runtime.wiring import sources_for


def lease(name="hcp-controller", namespace="ops", age=0, **flags):
    """Renewed in the future unless it has an age, so that no test is too slow for it."""
    renewed = datetime.now(UTC) - timedelta(hours=age or -1)
    spec = {"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": format_time(renewed)}
    bare = LEASE.new(namespace, name, spec=spec | {"leaseTransitions": 3})
    return signed(bare, Notice.of(Options(**flags))) if flags else bare


def cluster(name, **labels):
    return HOSTED_CLUSTER.new("clusters", name, {"labels": labels}, spec={})


def survey_of(*objects, options=None):
    cache = Cache(None, (*sources_for(Options()), *LEASE_SOURCES))
    kinds = {kind.name: kind for kind in (LEASE, HOSTED_CLUSTER, NODE_POOL)}
    for obj in objects:
        cache.wrote(kinds[obj["kind"]], obj | {"metadata": obj["metadata"] | {"resourceVersion": "1"}})
    return Survey(options or SurveyOptions(), None, cache, None, Stock(cache, warn=False))


def problems(*leases, clusters=()):
    found = controller_problems(survey_of(*leases, *clusters), list(clusters), datetime.now(UTC))
    return [f"{each.severity} {each.code}: {each.message}" for each in found]


def test_every_setting_comes_back_as_it_was_and_no_path_is_published(tmp_path):
    options = Options(
        mode="assist",
        cluster_selector="a=b,c!=d,e in (f,g),h notin (i,),j,!k,l=",
        registry_overrides="a.test=b.test/x,a.test/long=c.test",
        managed_service="ARO-HCP",
        default_ingress_domain="apps.test",
        shared_ingress_image="a.test/haproxy",
        quiet_period="1500ms",
        max_concurrent_rollouts=3,
        rollout_deadline="0",
        marker="generated",
        hand_over=True,
        fleet_edits=False,
        gate_routers=True,
        router_gate_timeout="1h5m",
    )
    assert options.model_fields_set == set(PUBLISHED)
    assert read_notice(signed(lease(), Notice.of(options))).options("hcp-controller") == options
    local = {"kubeconfig", "context", "release_dir", "registry_ca_file"}
    assert ClusterOptions.model_fields.keys() - PUBLISHED == local


@pytest.mark.parametrize("takeover", [{"holderIdentity": "older"}, {"leaseTransitions": 4}])
def test_a_replica_that_takes_over_without_a_notice_is_not_credited_with_the_last(takeover):
    taken = lease(mode="observe")
    taken["spec"] |= takeover
    controller = survey_of(taken).controller_of(cluster("one"))
    assert (controller.is_live, controller.settings) == (True, None)


@pytest.mark.parametrize(
    "change",
    [{"format": 2}, {"settings": []}, {"settings": {"mode": "new"}}, {"settings": {"quiet_period": 5}}],
)
def test_a_notice_that_cannot_be_read_leaves_the_settings_unknown(change):
    odd = lease(mode="assist")
    annotations = odd["metadata"]["annotations"]
    annotations[ANNOTATION] = json.dumps(json.loads(annotations[ANNOTATION]) | change)
    [problem] = problems(odd)
    assert problem.startswith("info ControllerSettingsUnknown")


def test_a_flag_or_a_variable_overrides_what_is_published_even_with_the_default(monkeypatch):
    monkeypatch.setenv("HCP_MAX_CONCURRENT_ROLLOUTS", "0")
    given = read_options(SurveyOptions, Namespace())
    published = lease(rollout_deadline="5m", max_concurrent_rollouts=2)
    options = survey_of(published, options=given).options_for(cluster("one"))
    assert (options.rollout_deadline, options.max_concurrent_rollouts) == (timedelta(minutes=5), 0)


def test_each_shard_has_its_own_pools_and_limit():
    clusters = [cluster(name, shard=name) for name in ("east", "west", "none")]
    pools = [NODE_POOL.new("clusters", name, spec={"clusterName": name}) for name in ("east", "west", "none")]
    shards = [
        lease(name, cluster_selector=f"shard={name}", max_concurrent_rollouts=limit)
        for name, limit in (("east", 1), ("west", 2))
    ]
    fleets = fleets_of(survey_of(*shards, *clusters, *pools), map(Pool.of, pools, clusters))
    assert [([key.name for key in each.pools], each.implicit) for each in fleets] == [
        ([name], Options(max_concurrent_rollouts=limit).pacing.policy)
        for name, limit in (("east", 1), ("west", 2), ("none", 0))
    ]
    [problem] = problems(*shards, clusters=clusters)
    assert "no live controller's --cluster-selector matches clusters/none (" in problem


def test_the_controller_that_acts_goes_before_an_observer_and_no_tenant_counts():
    one = cluster("one")
    found = survey_of(one, lease("a", mode="observe"), lease("b", mode="assist"))
    assert found.controller_of(one).mode is Mode.ASSIST
    assert survey_of(one, lease(namespace="clusters-one", mode="assist")).controllers == []


def test_a_lapsed_lease_is_no_controller_and_says_since_when():
    one, lapsed = cluster("one"), lease(age=1, rollout_deadline="5m")
    assert survey_of(lapsed).options_for(one) == SurveyOptions()
    when = lapsed["spec"]["renewTime"].replace("T", " ").replace("Z", " UTC")
    assert problems(lapsed, clusters=[one]) == [
        f"warning NoController: no controller is live: Lease ops/hcp-controller was last renewed at {when}"
    ]
    assert problems(lapsed, lease("successor", mode="assist"), clusters=[one]) == []


def test_the_lease_of_the_first_release_shows_a_live_controller():
    [problem] = problems(lease(), clusters=[cluster("one")])
    assert problem.startswith("info ControllerSettingsUnknown")
