"""Components from `--components-dir`, and the status that each gets."""

import json

import pytest
import yaml

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CONTROL_PLANE
from hcp_controller.cli.main import main
from hcp_controller.controlplane.components.definition import load_components
from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, POD_DISRUPTION_BUDGET, SERVICE, STATEFUL_SET
from hcp_controller.kube.objects import dig
from hcp_controller.sandbox.objects import ClusterBuilder, merged
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, component_image, release_image
from hcp_controller.sandbox.standins import Kubelet, LoadBalancer
from tests.support.proxy import ALWAYS, Proxy, delayed_events


def workload(name, *, needs="", kind=DEPLOYMENT, container=None, pod=None, annotations=None, **spec):
    containers = [{"name": "main", "image": "cli", **(container or {})}]
    template = {
        "metadata": {"labels": {"app": name}, "annotations": annotations},
        "spec": {"containers": containers, **(pod or {})},
    }
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    return kind.new("", name, {"annotations": {"hcp-controller/depends-on": needs}}, spec=spec)


def write(folder, *files):
    for number, objects in enumerate(files):
        (folder / f"{number}.yaml").write_text(yaml.safe_dump_all(objects))
    return f"--components-dir={folder}"


async def install(api):
    guest = ClusterBuilder(api.unique(), "one")
    await api.play(LoadBalancer)
    await api.apply(guest.namespaces(), guest.hosted_control_plane())
    return guest.control_plane_namespace


async def verdict(api, namespace, name, reason, generation=1):
    async def seen():
        return (
            dig(await api.get(CONTROL_PLANE_COMPONENT, namespace, name), "status", "observedGeneration")
            == generation
        )

    await api.eventually(seen)
    return await api.condition(CONTROL_PLANE_COMPONENT, namespace, name, "RolloutComplete", reason=reason)


def report(key, *, available="True", complete="True", **status):
    stamp = {"reason": "Reported", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    conditions = [
        {"type": "Available", "status": available} | stamp,
        {"type": "RolloutComplete", "status": complete} | stamp,
    ]
    status = {"conditions": conditions, "version": NEW_VERSION, "observedGeneration": 2} | status
    status = {field: value for field, value in status.items() if value is not None}
    return CONTROL_PLANE_COMPONENT.new(*key, spec={}, status=status)


def test_a_cycle_stops_start_up_and_is_named(tmp_path, capsys):
    flag = write(tmp_path, [workload("a", needs="b")], [workload("b", needs="c")], [workload("c", needs="a")])
    assert main(["run", flag, f"--kubeconfig={tmp_path / '0.yaml'}"]) == 2
    assert "dependency cycle: a -> b -> c -> a" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("objects", "problem"),
    [
        ([workload("router")], "already taken by the built-in router"),
        ([workload("a", needs="A/b")], "must list names of components"),
        ([workload("a", container={"image": None})], "each container needs an image"),
        (
            [workload("a", annotations={"scrape": True})],
            "spec.template.metadata.annotations must be a string",
        ),
        ([workload("a"), SERVICE.new("", "a")], "a Service needs a spec"),
        ([workload("a"), SERVICE.new("", "a", spec={"ports": [80]})], "needs a port number"),
        ([workload("a"), CONFIG_MAP.new("", "a", data={"port": 80})], "data must be a string"),
        ([], "the file is empty"),
        ([None, None], "the file is empty"),
        ([workload("a", pod={"tolerations": ["infra"]})], "each item of tolerations must be a mapping"),
        ([workload("a", container={"resources": "small"})], "resources must be a mapping"),
        ([CONFIG_MAP.new("", "a")], "exactly one Deployment or StatefulSet"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_file_and_fault(tmp_path, objects, problem):
    write(tmp_path, objects)
    with pytest.raises(ValueError, match=rf"^0\.yaml: .*{problem}"):
        load_components(tmp_path)


async def test_components_start_in_order_once_their_dependencies_count(api, controller, tmp_path):
    faults = {
        "behind": {"observedGeneration": 1},
        "down": {"available": "False"},
        "old": {"version": OLD_VERSION},
        "rolling": {"complete": "False"},
        "unknown": {"observedGeneration": None},
    }
    pinned = {"initContainers": [{"name": "first", "image": "registry.example.com/tools:1"}]}
    flag = write(
        tmp_path,
        [workload("web", needs="db, router", pod=pinned)],
        [
            workload(
                "db",
                needs=",".join([*faults, "absent", "good"]),
                kind=STATEFUL_SET,
                container={"image": "etcd"},
            )
        ],
        [workload("lacking", container={"image": "no-such-image"})],
        [workload("refused", pod={"restartPolicy": "Never"})],
    )
    namespace = await install(api)
    await api.patch(HOSTED_CONTROL_PLANE, namespace, "one", {"spec": {"labels": {"team": "a"}}})
    await api.apply([report((namespace, name), **fault) for name, fault in (faults | {"good": {}}).items()])
    await controller(flag, "--registry-overrides=registry.example.com/ocp=mirror.example.com/ocp")
    waiting = await verdict(api, namespace, "db", "WaitingForDependencies", 2)
    assert waiting["message"] == "Waiting for dependencies: absent, behind, down, old, rolling, unknown"
    assert "no-such-image" in (await verdict(api, namespace, "lacking", "ReconciliationError", 2))["message"]
    assert "restartPolicy" in (await verdict(api, namespace, "refused", "ReconciliationError", 2))["message"]
    assert await api.get(STATEFUL_SET, namespace, "db") is None

    await api.apply([report((namespace, name)) for name in (*faults, "absent")])
    await verdict(api, namespace, "db", "WaitingForRolloutComplete", 2)
    waiting = await verdict(api, namespace, "web", "WaitingForDependencies", 2)
    assert waiting["message"] == "Waiting for dependencies: db, router"
    assert await api.get(DEPLOYMENT, namespace, "web") is None

    await api.play(Kubelet)
    await verdict(api, namespace, "web", "AsExpected", 2)
    assert (await api.get(CONTROL_PLANE_COMPONENT, namespace, "web"))["status"]["version"] == NEW_VERSION
    pod = dig(await api.get(DEPLOYMENT, namespace, "web"), "spec", "template", "spec")
    assert pod["containers"][0]["image"] == component_image(NEW_VERSION, "cli").replace(
        "registry.", "mirror."
    )
    assert pod["initContainers"][0]["image"] == "registry.example.com/tools:1"


async def test_manifests_that_the_server_rewrites_settle_and_removed_fields_leave(api, controller, tmp_path):
    container = {"resources": {"requests": {"cpu": 0.5}}, "tty": False, "env": [{"name": "A", "value": ""}]}
    pod = {"hostNetwork": False, "subdomain": "", "nodeSelector": {"role": "infra"}}
    port = {"name": "", "port": 80, "targetPort": 8080, "nodePort": 0, "protocol": ""}
    service = {"clusterIP": "", "publishNotReadyAddresses": False, "selector": {"app": "web", "tier": ""}}
    selector = {"matchLabels": {"app": "web"}}
    flag = write(
        tmp_path,
        [
            workload(
                "web",
                container=container,
                pod=pod,
                annotations={"a": "b"},
                paused=False,
                revisionHistoryLimit=1,
            ),
            SERVICE.new("", "web", spec=service | {"ports": [port]}),
            CONFIG_MAP.new("", "web", data={"empty": ""}),
            POD_DISRUPTION_BUDGET.new("", "web", spec={"selector": selector, "minAvailable": 0}),
        ],
    )
    namespace = await install(api)
    await api.play(Kubelet)
    running = await controller(flag)
    for name in ("web", "router"):
        await verdict(api, namespace, name, "AsExpected")
    resources = (await api.get(CONTROL_PLANE_COMPONENT, namespace, "web"))["status"]["resources"]
    assert [each["kind"] for each in resources] == ["Service", "ConfigMap", "PodDisruptionBudget"]
    await running.idle()
    running.mark()
    await running.restart()
    await running.idle()
    assert running.writes() == []

    await running.stop()
    restarted = {"kubectl.kubernetes.io/restartedAt": "today"}
    await api.patch(
        DEPLOYMENT, namespace, "web", {"spec": {"template": {"metadata": {"annotations": restarted}}}}
    )
    write(
        tmp_path,
        [
            workload("web"),
            SERVICE.new("", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}),
            CONFIG_MAP.new("", "web"),
            POD_DISRUPTION_BUDGET.new("", "web", spec={"selector": selector, "maxUnavailable": 1}),
        ],
    )
    await running.start()
    await api.eventually(lambda: running.writes("deployments"))
    await running.idle()
    spec = (await api.get(DEPLOYMENT, namespace, "web"))["spec"]
    (main_container,) = spec["template"]["spec"]["containers"]
    assert main_container["resources"] == {} and "env" not in main_container
    assert "nodeSelector" not in spec["template"]["spec"]
    assert (spec["template"]["metadata"]["annotations"], spec["revisionHistoryLimit"]) == (restarted, 10)
    spec = (await api.get(SERVICE, namespace, "web"))["spec"]
    assert (spec["selector"], spec["ports"][0]["targetPort"]) == ({"app": "web"}, 80)
    assert "data" not in await api.get(CONFIG_MAP, namespace, "web")
    assert "minAvailable" not in (await api.get(POD_DISRUPTION_BUDGET, namespace, "web"))["spec"]
    assert len(running.writes("deployments")) == 1

    await api.patch(DEPLOYMENT, namespace, "web", {"spec": {"replicas": 2}})
    await api.eventually(lambda: len(running.writes("deployments")) == 2)
    assert (await api.get(DEPLOYMENT, namespace, "web"))["spec"]["replicas"] == 1


async def test_a_lagging_store_never_makes_a_new_generation_look_complete(api, cluster, controller, tmp_path):
    flag = write(tmp_path, [workload("db")], [workload("web", needs="db")])
    namespace = await install(api)
    await api.play(Kubelet)
    async with Proxy(cluster) as proxy:
        proxy.add(delayed_events(0.3), path="controlplanecomponents", watch=True, times=ALWAYS)
        running = await controller(flag, kubeconfig=proxy.kubeconfig, user=proxy.user)
        for name in ("router", "db", "web"):
            await verdict(api, namespace, name, "AsExpected")
        await api.stop_stand_ins()  # no later rollout can finish
        for watch in proxy.watches("deployments"):
            watch.silence()
        changes = ({"releaseImage": release_image(OLD_VERSION)}, {"pausedUntil": "false"})
        for generation, change in enumerate(changes, 2):
            await api.patch(HOSTED_CONTROL_PLANE, namespace, "one", {"spec": change})
            await verdict(api, namespace, "db", "WaitingForRolloutComplete", generation)
            await verdict(api, namespace, "web", "WaitingForDependencies", generation)
        await running.stop()

    for name in ("router", "db", "web"):
        component, complete_at = {}, set()
        for request in proxy.writes():
            if request.path.endswith(f"/controlplanecomponents/{name}/status"):
                component = merged(component, json.loads(request.body))
                if is_true(component, "RolloutComplete"):
                    complete_at.add(component["status"]["observedGeneration"])
        assert complete_at == {1}, name
        assert (component["status"]["observedGeneration"], component["status"]["version"]) == (3, NEW_VERSION)
    assert (await api.get(DEPLOYMENT, namespace, "web"))["metadata"]["generation"] == 1


async def test_a_misspelt_field_is_named_rather_than_dropped(api, controller, tmp_path):
    service = SERVICE.new("", "web", spec={"ports": [{"port": 80}], "sesionAffinity": "ClientIP"})
    flag = write(tmp_path, [workload("web"), service], [workload("job", container={"comand": ["true"]})])
    namespace = await install(api)
    await controller(flag)
    for name, field in (("web", "sesionAffinity"), ("job", "comand")):
        assert field in (await verdict(api, namespace, name, "ReconciliationError"))["message"]
        assert await api.get(DEPLOYMENT, namespace, name) is None
