"""`observe` and `assist` on what stock really made, judged by the API server's audit log."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.objects import name_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.stock import live_lease
from tests.nodepool.fleet import BUNDLE_GUARD
from tests.support.paths import needs_recordings
from tests.support.recordings import CASES, FLAGS, Recording, config_documents, proxy_pod
from tests.trust.certificates import pem

pytestmark = needs_recordings

RBAC = "rbac.authorization.k8s.io"


@asynccontextmanager
async def reader(api, user):
    """Lets `user` read everything, and write only Leases."""
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["create", "update"]},
    ]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": user},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
    }
    made = {"clusterroles": {"rules": rules}, "clusterrolebindings": binding}
    for resource, body in made.items():
        await api.request("POST", f"/apis/{RBAC}/v1/{resource}", {"metadata": {"name": user}} | body)
    await api.granted(user, rules[0])
    try:
        yield
    finally:
        for resource in made:
            await api.request("DELETE", f"/apis/{RBAC}/v1/{resource}/{user}")


async def test_observe_only_reports_and_assist_rolls_nothing(api, cluster, controller):
    cases = [Recording(case, api.unique()) for case in CASES]
    mirrored, edited = Recording("agent", api.unique()), cases[CASES.index("agent-proxy")]
    image = proxy_pod(config_documents(mirrored.token["stringData"]["config"]))["spec"]["containers"][0][
        "image"
    ]
    mirrored.set_proxy_image("mirror.example.com/ocp@" + image.partition("@")[2])
    user = api.unique("reader")
    async with reader(api, user):
        for case in (*cases, mirrored):
            await case.apply_stock(api)
        await api.apply(live_lease(mirrored.namespace))
        kubeconfig = cluster.kubeconfig_for(user, groups=())
        observer = await controller(
            *FLAGS, "--mode=observe", "--leader-elect", user=user, kubeconfig=kubeconfig, wait=False
        )
        assistant = await controller(*FLAGS, "--mode=assist")
        await api.eventually(lambda: len(assistant.logs("baseline recorded")) == len(cases) + 1)
        await assistant.idle()
        await assistant.stop()
        writes = [(write.resource, write.namespace) for write in assistant.writes()]
        assert sorted(writes) == sorted(("nodepools", case.namespace) for case in (*cases, mirrored))
        for case in cases:  # that one write was our annotation, which observe is to do without
            patch = {"metadata": {"annotations": {"hcp-controller/state": None}}}
            [pool] = await api.list(NODE_POOL, case.namespace)
            assert "trust-marker" not in str(pool["spec"])
            await api.patch(NODE_POOL, case.namespace, name_of(pool), patch)

        await observer.ready()
        await finds(api, observer, "proxy_image_overridden", mirrored)
        await observer.idle()
        metrics = await observer.metrics()
        assert metrics.total("hcp_nodepool_proxy_image_overridden") == 1
        assert metrics.total("hcp_nodepool_stale") + metrics.total("hcp_nodepool_token_refused") == 0
        assert len(observer.logs("the pool's API-server proxy has an overridden image")) == 1

        await reports_bad_and_edited_bundles(api, observer, edited)
        assert observer.writes() == []
        assert observer.writes("leases")
        assert [request for request in observer.requests() if request.code == 403] == []
        await observer.stop()


async def finds(api, observer, what, case, **labels):
    async def probe():
        return (await observer.metrics()).total(f"hcp_nodepool_{what}", namespace=case.namespace, **labels)

    await api.eventually(probe)


async def reports_bad_and_edited_bundles(api, observer, case):
    expiry = (datetime.now(UTC) + timedelta(days=3)).replace(microsecond=0)
    text = pem("short-lived", not_after=expiry)
    await api.apply(
        objects.bundle(case.namespace, "proxy-ca", "not a certificate"),
        objects.bundle(case.namespace, "user-ca", text),
        objects.bundle(case.control_plane_namespace, "user-ca-bundle", text),
    )
    await finds(api, observer, "stale", case, input="additionalTrustBundle")
    await finds(api, observer, "token_refused", case, guard=BUNDLE_GUARD)
    await observer.idle()
    metrics, here = await observer.metrics(), {"namespace": case.namespace}
    valid = {
        each.labels["configmap"]: each.value for each in metrics.series("hcp_trust_bundle_valid", **here)
    }
    assert valid == {"proxy-ca": 0, "user-ca": 1}
    assert metrics.total("hcp_trust_bundle_expiry_timestamp_seconds", **here) == expiry.timestamp()
    for message, fields in {
        "the pool's nodes may predate an input": {"input": "additionalTrustBundle"},
        "the ignition server would refuse the pool's token": {"guard": BUNDLE_GUARD},
        "a trust bundle is invalid": {"configmap": "proxy-ca"},
        "a certificate in a trust bundle expires soon": {"configmap": "user-ca"},
    }.items():
        assert len(observer.logs(message, level="warning", **fields)) == 1, message
