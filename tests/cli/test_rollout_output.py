"""What the rollout commands read from files and make of a record. None of it needs a server."""

import csv
import io
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest
from rich.console import Console

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.rollout.changes import label_selector, read_patch
from hcp_controller.cli.rollout.display import bar, render, render_list, summary
from hcp_controller.cli.rollout.preflight import version_of_release
from hcp_controller.fleet.api.status import Counts
from hcp_controller.fleet.api.values import LabelSelector
from hcp_controller.kube.selector import Selector
from hcp_controller.report.rollouts import rollout_report
from hcp_controller.report.rollouts_history import History, rollout_record
from hcp_controller.report.rollouts_page import history_page

NOW = datetime(2030, 1, 1, 14, tzinfo=UTC)
AWKWARD = '=1+1 \x1b[31m\x9b\u202e[bold]:smile: <script>"$index'


def at(clock):
    return f"2030-01-01T{clock}:00Z"


def rotation(text="CN=New CA", change=None, **status):
    canary = {
        "name": "canary",
        "phase": "Passed",
        "pools": {"total": 2, "done": 1, "failed": 1},
        "checks": [{"name": "pulls", "state": "Error", "message": text}],
        "members": [
            f"dev/a Done {at('10:00')} {at('11:00')}",
            f"dev/b Failed {at('11:00')} {at('12:00')} reason=Deadline",
        ],
    }
    production = {
        "name": "production",
        "phase": "Open",
        "pools": {"total": 2, "rolling": 1},
        "waitingFor": text,
        "members": [f"prod/a Rolling {at('13:00')}", "prod/b Pending"],
    }
    recorded = {
        "observedGeneration": 1,
        "phase": "Progressing",
        "waitingFor": text,
        "policy": "default",
        "pools": {"total": 4, "done": 1, "failed": 1, "rolling": 1},
        "certificates": [{"fingerprint": "ab12", "subject": text, "change": "Added"}],
        "warnings": [text],
        "problems": [{"pool": "dev/b", "reason": "Deadline", "message": text}],
        "waves": [canary, production],
        "log": [
            {"time": at("12:00"), "event": "Paused"},
            {"time": at("12:30"), "event": "Resumed", "detail": text},
            {"time": at("13:00"), "event": "Approved", "detail": "production"},
        ],
    }
    return {
        "metadata": {"name": "rotation", "generation": 1, "creationTimestamp": at("10:00")},
        "spec": {"change": change or {"trustBundle": {"add": "-----BEGIN CERTIFICATE-----"}}},
        "status": recorded | status,
    }


def history(*objects):
    return History(generated=NOW, rollouts=[rollout_record(each) for each in objects])


def shown(renderable):
    out = Console(file=io.StringIO(), width=200, markup=False, emoji=False)
    out.print(renderable)
    return out.file.getvalue()


def every_output(obj):
    report, record = rollout_report(obj), history(obj)
    terminal = shown(render(report, NOW)), shown(render_list([report], NOW)), summary(report)
    return *terminal, report.json_text(), record.json_text(), record.csv_text(), history_page(record)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_status_shows_each_wave_and_who_blocks_it():
    lines = [
        " ".join(each.split()) for each in shown(render(rollout_report(rotation("why")), NOW)).split("\n")
    ]
    assert "canary [##########xxxxxxxxxx] 1/2 done, 1 failed Passed check pulls: Error: why" in lines
    assert "production [>>>>>>>>>>..........] 0/2 done, 1 rolling Open why" in lines
    assert "rolling prod/a" in lines
    assert "dev/b canary Deadline why" in lines


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (Counts(total=1000, done=998, failed=1), "[##################x.]"),
        (Counts(total=3, undone=3), "[<<<<<<<<<<<<<<<<<<<<]"),
        (Counts(), "[....................]"),
    ],
)
def test_a_bar_hides_no_pool(counts, expected):
    assert bar(counts).plain == expected


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [
        ({"end": at("15:30"), "guess": False}, f"about 1h30m, until {at('15:30')}"),
        ({"guess": True}, "about 2h00m, plus the time that it waits (a guess: no pool has been timed yet)"),
        ({"end": at("13:00"), "guess": False}, f"not known: it was expected to end at {at('13:00')}"),
    ],
)
def test_the_time_left_runs_down_between_writes(estimate, expected):
    text = shown(render(rollout_report(rotation(estimate={"remaining": "2h"} | estimate)), NOW))
    assert f"Time left  {expected}" in map(str.strip, text.splitlines())


def test_a_status_that_cannot_be_trusted_says_so():
    assert "yet to see" in rollout_report(rotation(observedGeneration=0)).notice
    assert "newer release" in rollout_report(rotation(phase="Novel")).notice
    unseen = rotation() | {"status": None}
    unseen["spec"]["shard"] = "east"
    assert all("running with --leader-election-id=east" in each for each in every_output(unseen))


def test_text_from_objects_stays_text():
    obj = rotation(AWKWARD, {"nodePool": {"nodeLabels": {"a": AWKWARD}}})
    outputs = every_output(obj)
    assert not [each for each in outputs if {"\x1b", "\x9b", "\u202e"} & set(each)]
    visible = r'=1+1 \x1b[31m\x9b\u202e[bold]:smile: <script>"$index'
    assert visible in outputs[0]
    cells = [cell for row in csv.reader(io.StringIO(history(obj).csv_text())) for cell in row]
    assert f"'{visible}" in cells
    assert not [cell for cell in cells if cell.startswith("=")]
    page = Page(outputs[-1])
    assert visible in page.text
    assert not [tag for tag, attributes in page.tags if tag in ("script", "link") or "src" in attributes]


@pytest.mark.parametrize("url", ["http://me:hunter2@proxy", "me:hunter2@proxy", "http://me:hunter2' x@proxy"])
def test_no_output_holds_a_proxys_password(url):
    obj = rotation(f"refused {url}", {"hostedCluster": {"configuration": {"proxy": {"httpProxy": url}}}})
    obj["status"] |= {"certificates": [], "warnings": []}
    obj["status"]["waves"][0]["checks"] = []
    for output in every_output(obj):
        assert "hunter2" not in output
        assert "redacted" in output


def test_csv_has_a_row_for_the_rollout_each_pool_and_each_event():
    rows = list(csv.DictReader(io.StringIO(history(rotation()).csv_text())))
    assert [row["record"] for row in rows] == ["rollout", *["pool"] * 4, *["event"] * 3]
    assert {name: cell for name, cell in rows[1].items() if cell} == {
        "rollout": "rotation",
        "record": "pool",
        "wave": "canary",
        "pool": "dev/a",
        "change": "trust bundle: add 1 certificate",
        "added": "CN=New CA (ab12)",
        "start": at("10:00"),
        "end": at("11:00"),
        "outcome": "Done",
    }
    assert [rows[-1][name] for name in ("start", "outcome", "detail")] == [
        at("13:00"),
        "Approved",
        "production",
    ]


def test_the_timeline_places_each_pool_and_pause():
    tags = Page(history_page(history(rotation()))).tags
    assert [(each["class"], each["style"]) for tag, each in tags if tag == "i"] == [
        ("span held", "left:50.00%;width:12.50%"),
        ("point busy", "left:62.50%"),
        ("point good", "left:75.00%"),
        ("span good", "left:0.00%;width:25.00%"),
        ("span bad", "left:25.00%;width:25.00%"),
        ("span open busy", "left:75.00%;width:25.00%"),
    ]


@pytest.mark.parametrize("text", ["a=1", "a!=1", "a in (1,2),!b", "b,a notin (2)", "a=1,a=2", "a="])
def test_a_selector_means_in_the_manifest_what_it_meant_as_a_flag(text):
    stored = LabelSelector.model_validate(label_selector(text))
    for labels in ({}, {"a": ""}, {"a": "1"}, {"a": "2"}, {"a": "1", "b": "x"}, {"b": "x"}):
        assert stored.matches(labels) == Selector.parse(text).matches(labels)


@pytest.mark.parametrize(
    "data",
    [
        b"nodeDrainTimeout: 5m\n",
        b"---\r\nkind: NodePool\r\nspec:\r\n  nodeDrainTimeout: 5m\r\n",
        '{"spec": {"nodeDrainTimeout": "5m"}}'.encode("utf-16"),
    ],
)
def test_a_patch_is_bare_or_under_spec(tmp_path, data):
    (tmp_path / "patch").write_bytes(data)
    assert read_patch(str(tmp_path / "patch"), NODE_POOL) == {"nodeDrainTimeout": "5m"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "0 documents"),
        ("a: 1\n---\nb: 2", "2 documents"),
        ("- {op: add, path: /spec/a, value: 1}", "expected a merge patch"),
        ("kind: HostedCluster\nspec: {a: 1}", "not NodePool"),
        ("metadata: {name: one}\nspec: {a: 1}", "remove metadata"),
        ("spec:\na: 1", "remove a"),
        ("a: [", "line 2"),
    ],
)
def test_a_file_that_is_no_patch_is_refused(tmp_path, text, problem):
    (tmp_path / "patch").write_text(text)
    with pytest.raises(UsageError, match=f"patch: .*{problem}"):
        read_patch(str(tmp_path / "patch"), NODE_POOL)


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("registry.example:5000/release:4.21.3-x86_64", "4.21.3"),
        ("registry.example/release:4.21.3@sha256:0123", "4.21.3"),
        ("registry.example/release@sha256:0123", ""),
        ("192.0.2.1:5000/4.21.3/release:latest", ""),
    ],
)
def test_a_tag_gives_the_version(image, version):
    assert version_of_release(image, None) == version
