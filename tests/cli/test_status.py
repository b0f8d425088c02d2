"""`status` names what a cluster waits for, and never lets an old CA go too early."""

import json
import os
import pty
import select
import signal
import subprocess
import sys

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.objects import annotated, bundle, labelled
from hcp_controller.sandbox.standins import ClusterApi
from tests.nodepool.fleet import Fleet

OLD, NEW = new_ca("old").pem, new_ca("new").pem
HOLD, STATE = "hcp-controller/hold", "hcp-controller/state"


async def test_the_old_ca_may_go_only_when_every_node_has_the_new_one(api, controller, commands):
    space = await api.namespace()
    fleet = Fleet(api, space, controller)
    await api.apply(bundle(space, "ca", OLD))
    one = await fleet.cluster("one", "Agent", "a", trust_bundle="ca", proxy_ca="ca")
    two = await fleet.cluster("two", "Agent", "b", trust_bundle="ca")
    await api.apply(labelled(one.hosted_cluster(trust_bundle="ca", proxy_ca="ca"), {"shard": "one"}))
    await api.play(ClusterApi)
    await fleet.start()

    async def shows(phases, current, why_not, *flags):
        status = await commands.json("status", *flags)
        [ca] = status["bundles"]
        assert [pool["phase"] for each in status["clusters"] for pool in each["pools"]] == phases
        assert sum(each["pools"] for each in ca["versions"]) == 2
        assert sum(each["pools"] for each in ca["versions"] if each["current"]) == current
        assert (ca["oldCAMayGo"], ca["whyNot"]) == (not why_not, why_not)
        return [each["waitingFor"] for each in status["clusters"]]

    assert await shows(["Settled"] * 2, 2, "the bundle holds only one certificate") == ["", ""]

    await api.apply(annotated(two.node_pool("b"), {HOLD: "true"}), bundle(space, "ca", OLD, NEW))
    await fleet.expect_rolled("a")
    waits = await api.eventually(lambda: shows(["Settled", "Waiting"], 1, "NodePool b has yet to roll"))
    assert waits[1].endswith(f"held by the annotation {HOLD}")
    # The pool that lacks it belongs to a cluster that was not asked about.
    await shows(["Settled"], 1, "NodePool b has yet to roll", f"{space}/one", "--cluster-selector=shard=one")

    await api.stop_stand_ins()
    await api.apply(annotated(two.node_pool("b"), {HOLD: "false"}))
    await fleet.expect_rolled("b")
    await shows(["Settled", "Rolling"], 1, "NodePool b is still rolling")
    await shows(["Settled", "Stuck"], 1, "NodePool b is still rolling", "--rollout-deadline=1ms")
    await api.play(ClusterApi)
    await api.eventually(lambda: shows(["Settled"] * 2, 2, ""))
    await fleet.controller.kill()

    async def record(state):
        await api.patch(NODE_POOL, space, "b", {"metadata": {"annotations": {STATE: state}}})

    state = json.loads((await fleet.pools["b"].get())["metadata"]["annotations"][STATE])
    await record(json.dumps(state | {"stale": ["additionalTrustBundle"]}))
    await shows(["Settled", "PossiblyStale"], 1, "NodePool b is possibly stale")
    await record(None)
    await shows(["Settled"] * 2, 1, "NodePool b has no record of what its nodes trust", "--mode=observe")
    await api.apply(bundle(space, "ca", "oops"))
    assert f"{space}/ca" in (await shows(["Settled"] * 2, 0, "the bundle is invalid"))[0]


async def test_a_bare_name_a_namespace_or_a_label_selects_and_why_ends_with_what_to_do(api, commands):
    space = await api.namespace()
    fleet = Fleet(api, space, None)
    await api.apply(bundle(space, "ca", "oops"))
    one = await fleet.cluster("one", "Agent", "a", trust_bundle="ca")
    await fleet.cluster("two", "Agent", "b")
    await api.apply(labelled(one.hosted_cluster(trust_bundle="ca"), {"env": "dev"}))

    async def shown(*arguments):
        clusters = (await commands.json("status", *arguments))["clusters"]
        return [pool["name"] for each in clusters for pool in each["pools"]]

    assert await shown("-n", space) == ["a", "b"]
    assert await shown("-n", "elsewhere") == []
    assert await shown("two") == await shown("b", "-n", space) == await shown(f"{space}-two") == ["b"]
    assert await shown("-l", "env=dev", "--problems") == ["a"]
    status, out, _ = await commands.run("why", "a")
    first, *_ = out.splitlines()
    assert (status, first.startswith(f"pool {space}/a: needs attention")) == (0, True)
    assert out.index("InvalidTrustBundle") < out.index("no controller is live") < out.index("What to do:")
    assert (await commands.run("why", f"{space}/a", "-n", "elsewhere"))[0] == 2


async def test_watch_redraws_a_terminal_until_interrupted(api, cluster, release_dir):
    space = await api.namespace()
    await api.apply(bundle(space, "ca", OLD))
    await Fleet(api, space, None).cluster("one", "Agent", trust_bundle="ca")
    ours, theirs = pty.openpty()
    flags = f"--kubeconfig={cluster.kubeconfig}", f"--release-dir={release_dir}"
    command = [sys.executable, "-m", "hcp_controller", "status", "--watch", *flags]
    screen = bytearray()

    def appears(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return text.encode() in screen

    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "PYTHONUTF8": "1"}
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    try:
        await api.eventually(lambda: appears("━" * 20))
        await api.apply(bundle(space, "ca", "oops"))
        await api.eventually(lambda: appears("must stay: the bundle is invalid"))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert appears("\x1b[2K")  # a line erased, not a second table below the first
        assert not appears("Traceback")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


async def test_each_failure_is_one_line_that_names_its_cause(cluster, commands):
    closed = cluster.kubeconfig_for("anybody", server="https://127.0.0.1:1")
    for arguments, cause in (
        ([f"--kubeconfig={closed}"], "API server"),
        ([f"--kubeconfig={cluster.kubeconfig_for('nobody', groups=())}"], "permission to list"),
        (["--watch"], "permission to list and watch"),
        (["clusters/absent"], "there is no HostedCluster clusters/absent"),
    ):
        status, out, err = await commands.run("status", *arguments)
        assert (status, out, len(err.splitlines())) == (1, "", 1), err
        assert cause in err
