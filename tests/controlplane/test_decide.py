"""The gate, the pod template and the component's status, without an API server."""

import hashlib
import json
from datetime import timedelta

import pytest

from hcp_controller.controlplane.components.plan import status_steps
from hcp_controller.controlplane.decide import decide
from hcp_controller.controlplane.router import manifests
from hcp_controller.controlplane.snapshot import ControlPlaneSettings, RouterObjects
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.diff import merge_patch, without_nulls
from hcp_controller.kube.objects import format_time
from hcp_controller.release.model import Release, ReleaseError
from hcp_controller.release.overrides import Overrides
from hcp_controller.sandbox.objects import merged
from tests.controlplane.snapshots import GUEST, NOW, RELEASE, published, snapshot

COUNTS = dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas", "availableReplicas"), 1)


def plan_for(objects=None, **options):
    (plan,) = decide(snapshot(published() if objects is None else objects, **options), NOW).components
    return plan


def wanted(plan):
    return {step.kind.name: step.wanted for step in plan.steps}


def reported(plan, workload=None, failure=None):
    status = status_steps(plan, workload or plan.workload, failure, NOW)[-1].wanted
    return {"status": without_nulls(status)}


def verdict(component):
    condition = find_condition(component, "RolloutComplete")
    return condition["status"], condition["reason"]


def rolled_out():
    deployment = without_nulls(wanted(plan_for())["Deployment"])
    done = {"metadata": {"generation": 1}, "status": {"observedGeneration": 1, **COUNTS}}
    return RouterObjects(deployment=merged(deployment, done), replica_sets=1)


def test_a_missing_route_holds_back_the_deployment_and_is_named():
    absent = {"Route/kube-apiserver-internal", "Service/ignition-server-proxy"}
    decision = decide(snapshot(published(without=absent)), NOW)
    (plan,) = decision.components
    assert list(wanted(plan)) == ["ConfigMap"]
    assert verdict(reported(plan)) == ("False", "WaitingForRoutes")
    assert find_condition(reported(plan), "RolloutComplete")["message"] == (
        "Waiting for Routes: ignition-server (Service ignition-server-proxy not found), "
        "kube-apiserver-internal (not found)"
    )
    samples = {sample.gauge.name: sample.value for sample in decision.samples}
    assert samples == {"hcp_router_missing_routes": 2, "hcp_router_replicasets": 0}


def test_a_balancer_without_an_address_holds_back_a_new_router_but_not_a_running_one():
    objects = published(without={"Service/router"})
    plan = plan_for(objects)
    assert list(wanted(plan)) == ["ConfigMap"]
    assert verdict(reported(plan)) == ("False", "WaitingForInfrastructure")
    assert verdict(reported(plan_for(objects, router=rolled_out()))) == ("True", "AsExpected")


def test_the_config_map_is_written_before_the_deployment():
    assert list(wanted(plan_for())) == ["ConfigMap", "Deployment", "PodDisruptionBudget"]


def test_a_running_router_is_untouched_by_a_lost_route_which_is_announced_once():
    objects, router = published(without={"Route/oauth"}), rolled_out()
    plan = plan_for(objects, router=router)
    assert merge_patch(router.deployment, wanted(plan)["Deployment"]) == {}
    assert [event.message for event in plan.events] == ["Routes left out: oauth (not found)"]
    assert plan_for(objects, router=router, component=reported(plan)).events == ()


def test_a_release_with_the_same_router_image_rolls_nothing():
    router = rolled_out()
    plan = plan_for(
        spec={"releaseImage": "other"}, release=Release("4.22.0", RELEASE.images, {}), router=router
    )
    assert merge_patch(router.deployment, wanted(plan)["Deployment"]) == {}
    assert reported(plan)["status"]["version"] == "4.22.0"


def test_the_pod_template_is_the_one_that_clusters_already_run():
    """Changing this hash restarts every router on upgrade, so the release notes must say so."""
    plane = snapshot(spec={"controllerAvailabilityPolicy": "HighlyAvailable"}).plane
    template = manifests.deployment(plane, RELEASE.images["haproxy-router"])
    text = json.dumps(without_nulls(template["spec"]["template"]), sort_keys=True)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "b35d922e1985524f"
    assert "$$" not in text and "$(" not in text  # the kubelet would rewrite them


def test_the_image_comes_from_the_mirror():
    settings = ControlPlaneSettings(overrides=Overrides.parse("registry.example.com=mirror.example.com"))
    pod = wanted(plan_for(settings=settings))["Deployment"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "mirror.example.com/router@sha256:1"


@pytest.mark.parametrize(
    ("release", "failure", "reason"),
    [
        (None, None, "WaitingForRelease"),
        (ReleaseError("unlisted"), None, "ReconciliationError"),
        (Release("4.22.0", {}, {}), None, "ReconciliationError"),
        (RELEASE, "refused", "ReconciliationError"),
    ],
)
def test_a_new_generation_that_was_not_applied_is_seen_but_not_complete(release, failure, reason):
    router = rolled_out()
    before = reported(plan_for(router=router))
    assert verdict(before) == ("True", "AsExpected")
    plan = plan_for(metadata={"generation": 2}, release=release, router=router, component=before)
    after = reported(plan, failure=failure)
    assert (after["status"]["observedGeneration"], verdict(after)) == (2, ("False", reason))
    assert "version" not in after["status"]


def test_completeness_is_judged_on_the_deployment_as_just_written():
    router = rolled_out()
    rewritten = merged(router.deployment, {"metadata": {"generation": 2}})
    assert verdict(reported(plan_for(router=router), rewritten)) == ("False", "WaitingForRolloutComplete")


@pytest.mark.parametrize("release", [RELEASE, ReleaseError("unlisted")])
@pytest.mark.parametrize("absent", [None, "Route/ignition-server", "Service/router"])
def test_reading_the_release_again_after_a_restart_changes_no_status(release, absent):
    options = {"router": rolled_out()} if absent is None else {"objects": published(without={absent})}
    before = reported(plan_for(release=release, **options))
    assert merge_patch(before, reported(plan_for(release=None, component=before, **options))) == {}


def test_a_pause_stops_every_write_until_it_ends_and_shows_as_staleness():
    end = NOW + timedelta(hours=1)
    paused = snapshot(
        published(),
        spec={"pausedUntil": format_time(end)},
        metadata={"generation": 2},
        component={"status": {"observedGeneration": 1}},
    )
    decision = decide(paused, NOW)
    assert (decision.publishing, decision.steps, decision.components, decision.look_again) == (
        (),
        (),
        (),
        end,
    )
    assert [s.value for s in decision.samples if s.gauge.name == "hcp_component_stale"] == [1]
    assert len(decide(paused, end).components) == 1


def test_a_control_plane_that_is_being_deleted_gets_nothing():
    decision = decide(snapshot(published(), metadata={"deletionTimestamp": format_time(NOW)}), NOW)
    assert (decision.publishing, decision.steps, decision.components) == ((), (), ())


def test_an_unused_router_is_removed_but_not_a_stranger_of_the_same_name():
    router = RouterObjects(deployment=rolled_out().deployment, config_map={"metadata": {"name": "router"}})
    services = GUEST.hosted_control_plane()["spec"]["services"]
    services[0]["servicePublishingStrategy"] = {"type": "LoadBalancer"}
    decision = decide(snapshot(spec={"services": services}, router=router, component={"status": {}}), NOW)
    assert [step.kind.name for step in decision.steps] == ["Deployment", "ControlPlaneComponent"]


def test_a_mistake_in_the_spec_removes_no_router():
    decision = decide(snapshot(spec={"services": []}, router=rolled_out(), component={"status": {}}), NOW)
    assert decision.steps == ()
