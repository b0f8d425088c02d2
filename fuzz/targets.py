"""For each parser: inputs to start from, and what must hold for any input.

A target lets out every exception that the parser's callers would not expect.
"""

import contextlib
import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import zstandard

from hcp_controller.controlplane.router.audit import unrendered_routes
from hcp_controller.controlplane.router.config import CONFIG_KEY, render, routes_in
from hcp_controller.controlplane.router.table import BACKENDS, Entry, Table
from hcp_controller.fleet.api.window import Window
from hcp_controller.kube.documents import DocumentError, load_documents, load_objects
from hcp_controller.kube.duration import format_duration, parse_duration
from hcp_controller.kube.objects import secret_data
from hcp_controller.kube.selector import Selector
from hcp_controller.nodepool.inputs import machineconfig
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.release.layers import scan_layer
from hcp_controller.release.limits import MIB, Limits
from hcp_controller.release.manifests import Descriptor
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.reference import Reference
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.telemetry.redaction import redact
from hcp_controller.trust.bundle import BundleError, parse_bundle
from hcp_controller.trust.pem import tidy


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]
    seeds: tuple[bytes, ...]


TARGETS: dict[str, Target] = {}


def target(*seeds, binary=False):
    def register(check):
        run = check if binary else lambda data: check(data.decode(errors="ignore"))
        TARGETS[check.__name__] = Target(run, tuple(s if binary else s.encode() for s in seeds))
        return check

    return register


_PEM = new_ca().pem.encode()


@target(_PEM, b"# a comment\r\n" + _PEM + _PEM.replace(b"CERTIFICATE", b"PRIVATE KEY"), binary=True)
def bundle(data):
    try:
        parsed = parse_bundle(data)
    except BundleError:
        return
    parsed.warnings(datetime.now(UTC))
    assert parse_bundle(data + b"\n" + data).fingerprint == parsed.fingerprint
    mended = parse_bundle(tidy(data.decode()))
    assert (mended.fingerprint, mended.is_misreadable) == (parsed.fingerprint, False)


@target(
    "a: &x {b: [1, 0x1f, 1e3, ~, yes]}\nc:\n  <<: *x\n  d: !!binary aGk=\n---\n- |\n  text\n- !!int '1'\n",
    '{"kind": "PodList", "items": [{"a": "\\ud83d\\ude00", "b": 1.5e3}]} [null, true]',
)
def documents(text):
    with contextlib.suppress(DocumentError):
        for document in load_documents(text):
            (again,) = load_documents(json.dumps([document.value], allow_nan=False))
            assert again.value == [document.value]
        load_objects(text)


def _config_map(text):
    return objects.config_map("n", "c", {"config": text})


@target(
    objects.machine_config("n", "c")["data"]["config"],
    "apiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\n"
    "spec: {kubeletConfig: {a: 1.5, b: '1e3', c: 'y', d: \"0o7\\n\", e: [null, '1_0', '<<'], '<<': 1}}",
)
def machine_config(text):
    """What a token holds reads back the same, or a pool would roll for nothing."""
    configs = machineconfig.read_config_map(_config_map(text))
    if configs and not isinstance(configs, Unusable):
        token = {"data": secret_data({"config": machineconfig.pack(frozenset(configs))})}
        assert set(machineconfig.unpack(token)) == set(configs)


@target("a=b,example.com/c!=d,e in (f, g),!h,i notin (j),k")
def selector(text):
    try:
        parsed = Selector.parse(text)
    except ValueError:
        return
    parsed.matches({"a": "b"})


@target("1h30m", "500ms", ".5s", "1000h59m59.5s", "1us")
def duration(text):
    try:
        parsed = parse_duration(text)
    except ValueError:
        return
    assert abs(parse_duration(format_duration(parsed)) - parsed) <= timedelta(milliseconds=1)


@target("0 22 * * MON-FRI 4h Europe/Berlin", "CRON_TZ=UTC */5 1-4 L 2,3 6#2", "0 0 LW * 5L")
def window(text):
    try:
        parsed = Window.parse(text)
    except ValueError:
        return
    now = datetime(2026, 10, 25, 0, 30, tzinfo=UTC)
    assert (parsed.opens_at(now) or now) >= now


@target("example.com:5000/a/b:1@sha256:" + "0" * 64, "[::1]:443/a_b", "busybox")
def reference(text):
    with contextlib.suppress(ReleaseError):
        assert Reference.parse(text).origin.host


def _tar(format_):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format_) as archive:
        for name in ("a/wanted", "a/.wh.gone", "long" * 30):
            entry = tarfile.TarInfo(name)
            entry.size = 2
            archive.addfile(entry, io.BytesIO(b"{}"))
    return buffer.getvalue()[:4608]


_PAX = _tar(tarfile.PAX_FORMAT)


@target(_PAX, _tar(tarfile.GNU_FORMAT), gzip.compress(_PAX), zstandard.compress(_PAX), binary=True)
def layer(data):
    descriptor = Descriptor(f"sha256:{hashlib.sha256(data).hexdigest()}", len(data))
    limits = Limits(unpacked_layer=4 * MIB)
    with contextlib.suppress(ReleaseError):
        files = scan_layer(io.BytesIO(data).read, descriptor, {"a/wanted", "a/gone"}, limits, lambda: None)
        assert files.keys() <= {"a/wanted", "a/gone"}


_TABLE = Table(
    (
        Entry("kube-apiserver", "kube_api", "api.example.com", "192.0.2.1", 6443),
        Entry("oauth", "oauth", "oauth.example.com", "2001:db8::1", 6443),
    ),
    {},
    "vault.example.com",
)


@target(render(_TABLE))
def haproxy(text):
    assert routes_in(text) <= BACKENDS.keys()
    faults = unrendered_routes(_TABLE, {"data": {CONFIG_KEY: text}})
    assert not any("example.com" in fault for fault in faults.values())


@target("GET https://u:p@a.example.com:443/x?y failed: [2001:db8::1]:80 Bearer abc.def", _PEM.decode())
def redaction(text):
    """No text, however odd, shields a host or an address that follows it."""
    redacted = redact(f"{text} api.canary.example.com 203.0.113.77")
    assert "api.canary.example.com" not in redacted
    assert "203.0.113.77" not in redacted
