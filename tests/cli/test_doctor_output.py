"""What `doctor` makes of a list of problems, in a terminal and as a page."""

import re
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest

from hcp_controller.cli.doctor import print_diagnosis
from hcp_controller.report.doctor import Authority, diagnose
from hcp_controller.report.doctor_page import doctor_page
from hcp_controller.report.fleet import ClusterStatus, FleetStatus
from hcp_controller.report.problems.base import Problem, Severity

NOW = datetime(2026, 3, 1, tzinfo=UTC)


def problem(severity, code, cluster="c0", **fields):
    fields = {"message": "it is so", "remedy": "Mend it."} | fields
    return Problem(severity=severity, code=code, namespace="clusters", cluster=cluster, **fields)


def diagnosed(*problems, size=3, fail_on=Severity.CRITICAL, days=()):
    clusters = [
        ClusterStatus(namespace="clusters", name=f"c{n}", waiting_for="", pools=[]) for n in range(size)
    ]
    diagnosis = diagnose(FleetStatus(problems=problems, clusters=clusters, bundles=[]), fail_on, NOW)
    authorities = [
        Authority(subject=f"CN={n}", fingerprint=str(n), not_after=NOW + timedelta(days=n), bundles=["a/b"])
        for n in days
    ]
    return diagnosis.model_copy(update={"certificates": authorities})


class Page(HTMLParser):
    def __init__(self, diagnosis):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(doctor_page(diagnosis))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@pytest.mark.parametrize(("fail_on", "ok"), [("critical", True), ("warning", False), ("info", False)])
def test_it_fails_at_or_above_the_threshold(fail_on, ok):
    assert diagnosed(problem("warning", "CAExpiring"), fail_on=Severity(fail_on)).ok is ok


def test_work_under_way_is_no_finding_but_a_hold_is():
    rolling = diagnosed(problem("info", "Rolling"), problem("info", "WaitingForSlot"), fail_on=Severity.INFO)
    assert (rolling.ok, rolling.verdict) == (True, "No risk was found in 3 clusters.")
    assert [each.code for each in diagnosed(problem("info", "Held")).findings] == ["Held"]


def test_what_300_clusters_share_takes_a_few_lines(capsys):
    alike = [problem("warning", "CAExpiring", f"c{n}") for n in range(300)]
    unlike = [
        problem("critical", "TokenRefused", f"c{n}", pool=f"p{n}", causes=[f"token {n}"]) for n in range(40)
    ]
    print_diagnosis(diagnosed(*unlike, *alike, size=300))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "Action is needed: 40 critical findings, in 40 of 300 clusters."
    assert {"critical TokenRefused: 40 pools in 40 clusters", "warning CAExpiring: 300 clusters"} <= set(
        lines
    )
    assert (len(lines), lines.count("    Do: Mend it.")) == (12, 2)


def test_the_page_has_a_signed_tile_for_each_cluster_and_loads_nothing():
    page = Page(
        diagnosed(problem("critical", "RouterDown", "c7"), problem("warning", "CAExpiring"), size=300)
    )
    assert re.findall(r"([✕▲✓]) (c\d+)", page.text)[:3] == [("✕", "c7"), ("▲", "c0"), ("✓", "c1")]
    assert len(re.findall(r"✓ c\d+", page.text)) == 298
    assert set(page.values("href")) == {f"#{each}" for each in page.values("id")}
    assert not page.values("src")
    assert "url(" not in page.text


def test_a_cluster_that_could_not_be_fully_read_is_not_shown_as_well():
    text = Page(diagnosed(problem("warning", "NotVisible", cluster=""))).text
    assert ("? c0" in text, "✓" in text, "Not everything could be read" in text) == (True, False, True)


def test_no_text_of_an_object_becomes_markup():
    text = '"><script>alert(1)</script>\x1b\u202e'
    diagnosis = diagnosed(problem("critical", text, message=text, causes=[text], remedy=text, pool=text))
    authority = Authority(subject=text, fingerprint="1", not_after=NOW, bundles=[text])
    page = Page(diagnosis.model_copy(update={"certificates": [authority]}))
    assert "script" not in {tag for tag, _ in page.tags}
    assert "<script>alert(1)</script>\\x1b\\u202e" in page.text
    assert not {"\x1b", "\u202e"} & set(page.text)


def test_the_timeline_places_each_expiry_and_counts_those_that_it_leaves_out():
    page = Page(diagnosed(days=(-4000, 15, 30, 40000)))
    points = [attributes["style"] for _, attributes in page.tags if "point" in attributes.get("class", "")]
    assert points == ["left:0.00%", "left:30.00%", "left:40.00%", "left:100.00%"]
    text = Page(diagnosed(days=range(-7, 100))).text
    assert "2 that expired earlier" in text
    assert "88 that last until 2026-03-13 or longer" in text
