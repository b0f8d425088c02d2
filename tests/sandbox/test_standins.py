"""The stand-ins and builders, against the real API server."""

import pytest
import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE_DEPLOYMENT, MACHINE_SET
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, SECRET, SERVICE, STATEFUL_SET
from hcp_controller.kube.objects import dig, secret_text
from hcp_controller.sandbox.apply import KNOWN_KINDS, kind_of
from hcp_controller.sandbox.objects import ClusterBuilder, annotated, bundle, machine_config, pull_secret
from hcp_controller.sandbox.standins import ClusterApi, Copier, InPlaceUpgrader, Kubelet, LoadBalancer

TARGET = "hypershift.openshift.io/nodePoolTargetConfigVersion"
CURRENT = "hypershift.openshift.io/nodePoolCurrentConfigVersion"


def machines(kind, namespace, user_data, replicas=2):
    template = {"clusterName": "c", "bootstrap": {"dataSecretName": user_data}, "infrastructureRef": {}}
    spec = {"clusterName": "c", "replicas": replicas, "selector": {}, "template": {"spec": template}}
    return kind.new(namespace, "pool", spec=spec)


async def reaches(api, kind, namespace, name, path, value):
    async def probe():
        assert dig(await api.get(kind, namespace, name), *path) == value
        return True

    await api.eventually(probe)


def test_the_plural_of_every_known_kind_is_guessed_right():
    assert [kind_of(kind.new("a", "b")) for kind in KNOWN_KINDS] == list(KNOWN_KINDS)


@pytest.mark.parametrize("platform", ["Agent", "None"])
async def test_the_crds_accept_every_built_object_and_prune_no_field(api, platform):
    guest = ClusterBuilder(api.unique(), "one", platform)
    await api.apply(guest.namespaces())
    for obj in [
        *guest.prerequisites(),
        guest.hosted_cluster(trust_bundle="ca", proxy_ca="proxy-ca"),
        machine_config(guest.namespace, "motd"),
        guest.node_pool("replace", config=["motd"]),
        guest.node_pool("in-place", upgrade_type="InPlace"),
        guest.hosted_control_plane(forward_metrics=True),
        *guest.routes_and_services(),
    ]:
        kind = kind_of(obj)
        path = kind.path(obj["metadata"]["namespace"])
        await api.request("POST", path, obj, query={"fieldValidation": "Strict", "dryRun": "All"})
        await api.apply(obj)
    stored = await api.get(HOSTED_CLUSTER, guest.namespace, "one")
    assert stored["status"]["ignitionEndpoint"] == "ignition.one.example.com"
    assert {"ignition.one.example.com", "api.one.hypershift.local", "registry.example.com"} <= api.hosts


async def test_cluster_api_counts_a_new_template_as_a_rollout_but_not_scaling(api):
    namespace = await api.namespace()
    capi = await api.play(ClusterApi)
    for user_data, replicas in [("a", 2), ("a", 3), ("b", 3), ("a", 4)]:
        await api.apply(machines(MACHINE_DEPLOYMENT, namespace, user_data, replicas))
    await reaches(api, MACHINE_DEPLOYMENT, namespace, "pool", ["status", "updatedReplicas"], 4)
    assert capi.rollouts(namespace, "pool") == 2


async def test_cluster_api_leaves_a_rollout_unfinished_until_its_delay_is_over(api):
    namespace = await api.namespace()
    capi = ClusterApi(api, delay=3600)
    for user_data, updated in [("a", 2), ("b", 0)]:
        await api.apply(machines(MACHINE_DEPLOYMENT, namespace, user_data))
        await capi.step()
        assert (await api.get(MACHINE_DEPLOYMENT, namespace, "pool"))["status"]["updatedReplicas"] == updated
    assert capi.most_at_once == 1


async def test_the_upgrader_brings_a_machine_set_to_its_target_after_the_delay(api):
    namespace = await api.namespace()
    upgrader = await api.play(InPlaceUpgrader, delay=0.2)
    for version in "ab":
        await api.apply(annotated(machines(MACHINE_SET, namespace, version), {TARGET: version}))
        await reaches(api, MACHINE_SET, namespace, "pool", ["metadata", "annotations", CURRENT], version)
    assert upgrader.rollouts(namespace, "pool") == 1


@pytest.mark.parametrize("kind", [DEPLOYMENT, STATEFUL_SET], ids=lambda kind: kind.name)
async def test_with_the_kubelet_the_controller_manager_completes_a_workload(api, kind):
    namespace = await api.namespace()
    await api.play(Kubelet)
    pod = {"priorityClassName": "hypershift-api-critical", "containers": [{"name": "c", "image": "none"}]}
    template = {"metadata": {"labels": {"app": "a"}}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": template}
    await api.apply(kind.new(namespace, "a", spec=spec))
    await reaches(api, kind, namespace, "a", ["status", "availableReplicas"], 2)


async def test_the_load_balancer_serves_only_services_that_ask_for_one(api):
    guest = ClusterBuilder(api.unique(), "one")
    balanced = guest.service("kube-apiserver", spec={"type": "LoadBalancer"})
    await api.apply(guest.namespaces(), balanced, guest.service("oauth-openshift"))
    await LoadBalancer(api).step()
    services = await api.list(SERVICE, guest.control_plane_namespace)
    assert [dig(service, "status", "loadBalancer", "ingress") for service in services] == [
        [{"hostname": LoadBalancer.hostname(guest.control_plane_namespace, "kube-apiserver")}],
        None,
    ]


async def test_the_copier_follows_both_bundles_and_the_pull_secret(api):
    guest = ClusterBuilder(api.unique(), "one")
    plane = guest.control_plane_namespace
    await api.play(Copier)
    await api.apply(guest.complete(trust_bundle="ca", proxy_ca="proxy"))
    for text in ("old", "new"):
        await api.apply(pull_secret(guest.namespace, guest.pull_secret_name, f'{{"{text}": 1}}'))
        await api.apply(bundle(guest.namespace, "ca", text), bundle(guest.namespace, "proxy", text.upper()))

    async def copied():
        server = await api.get(CONFIG_MAP, plane, "machine-config-server")
        manifest = yaml.safe_load(dig(server, "data", "user-ca-bundle-config.yaml", default=""))
        assert dig(manifest, "data", "ca-bundle.crt") == "new\nNEW"
        assert dig(await api.get(CONFIG_MAP, plane, "user-ca-bundle"), "data") == {"ca-bundle.crt": "new"}
        return secret_text(await api.get(SECRET, plane, "pull-secret"), ".dockerconfigjson") == '{"new": 1}'

    await api.eventually(copied)
