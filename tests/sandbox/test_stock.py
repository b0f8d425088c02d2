from hcp_controller.sandbox import objects
from hcp_controller.sandbox.stock import Stock, fingerprints
from tests.trust.certificates import pem


async def test_nodes_boot_with_what_the_copies_hold(api):
    ns = await api.namespace()
    g = objects.ClusterBuilder(ns, "one")
    await api.apply(
        g.complete(trust_bundle="ca"),
        objects.bundle(ns, "ca", pem("a")),
        g.node_pool("r"),
        g.node_pool("i", upgrade_type="InPlace"),
    )
    s = Stock(api)
    await s.settle(ns)
    for p in "ri":
        assert [n.certificates for n in s.machines.nodes(ns, p)] == [fingerprints(pem("a"))] * 2
    await api.apply(
        objects.bundle(ns, "ca", pem("b")),
        objects.machine_config(ns, "m"),
        g.node_pool("r", config=["m"]),
        g.node_pool("i", upgrade_type="InPlace", config=["m"]),
    )
    await s.settle(ns)
    for p in "ri":
        assert [n.certificates for n in s.machines.nodes(ns, p)] == [fingerprints(pem("b"))] * 2
        assert s.machines.replaced(ns, p) == 2
    assert s.machines.most_at_once == 2
