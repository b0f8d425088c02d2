"""What the commands say of a cluster's bundles."""

import json
import textwrap
from datetime import timedelta
from unittest.mock import Mock

import pytest

from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.report.certificates import certificate_infos
from hcp_controller.report.problems import bundles
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from hcp_controller.trust.bundle import parse_bundle
from tests.stories.cast import BEGINNING as NOW
from tests.stories.cast import NAMESPACE, builder
from tests.stories.process import fresh_survey
from tests.stories.server import MemoryClient, Server
from tests.trust.certificates import pem

PUBLIC = "".join(pem(f"Public Root {chr(97 + n // 26)}{chr(97 + n % 26)}") for n in range(140))


def ca(name, days, **options):
    return pem(name, not_after=NOW + timedelta(days=days), **options)


async def problems(text, *, clusters=1, proxy_ca=None):
    server = Server(lambda: NOW)
    user = MemoryClient(server, "kubectl")
    if text is not None:
        await apply(user, objects.bundle(NAMESPACE, "trust", text))
    for number in range(clusters):
        for made in builder(f"c{number}").complete(trust_bundle="trust", proxy_ca=proxy_ca):
            await apply(user, made)
    survey = await fresh_survey(server, {})
    return [
        problem
        for raw in survey.all(HOSTED_CLUSTERS)
        for problem in await bundles.bundle_problems(survey, parse_cluster(raw), NOW)
    ]


CASES = {
    "healthy": (ca("Root", 31), []),
    "in 25 days": (ca("Root", 25), ["warning CAExpiring"]),
    "in a week": (ca("Root", 7), ["critical CAExpiring"]),
    "expired": (ca("Root", -1), ["critical CAExpired"]),
    "with its successor": (ca("Root 2016", 2) + pem("Root G2"), ["warning CAExpiring"]),
    "expired with its successor": (ca("Root", -1) + pem("Root"), ["info CAExpired"]),
    "the successor expires too": (
        ca("Root 1", -1) + ca("Root 2", 20),
        ["critical CAExpired", "warning CAExpiring"],
    ),
    "beside one that may replace it": (ca("Old", -1) + pem("New"), ["warning CAExpired"]),
    "beside an older one": (
        ca("Proxy", -1, not_before=NOW - timedelta(days=365)) + pem("Registry"),
        ["critical CAExpired"],
    ),
    "public roots": (
        PUBLIC + ca("Long gone", -900) + ca("Gone", -400) + ca("Ours", -1) + ca("Going", 3),
        ["info CAExpired", "warning CAExpired", "warning CAExpiring"],
    ),
    "indented": (textwrap.indent(pem("Root"), "  "), ["warning MisreadableBundle"]),
    "not PEM": ("hello", ["critical InvalidTrustBundle"]),
    "absent": (None, ["critical InvalidTrustBundle"]),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
async def test_severity(text, expected):
    assert [f"{each.severity} {each.code}" for each in await problems(text)] == expected


async def test_a_configmap_that_is_both_bundles_is_reported_once_by_subject_and_date():
    (problem,) = await problems(ca("Corp Root", 25), proxy_ca="trust")
    short = parse_bundle(ca("Corp Root", 25)).certificates[0].short_fingerprint
    assert (problem.namespace, problem.cluster) == (NAMESPACE, "c0")
    assert problem.message == (
        f'ConfigMap clusters/trust: certificate "CN=Corp Root" ({short}) expires on 2026-01-26'
    )


async def test_an_absent_bundle_names_the_field_that_asks_for_it():
    (problem,) = await problems(None)
    assert problem.message.startswith("clusters/trust: the ConfigMap does not exist")
    assert "spec.additionalTrustBundle" in problem.remedy


async def test_a_shared_bundle_is_judged_once(monkeypatch):
    monkeypatch.setattr(bundles, "expiries", judge := Mock(wraps=bundles.expiries))
    found = await problems(PUBLIC + ca("Shared", 9), clusters=3)
    assert [each.cluster for each in found] == ["c0", "c1", "c2"]
    assert judge.call_count == 1


def test_reports_list_the_first_to_expire_first():
    bundle = parse_bundle(pem("Late") + ca("Early", 1))
    first, second = (json.loads(each.json_text()) for each in certificate_infos(bundle.certificates))
    assert (first["subject"], first["notAfter"]) == ("CN=Early", "2026-01-02T00:00:00Z")
    assert {first["fingerprint"], second["fingerprint"]} == {c.fingerprint for c in bundle.certificates}
