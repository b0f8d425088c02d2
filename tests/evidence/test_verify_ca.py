"""`verify-ca`, as the runbook and a script use it."""

import io
import json

import pytest
import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.sandbox.objects import bundle
from tests.evidence.site import pems

ADDITIONAL, PROXY = "--bundle=additionalTrustBundle", "--bundle=proxyTrustedCA"


async def test_it_vouches_only_for_what_every_selected_node_has(api, site, commands, tmp_path, monkeypatch):
    await site.trust("ca", "old")
    await site.trust("proxy", "proxy")
    await site.cluster("staging", "Agent", "early", trust_bundle="ca", proxy_ca="proxy")
    await site.cluster("production", "Agent", "late", trust_bundle="ca")
    await site.cluster("plain", "Agent", "no-bundle")
    for name in ("staging", "production", "plain"):
        await api.patch(HOSTED_CLUSTER, site.namespace, name, {"metadata": {"labels": {"tier": name}}})
    await site.annotate("production", hold="true")
    await site.run("assist")
    assert await site.missing("old") == {}
    assert (await site.missing("new")).keys() == {"early", "late"}

    await site.trust("ca", "old", "new")
    await site.arrives("new", "-l", "tier=staging")
    assert (site.has("early", "new"), site.has("late", "new")) == (True, False)
    answer = await commands.json("verify-ca", site.file("old", "new"), exits=1)
    [entry] = answer["missing"]
    assert (entry["namespace"], entry["cluster"], entry["pool"]) == (site.namespace, "production", "late")
    status, out, _ = await commands.run("verify-ca", site.file("new"))
    assert (status, "late" in out, "early" in out) == (1, True, False), out

    assert (await site.missing("proxy")).keys() == {"late"}
    assert await site.missing("proxy", PROXY) == {}
    assert (await site.missing("proxy", ADDITIONAL)).keys() == {"early", "late"}
    assert (await site.missing("old", PROXY)).keys() == {"early"}
    for flags in (["-l", "tier=plain"], ["-l", "tier=typo"], ["-l", "tier=production", PROXY]):
        status, out, err = await commands.run("verify-ca", site.file("old"), *flags)
        assert (status, "bundle" in out + err) == (1, True), (flags, out, err)

    await site.annotate("production", hold=None)
    await site.arrives("new", ADDITIONAL)
    assert site.has("late", "new")
    manifest = tmp_path / "ca.yaml"
    manifest.write_text(yaml.safe_dump(json.loads(json.dumps(bundle("any", "ca", pems("old", "new"))))))
    assert (await commands.json("verify-ca", str(manifest)))["ok"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(pems("new").encode())))
    assert (await commands.json("verify-ca", "-"))["ok"]

    await site.controller.stop()
    await site.trust("ca", "old", "new", "newest")
    await site.settle()
    assert (await site.missing("newest")).keys() == {"early", "late"}


@pytest.mark.parametrize("text", [None, "", "not a certificate", pems("old")[:-40]], ids=range(4))
async def test_an_unusable_file_is_a_usage_error(commands, tmp_path, text):
    file = tmp_path / "wanted.pem"
    if text is not None:
        file.write_text(text)
    status, out, err = await commands.run("verify-ca", str(file))
    assert (status, out, "wanted.pem" in err) == (2, "", True), err
