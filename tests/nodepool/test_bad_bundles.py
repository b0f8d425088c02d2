import base64
import re
from datetime import UTC, datetime, timedelta

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.names import fnv
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import dig
from hcp_controller.sandbox.objects import bundle, machine_config
from tests.nodepool.fleet import BUNDLE_GUARD
from tests.trust.certificates import armour, der, pem

KEY = "ca-bundle.crt"
A, B = pem("a"), pem("b")
B_LINES = B.splitlines(keepends=True)
AFTER_B = f"line {len(B_LINES) + 1}"
VALID, EXPIRY = "hcp_trust_bundle_valid", "hcp_trust_bundle_expiry_timestamp_seconds"


def b64(data):
    return base64.b64encode(data).decode()


def text(value):
    return {"data": {KEY: value}}


# Most hold a good new certificate too, which must not roll: (ConfigMap, reason, parts of the message)
BAD = [
    (None, "ConfigMapNotFound", ["create it"]),
    ({"data": {"ca.crt": B, "tls.crt": B}}, "KeyNotFound", ["ca.crt, tls.crt"]),
    ({"binaryData": {KEY: b64(B.encode())}}, "KeyInBinaryData", ["under data"]),
    (text(b64(B.encode())), "Base64Encoded", ["line 1", "base64 -d"]),
    (text(""), "BundleEmpty", ["add at least one"]),
    ({"binaryData": {KEY: b64(B.encode() + b"# caf\xe9\n")}}, "NotUTF8", [AFTER_B, "UTF-8"]),
    (text(B + armour(b"pretend key " * 9, "PRIVATE KEY")), "PrivateKeyFound", [AFTER_B, "remove"]),
    (text(B + "".join(B_LINES[:-1])), "MalformedPEM", [AFTER_B, "cut off"]),
    (text(B + "".join(B_LINES[:2] + B_LINES[3:])), "CorruptCertificate", [AFTER_B, "copy it again"]),
    (text(B + armour(der("c"), "TRUSTED CERTIFICATE")), "UnsupportedBlock", [AFTER_B, "openssl x509"]),
    (text(B + armour(der("c"), "PKCS7")), "UnsupportedBlock", [AFTER_B, "openssl pkcs7"]),
]


async def cluster_event(fleet, cluster, reason, saying):
    async def probe():
        events = await fleet.api.events(fleet.namespace, cluster, reason=reason)
        return [event for event in events if saying in event["message"]]

    event, *_ = await fleet.api.eventually(probe)
    assert (event["type"], event["involvedObject"]["kind"]) == ("Warning", "HostedCluster")


async def metric_becomes(fleet, metric, values):
    async def probe():
        series = (await fleet.controller.metrics()).series(metric, namespace=fleet.namespace, configmap="ca")
        assert [sample.value for sample in series] == values
        return True

    await fleet.api.eventually(probe)


async def test_a_bad_bundle_is_explained_rolls_nothing_and_stops_nothing(api, fleet):
    ns = fleet.namespace
    await api.apply(bundle(ns, "ca", A), machine_config(ns, "motd"))
    await fleet.cluster("one", "Agent", "agent", trust_bundle="ca", config=["motd"])
    await fleet.cluster("two", "None", "none", proxy_ca="ca")
    await fleet.start()
    agent = fleet.pools["agent"]

    for replicas, (content, reason, parts) in enumerate(BAD, start=3):
        await api.delete(CONFIG_MAP, ns, "ca")
        if content:
            await api.create(CONFIG_MAP, CONFIG_MAP.new(ns, "ca", **content))
        for pool in fleet.pools.values():
            found = await pool.condition("ValidTrustBundle", False, reason=reason, saying=parts[-1])
            message = found["message"]
            assert all(part in message for part in (f"{ns}/ca", *parts)), message
            assert not re.search("[A-Za-z0-9+/]{20}", message)
            await cluster_event(fleet, pool.guest.name, "InvalidTrustBundle", message)

        async def scaled(replicas=replicas):
            return dig(await agent.deployment(), "spec", "replicas") == replicas

        await agent.edit(replicas=replicas)
        await api.eventually(scaled)
    await fleet.expect_rolled(why="bad bundles")
    await metric_becomes(fleet, VALID, [0])
    await metric_becomes(fleet, EXPIRY, [])

    await api.apply(machine_config(ns, "motd", "changed"))
    await fleet.expect_rolled("agent", why="another input changed meanwhile")
    assert await agent.token_value(BUNDLE_GUARD) == fnv(A), "the last good value stands"

    await api.apply(bundle(ns, "ca", A))
    for pool in fleet.pools.values():
        await pool.condition("ValidTrustBundle", True)
    await fleet.expect_rolled(why="restored")

    await api.apply(bundle(ns, "ca", ""))
    await agent.condition("ValidTrustBundle", False)
    await api.apply(bundle(ns, "ca", B))
    await fleet.expect_rolled("agent", "none", why="repaired with a new CA")


async def test_doubtful_certificates_roll_with_a_warning_and_time_rolls_nothing(api, fleet):
    ns = fleet.namespace
    await api.apply(bundle(ns, "ca", A))
    await fleet.cluster("one", "Agent", "agent", trust_bundle="ca")
    await fleet.cluster("two", "None", "none", proxy_ca="ca")
    await fleet.start()
    past = datetime(2001, 1, 1, tzinfo=UTC)

    for certificate, warning in (
        (pem("zero", serial=0), "serial"),
        (pem("old", not_after=past), "expired"),
        (pem("negative", serial=-5), "serial"),
    ):
        await api.apply(bundle(ns, "ca", A, certificate))
        await fleet.expect_rolled("agent", "none", why=warning)
        for pool in fleet.pools.values():
            await pool.condition("ValidTrustBundle", True, saying=warning)
            await cluster_event(fleet, pool.guest.name, "TrustBundleWarning", warning)

    soon = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3)
    await api.apply(bundle(ns, "ca", A, pem("brief", not_after=soon)))
    await fleet.expect_rolled("agent", "none")
    for pool in fleet.pools.values():
        await pool.condition("ValidTrustBundle", True, saying="expired")
    await fleet.expect_rolled(why="a certificate expired")

    # The two clusters share the series, which leaves with the last of them.
    for cluster, expiry, valid in (("one", [soon.timestamp()], [1]), ("two", [], [])):
        await api.delete(HOSTED_CLUSTER, ns, cluster)
        await fleet.controller.idle()
        await metric_becomes(fleet, EXPIRY, expiry)
        await metric_becomes(fleet, VALID, valid)
