import base64
import json
import random
import re
from dataclasses import dataclass

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hcp_controller.sandbox.apply import KNOWN_KINDS
from hcp_controller.telemetry.hosts import host_token
from hcp_controller.telemetry.redaction import redact, redact_event

seeded = settings(derandomize=True, deadline=None, max_examples=200)

label = st.from_regex(r"[a-z0-9]{1,8}(-[a-z0-9]{1,5})?", fullmatch=True)
tld = st.sampled_from(["com", "io", "local", "svc", "py", "sh", "zip", "name", "internal", "xn--p1ai", "qq"])
hostnames = st.builds(
    lambda labels, end: ".".join([*labels, end]), st.lists(label, min_size=1, max_size=4), tld
)
hosts = st.one_of(hostnames, hostnames.map(str.upper), st.ip_addresses().map(str).filter(lambda a: a != "::"))
FRAMES = ["{}", "dial {}: refused", "({})", "'{}'", "to {}.", "[{}]:6443", "a={},b", "x\n{}\ny", "{}/path"]


def fields(**event):
    return redact_event(None, "info", event)


@seeded
@given(hosts, st.sampled_from(FRAMES))
def test_any_host_becomes_its_token_and_the_rest_stays(host, frame):
    assert redact(frame.format(host)) == frame.format(host_token(host))


@seeded
@given(hosts, st.sampled_from(["", "user:p%40ss@"]), st.sampled_from(["", ":6443", "/a?token=b"]))
def test_a_url_leaves_only_the_token_of_its_host(host, user, tail):
    authority = f"[{host}]" if ":" in host else host
    assert redact(f"https://{user}{authority}{tail}") == f"<url>{redact(host)}"


@seeded
@given(st.text(max_size=20), st.text(max_size=20), st.sampled_from(["api.zq7corp.test", "10.91.82.73"]))
def test_no_neighbouring_text_shields_a_host(before, after, host):
    assert host not in redact(before + host + after)


@seeded
@given(
    st.recursive(
        st.sampled_from(["zq7.test", b"zq7.test", OSError("zq7.test"), {"zq7.test"}]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "zq7.test"]), inner),
        max_leaves=6,
    )
)
def test_no_nesting_shields_a_host(value):
    assert "zq7" not in json.dumps(fields(detail=value))


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_random_keys_are_removed(encode):
    rng = random.Random(1)
    for _ in range(1000):
        assert redact(encode(rng.randbytes(rng.randrange(24, 90))).decode()) == "<redacted>"


@pytest.mark.parametrize(
    "text",
    [
        "Cannot connect to host zq7:443 ssl:default",
        "ConnectionKey(host='zq7', port=443)",
        '{"host":"zq7"}',
        '{\\"hostname\\": \\"zq7\\"}',
        "Host: zq7",
        "Connect call failed ('zq7', 443)",
        "certificate is not valid for 'zq7'.",
        "status.zq7.com",
        "metadata.zq7.internal",
        "/etc/tls/api.zq7.com.crt",
        "zq7.py",
        "zq7.hypershift.openshift.io",
        "4.21.0.zq7.com",
        "zq7.10.0.0.1.nip.io",
        "*.apps.zq7.com",
        r"^zq7\.example\.com$",
        "https%3A%2F%2Fzq7%2Ecom",
        r"https:\/\/zq7\/x",
        "bücher.zq7",
        "fe80::1%zq7",
        "http://user:a/b'zq7@proxy:3128",
        "user:zq7@proxy",
        "Authorization: Basic zq7",
        "sent bearer zq7",
        "password='a zq7'",
        "sha256~zq7",
        "eyJhbGciOiJub25lIn0.zq7.zq7",
        "-----BEGIN CERTIFICATE-----\nzq7\n-----END CERTIFICATE-----",
        "-----BEGIN RSA PRIVATE KEY-----\\nzq7",
        "zq7=\n-----END CERTIFICATE-----",
        '{"kind":"Secret","data":{"a":"}","b":"zq7"}}',
        "kind: Secret\nstringData:\n  a: zq7",
    ],
)
def test_ugly_text_gives_nothing_away(text):
    clean = redact(text)
    assert "zq7" not in clean
    assert redact(clean) == clean


@pytest.mark.parametrize(
    "text",
    [
        *[
            "localhost",
            "LOCALHOST",
            "registry.k8s.io",
            "registry.ci.openshift.org",
            "ip-10-0-1-5",
            "::1",
            "1.2.3.4",
        ],
        *["::ffff:10.0.0.1", "0b9e7c52-1f0a-4b57-9c3e-6a1d2f3b4c5d", "kubernetes.default.svc"],
        "ab" * 33,
    ],
)
def test_the_whole_word_goes(text):
    assert re.fullmatch(r"<host-[0-9a-f]{8}>|<redacted>", redact(text))


READABLE = """
    hypershift.openshift.io/v1beta1 nodepools.hypershift.openshift.io cluster.x-k8s.io route.openshift.io
    capi-provider.agent-install.openshift.io leases.coordination.k8s.io app.kubernetes.io/name
    hypershift.openshift.io/nodePoolCurrentConfigVersion hcp-controller/state ca-bundle.crt haproxy.cfg
    /var/run/secrets/kubernetes.io/serviceaccount/ca.crt /usr/lib/python3.12/asyncio/base_events.py:12
    releases/4.21.0.json spec.additionalTrustBundle status.version spec.configuration.proxy.trustedCA
    spec.services[0].servicePublishingStrategy.type 4.21.0 v1.34.1 4.22.0-rc.1 0.25s 1e-08
    4.22.0-0.nightly-2026-01-02-030405 2026-12-25T05:53:31.123456Z 2026-12-25T05:53:31+00:00 05:53:31
    ocp-release:4.21.0-x86_64 ValidTrustBundle=False ControlPlaneComponent json.decoder.JSONDecodeError
    user-data-workers-1a2b3c4d router-7d9f8b6c5d-x2k4q HCP_MAX_CONCURRENT_ROLLOUTS 2026-12-25T05:53:31Z
"""


@pytest.mark.parametrize("text", [*READABLE.split(), "sha256:" + "3f" * 32])
def test_what_an_operator_needs_stays_readable(text):
    assert redact(f"see {text}, then") == f"see {text}, then"


def test_the_resource_of_every_kind_stays_readable():
    messages = [f"watching {kind.resource}: it was cut" for kind in KNOWN_KINDS]
    assert [redact(each) for each in messages] == messages != []


def test_spellings_of_one_host_share_a_token_and_other_hosts_do_not():
    assert fields(host="API.Corp.Test.")["host"] == redact("api.corp.test") != redact("app.corp.test")
    assert redact("FD00:0::1") == redact("fd00::1")
    assert fields(host="router:443")["host"] == redact("router:443")


def test_name_fields_keep_object_names_only():
    assert fields(name="corp.ca", pool="clusters/a.b") == {"name": "corp.ca", "pool": "clusters/a.b"}
    assert fields(name="10.0.0.1") == {"name": host_token("10.0.0.1")}
    assert fields(name="https://a.test") == {"name": f"<url>{host_token('a.test')}"}


def test_secret_content_is_removed_whatever_it_looks_like():
    @dataclass
    class Login:
        password: str

    event = fields(token="zq7", body={"data": {"a": "zq7"}}, raw=b"zq7", login=Login("zq7"), peer=("zq7", 1))
    assert "zq7" not in json.dumps(event)


def test_pydantic_errors_keep_the_cause_and_lose_the_input():
    with pytest.raises(pydantic.ValidationError) as caught:
        pydantic.TypeAdapter(int).validate_python("zq7, input_type=str] zq7")
    error = caught.value
    event = fields(a=error, b=error.errors(), c=error.json(), d=str(error.errors()), exc_info=error)
    assert "zq7" not in json.dumps(event)
    assert "valid integer" in event["exception"]


def test_awkward_values_cost_only_their_own_field():
    class Broken:
        def __repr__(self):
            raise RuntimeError

    loop = []
    loop.append(loop)
    event = fields(a=Broken(), b=loop, c=float("nan"), d=3)
    assert event == {"a": "<unprintable>", "b": ["<nested>"], "c": "nan", "d": 3}
