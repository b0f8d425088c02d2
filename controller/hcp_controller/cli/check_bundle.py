"""`check-bundle`: the controller's verdict on a PEM file or ConfigMap manifest, without a cluster."""

import argparse
import json
import re
import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.files import decode_text, display_name, read_input
from hcp_controller.cli.output import console, say
from hcp_controller.kube.documents import DocumentError, load_objects
from hcp_controller.telemetry.terminal import visible
from hcp_controller.trust.bundle import KEY, Bundle, BundleError, Certificate, parse_bundle, read_config_map
from hcp_controller.trust.expiry import expiries
from hcp_controller.trust.pem import tidy

# Decided before parsing: a broken manifest must not pass as a PEM file with indented certificates.
_MANIFEST = re.compile(
    r"""^[ \t\ufeff-]*+["']?(?:apiVersion|kind|data|binaryData|ca-bundle\.crt)["']?[ \t]*:"""
    r"""|[{,]\s*+["']?(?:apiVersion|kind)["']?\s*+:""",
    re.MULTILINE,
)
# Every namespace has these, with certificates under other keys.
_BUILT_IN = ("kube-root-ca.crt", "openshift-service-ca.crt")
_FIELDS = (("additionalTrustBundle",), ("configuration", "proxy", "trustedCA"))


@dataclass(frozen=True)
class _Verdict:
    source: str
    result: Bundle | BundleError
    text: str = ""  # of a usable bundle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a PEM file, or ConfigMap manifests in YAML or JSON; - is standard input"
    )
    parser.add_argument(
        "-o", "--output", choices=("table", "json"), default="table", help="output format (default: table)"
    )
    parser.add_argument(
        "--fix", action="store_true", help="print the bundle as PEM that every node reads, and nothing else"
    )


def run(args: argparse.Namespace) -> int:
    verdicts = _check(read_input(args.file), display_name(args.file))
    if args.fix:
        return _fix(verdicts, args.output)
    now = datetime.now(UTC)
    if args.output == "json":
        print(json.dumps(_report(verdicts, now), indent=2))
    else:
        out = console()
        for index, verdict in enumerate(verdicts):
            if index:
                out.print()
            _show(out, verdict, now)
    return 0 if all(isinstance(verdict.result, Bundle) for verdict in verdicts) else 1


def _fix(verdicts: list[_Verdict], output: str) -> int:
    if output == "json":
        raise UsageError("--fix prints PEM, so it cannot go with -o json")
    if len(verdicts) > 1:
        sources = ", ".join(verdict.source for verdict in verdicts)
        raise UsageError(f"--fix takes one bundle, but there are {len(verdicts)}: {sources}")
    verdict = verdicts[0]
    if isinstance(verdict.result, BundleError):
        say(f"Not usable ({verdict.result.reason}): {verdict.result}", stderr=True)
        return 1
    text = tidy(verdict.text)  # a file gets the notes between the certificates as they are
    sys.stdout.buffer.write((visible(text) if sys.stdout.isatty() else text).encode())
    return 0


def certificates_in(path: str) -> list[Certificate]:
    """Of every bundle in a PEM file or manifest, for the commands that take one. Raises UsageError."""
    found: dict[str, Certificate] = {}
    for verdict in _check(read_input(path), display_name(path)):
        if isinstance(verdict.result, BundleError):
            raise UsageError(str(verdict.result))
        found |= {certificate.fingerprint: certificate for certificate in verdict.result.certificates}
    return list(found.values())


def _is_manifest(data: bytes) -> bool:
    # Dropping NULs lets the pattern see through UTF-16.
    text = data.replace(b"\0", b"").decode(errors="ignore")
    if "\n-----BEGIN " in f"\n{text}" and "apiVersion" not in text and f"{KEY}:" not in text:
        return False  # PEM, whose notes may well say "kind: root"
    return _MANIFEST.search(text) is not None


def _check(data: bytes, source: str) -> list[_Verdict]:
    if _is_manifest(data):
        return _check_manifest(data, source)
    try:
        return [_Verdict(source, parse_bundle(data), data.decode())]
    except BundleError as error:
        return [_Verdict(source, error.within(source))]


def _check_manifest(data: bytes, source: str) -> list[_Verdict]:
    try:
        objects = load_objects(decode_text(data))
    except (DocumentError, UsageError) as error:
        line = error.line if isinstance(error, DocumentError) else None
        return [_Verdict(source, BundleError("InvalidManifest", str(error), line).within(source))]
    config_maps = [obj for obj in objects if obj.get("kind") == "ConfigMap"]
    if not config_maps:
        problem = f"no object has `kind: ConfigMap`; give a PEM file, or a ConfigMap with the key {KEY}"
        return [_Verdict(source, BundleError("InvalidManifest", problem).within(source))]
    # A dump of a namespace also holds ConfigMaps that were never meant to be bundles.
    bundles = [obj for obj in config_maps if _meant_as_bundle(obj, objects)]
    verdicts = [_check_config_map(obj) for obj in bundles or config_maps]
    return _as_joined(verdicts, [obj for obj in objects if obj.get("kind") == "HostedCluster"])


def _as_joined(verdicts: list[_Verdict], clusters: list[dict[str, Any]]) -> list[_Verdict]:
    """With what goes wrong only once a cluster's two bundles are joined."""
    bundles = {each.source: each.result for each in verdicts if isinstance(each.result, Bundle)}
    joined = {}
    for cluster in clusters:
        namespace = _mapping(cluster, "metadata").get("namespace")
        first, second = (_place(namespace, _mapping(cluster, "spec", *path).get("name")) for path in _FIELDS)
        if first in bundles and second in bundles and bundles[first].layout.runs_into(bundles[second].layout):
            joined[first] = bundles[first].followed_by(bundles[second])
    return [replace(each, result=joined.get(each.source, each.result)) for each in verdicts]


def _place(namespace: object, name: object) -> str:
    return f"{namespace}/{name}" if namespace else str(name)


def _meant_as_bundle(config_map: dict[str, Any], objects: list[dict[str, Any]]) -> bool:
    if any(KEY in _mapping(config_map, section) for section in ("data", "binaryData")):
        return True
    name = _mapping(config_map, "metadata").get("name")
    values = _mapping(config_map, "data").values()
    if name not in _BUILT_IN and any(str(value).lstrip().startswith("-----BEGIN CERT") for value in values):
        return True
    return name is not None and any(
        _mapping(cluster, "spec", *path).get("name") == name
        for cluster in objects
        if cluster.get("kind") == "HostedCluster"
        for path in _FIELDS
    )


def _mapping(value: Any, *path: str) -> dict[str, Any]:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _check_config_map(obj: dict[str, Any]) -> _Verdict:
    metadata = _mapping(obj, "metadata")
    namespace, name = str(metadata.get("namespace") or ""), str(metadata.get("name") or "(unnamed)")
    text = str(_mapping(obj, "data").get(KEY))
    return _Verdict(_place(namespace, name), read_config_map(obj, namespace, name), text)


def _report(verdicts: list[_Verdict], now: datetime) -> dict[str, Any]:
    """One shape for any number of bundles: a summary, and each one under `bundles`."""
    entries = [_entry(verdict, now) for verdict in verdicts]
    if len(entries) == 1:
        return entries[0] | {"bundles": entries}
    failed = next((entry for entry in entries if not entry["valid"]), None)
    fingerprints = {entry["fingerprint"] for entry in entries}
    return {
        "source": None,
        "valid": failed is None,
        "misreadable": any(entry["misreadable"] for entry in entries),
        "fingerprint": fingerprints.pop() if len(fingerprints) == 1 else None,
        "certificates": list(
            {c["fingerprint"]: c for entry in entries for c in entry["certificates"]}.values()
        ),
        "warnings": [f"{entry['source']}: {warning}" for entry in entries for warning in entry["warnings"]],
        "reason": failed["reason"] if failed else None,
        "error": failed["error"] if failed else None,
        "bundles": entries,
    }


def _entry(verdict: _Verdict, now: datetime) -> dict[str, Any]:
    bundle = verdict.result if isinstance(verdict.result, Bundle) else None
    error = verdict.result if isinstance(verdict.result, BundleError) else None
    return {
        "source": verdict.source,
        "valid": bundle is not None,
        "misreadable": bundle is not None and bundle.is_misreadable,
        "fingerprint": bundle.fingerprint if bundle else None,
        "certificates": [
            {
                "fingerprint": certificate.fingerprint,
                "subject": certificate.subject,
                "notAfter": certificate.not_after.isoformat(timespec="seconds").replace("+00:00", "Z"),
                "line": certificate.line,
            }
            for certificate in (bundle.certificates if bundle else ())
        ],
        "warnings": bundle.warnings(now, in_full=True) if bundle else [],
        "reason": error.reason if error else None,
        "error": str(error) if error else None,
    }


def _show(out: Console, verdict: _Verdict, now: datetime) -> None:
    def tell(label: str, style: str, message: str) -> None:
        out.print(Text.assemble((label, style), " ", message), soft_wrap=True)

    bundle = verdict.result
    if isinstance(bundle, BundleError):
        tell(f"Not usable ({bundle.reason}):", "bold red", str(bundle))
        return
    table = Table(box=None, pad_edge=False)
    table.add_column("LINE", justify="right", no_wrap=True)
    table.add_column("SHA-256", no_wrap=True)
    table.add_column("EXPIRES", no_wrap=True)
    table.add_column("SUBJECT", overflow="fold")
    styles = {
        each.certificate: "red" if each.is_past else "yellow" for each in expiries(bundle.certificates, now)
    }
    for certificate in sorted(bundle.certificates, key=lambda certificate: certificate.line):
        expires = Text(str(certificate.not_after.date()), style=styles.get(certificate, ""))
        table.add_row(
            str(certificate.line), certificate.short_fingerprint, expires, Text(certificate.subject)
        )
    out.print(table)
    out.print()
    for warning in bundle.warnings(now, in_full=True):
        tell("Warning:", "yellow", warning)
    count = len(bundle.certificates)
    holds = f"{verdict.source} holds {count} certificate{'s' * (count != 1)}"
    if bundle.is_misreadable:
        tell("Needs fixing:", "bold yellow", f"{holds}, but no pool will roll onto it; --fix prints it clean")
    else:
        tell("Usable:", "bold green", holds)
    tell("Fingerprint:", "bold", bundle.fingerprint)
