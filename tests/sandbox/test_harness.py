"""The harness's own checks must be able to fail."""

import json

import pytest

from hcp_controller.sandbox.objects import ClusterBuilder, bundle, secret
from tests.nodepool.fleet import Fleet
from tests.support import programs
from tests.support.logcheck import hosts_in, log_problems
from tests.support.proxy import ALWAYS, delayed_events, stall
from tests.trust.certificates import pem


def test_hosts_are_found_in_specs_urls_and_secrets_but_names_are_not():
    proxy = {"httpProxy": "http://user:pw@squid.corp:3128", "trustedCA": {"name": "ca.example.com"}}
    cluster = ClusterBuilder("a", "b").hosted_cluster(spec={"configuration": {"proxy": proxy}})
    hosts = hosts_in([cluster, secret("a", "c", {"kubeconfig": "server: https://[fd00::7]:6443"})])
    assert {"api.b.example.com", "registry.example.com", "192.0.2.0", "squid.corp", "fd00::7"} <= hosts
    assert not {"ca.example.com", "hypershift.openshift.io"} & hosts


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("plain text", "is not a JSON object"),
        (json.dumps({"error": "cannot reach api.example.com"}), "holds api.example.com"),
        (json.dumps({"backend": "10.96.3.4:443"}), "holds 10.96.3.4"),
        (json.dumps({"exception": "KeyError"}), "holds a traceback"),
    ],
)
def test_a_log_line_that_breaks_a_rule_is_reported(line, problem):
    clean = json.dumps({"event": "rolled", "version": "4.21.0", "resource": "routes.route.openshift.io"})
    assert log_problems([clean, line], {"api.example.com"}) == [f"{problem}: {line}"]


@pytest.mark.parametrize(
    ("required", "outcome"), [("", pytest.skip), ("1", pytest.fail)], ids=["local", "ci"]
)
def test_a_missing_program_skips_but_fails_where_programs_are_required(monkeypatch, required, outcome):
    monkeypatch.setenv("REQUIRE_PROGRAMS", required)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="not on the PATH") as caught:
        programs.program("no-such-program")
    assert caught.type is outcome.Exception


async def test_the_controller_fixture_sees_writes_and_metrics_across_a_restart(api, controller):
    guest = ClusterBuilder(api.unique(), "one", "None")
    await api.apply(guest.complete(), guest.node_pool("workers"))
    running = await controller()
    await running.idle()
    assert [(write.verb, write.code) for write in running.writes("secrets")] == [("create", 201)] * 2
    assert (await running.metrics()).total("controller_runtime_reconcile_total") > 0
    assert running.logs(level="debug")

    running.mark()
    await running.restart()
    await running.idle()
    assert {request.verb for request in running.requests()} >= {"list", "watch"}
    assert running.writes() == []


async def test_idle_waits_for_late_news_and_for_events_that_are_slow_to_post(api, controller, proxy):
    fleet = Fleet(api, await api.namespace(), controller)
    await api.apply(bundle(fleet.namespace, "ca", pem("a")))
    await fleet.cluster("one", "None", "workers", trust_bundle="ca")
    proxy.add(delayed_events(0.5), path="configmaps", watch=True, times=ALWAYS)
    proxy.add(stall(0.5), method="POST", path="/events$", times=ALWAYS)
    running = await controller(kubeconfig=proxy.kubeconfig, user=proxy.user)
    await running.idle()

    await api.apply(bundle(fleet.namespace, "ca", pem("a"), pem("b")))
    await running.idle()
    assert len(await fleet.pools["workers"].events("RolloutStarted")) == 1
