"""`doctor` on a real API server, where only stock's stand-ins have ever run."""

import pytest

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE, NODE_POOL, ROUTE
from hcp_controller.controlplane.stock_gate.record import CLOSED, GATE
from hcp_controller.kube.kinds import NAMESPACE
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.objects import ClusterBuilder, bundle, labelled, namespace
from hcp_controller.sandbox.releases import component_image
from hcp_controller.sandbox.standins import Kubelet
from hcp_controller.sandbox.stock import Stock, configs, names
from hcp_controller.sandbox.stock.planes import ControlPlanes

ROOT, NEXT = new_ca("Corporate Root").pem, new_ca("Next Root").pem
FIELDS = {"severity", "code", "namespace", "cluster", "message", "remedy"}


async def install(api, space, name, *pems):
    guest = ClusterBuilder(space, name)
    await api.apply(
        bundle(space, name, *pems), guest.complete(trust_bundle=name), guest.node_pool(name, replicas=1)
    )
    return guest


async def publish(api, space):
    await api.play(Kubelet)
    planes = ControlPlanes(api)

    async def all_are_available():
        await planes.step(space)
        found = [
            each
            for each in await api.list(HOSTED_CONTROL_PLANE)
            if each["metadata"]["namespace"].startswith(f"{space}-")
        ]
        return all(each["status"]["ready"] for each in found)

    await api.eventually(all_are_available)


@pytest.fixture
async def close_gate(api):
    closed = []

    async def close(name):
        closed.append(name)
        await api.apply(labelled(namespace(name), {GATE: CLOSED}))

    yield close
    for name in closed:  # namespaces outlast the test
        await api.patch(NAMESPACE, "", name, {"metadata": {"labels": {GATE: None}}})


async def test_a_healthy_fleet_passes_and_each_risk_is_found(api, commands, close_gate, monkeypatch):
    space, stock = await api.namespace(), Stock(api)
    well = await install(api, space, "well", ROOT)
    await api.apply(labelled(well.hosted_cluster(trust_bundle="well"), {"tier": "well"}))
    await install(api, space, "edited", ROOT)
    await install(api, space, "expiring", ROOT, new_ca("Old Root", days=25).pem)
    await install(api, space, "glued", ROOT.rstrip(), NEXT)
    broken = await install(api, space, "routed", ROOT)
    await stock.settle(space)
    # As an older HyperShift made a pool under --registry-overrides.
    monkeypatch.setattr(
        configs, "component_image", lambda *of: component_image(*of).replace("registry.", "mirror.")
    )
    elsewhere = await api.namespace()
    await install(api, elsewhere, "mirrored", ROOT)
    await stock.settle(elsewhere)
    await api.patch(
        NODE_POOL, elsewhere, "mirrored", {"metadata": {"annotations": {names.CANONICAL_IMAGES: None}}}
    )
    await publish(api, space)

    await api.apply(bundle(space, "edited", ROOT, NEXT))
    await stock.copier.step(space)
    await api.delete(ROUTE, broken.control_plane_namespace, "ignition-server")
    await close_gate(broken.control_plane_namespace)

    healthy = await commands.json("doctor", "-l", "tier=well")
    assert [(each["code"], each["cluster"]) for each in healthy["findings"]] == [("NoController", "")]
    status, out, _ = await commands.run("doctor", "-l", "tier=well", "--fail-on=warning")
    assert (status, out.splitlines()[0]) == (1, "Nothing is critical: 1 warning.")

    findings = (await commands.json("doctor", exits=1))["findings"]
    assert all(each.keys() >= FIELDS and each["remedy"] for each in findings)
    assert {(each["cluster"], each["code"], each["severity"]) for each in findings} >= {
        ("", "NoController", "warning"),
        ("edited", "NodesMayLackCA", "warning"),
        ("edited", "TokenRefused", "critical"),
        ("expiring", "CAExpiring", "warning"),
        ("glued", "MisreadableBundle", "warning"),
        ("mirrored", "ProxyImageOverridden", "warning"),
        ("routed", "RouterMissingRoute", "critical"),
        ("routed", "RouterGateStuck", "warning"),
    }
    status, page, _ = await commands.run("doctor", "-n", space, "-o", "html")
    assert (status, "CN=Old Root" in page, "mirrored" in page) == (1, True, False)
    status, out, err = await commands.run("doctor", "-n", "mistyped")
    assert (status, out, "no HostedCluster matches" in err) == (1, "", True)
