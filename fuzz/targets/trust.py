"""Bundles: reading them, judging their layout, and editing their text."""

import io
import json
import ssl
from argparse import Namespace
from contextlib import redirect_stderr, redirect_stdout, suppress
from datetime import UTC, datetime

from fuzz.files import file_holding
from fuzz.targets import of_bytes, of_text
from hcp_controller.cli import check_bundle
from hcp_controller.cli.errors import UsageError
from hcp_controller.fleet.api.rollout import BundleChange
from hcp_controller.fleet.edits.changes import BundleEdit, Unfit
from hcp_controller.fleet.edits.receipts import Receipt
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.trust.bundle import KEY, BundleError, parse_bundle
from hcp_controller.trust.layout import BEGIN, END
from hcp_controller.trust.pem import tidy

_PEM = new_ca().pem.encode()


@of_bytes(_PEM, b"# a comment\r\n" + _PEM + _PEM.replace(b"CERTIFICATE", b"PRIVATE KEY"))
def bundle(data):
    try:
        parsed = parse_bundle(data)
    except BundleError:
        return
    parsed.warnings(datetime.now(UTC))
    assert parse_bundle(data + b"\n" + data).fingerprint == parsed.fingerprint
    mended = parse_bundle(tidy(data.decode()))
    assert (mended.fingerprint, mended.is_misreadable) == (parsed.fingerprint, False)


_CAS = {name: new_ca(name).pem for name in "ABCD"}
_FINGERPRINTS = {name: parse_bundle(pem).certificates[0].fingerprint for name, pem in _CAS.items()}
_BODIES = {name: pem.removeprefix(BEGIN).removesuffix(f"{END}\n").strip() for name, pem in _CAS.items()}
# One character stands for each part of a block, so that changes fall on the layout and spare the base64.
_PARTS = str.maketrans({"<": BEGIN, ">": END, "~": "\ufeff", **{name: _BODIES[name] for name in "ABC"}})
_LAYOUTS = ("# a\n<\nA\n>\n\n<\nB\n>\n<\nC\n>\n", "~<\r\nA\r\n>\r\n <\nB\n\n><\nC\n>", "<\nB\n> \nx\n<\nA\n>")


def _held(text):
    return {each.fingerprint for each in parse_bundle(text).certificates}


def _held_by_openssl(text):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(file_holding(text.encode()))
    return _held("".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))))


@of_text(*_LAYOUTS, "<\nA\n>\n|# b\n<\nB\n>\n", "<\nA\n>|\n<\nB\n>")
def layout(sketch):
    """OpenSSL reads what we call readable as we do. After a `|` comes the proxy's CA."""
    texts = [each.translate(_PARTS) for each in sketch.split("|", 1)]
    try:
        first, *others = bundles = [parse_bundle(each) for each in texts]
    except BundleError:
        return
    held = set().union(*map(_held, texts))
    assert _held_by_openssl("".join(map(tidy, texts))) == held
    joined = [first.followed_by(each) for each in others]
    if not any(each.is_misreadable for each in (*bundles, *joined)):
        assert _held_by_openssl("".join(texts)) == held


@of_text(*(f"{choice}{sketch}" for choice in "1234" for sketch in _LAYOUTS))
def edit(sketch):
    """It changes only what it names, spoils no layout, and its undo gives back every byte."""
    add, remove = (("D", ""), ("", "A"), ("DC", "B"), ("A", "BC"))[ord(sketch[:1] or "0") % 4]
    text = sketch[1:].translate(_PARTS)
    change = BundleChange(add="".join(map(_CAS.get, add)), remove=tuple(map(_FINGERPRINTS.get, remove)))
    editor = BundleEdit.of(change)
    try:
        made, receipt = editor.made({"data": {KEY: text}}, Receipt(rollout="r", at=datetime.now(UTC)))
    except Unfit:
        return
    result = made["data"][KEY]
    assert _held(result) == (_held(text) | set(map(_FINGERPRINTS.get, add))) - set(change.remove)
    assert editor.is_made(made)
    assert editor.is_made({"data": {KEY: text}}) == (_held(text) == _held(result))
    assert parse_bundle(result).is_misreadable <= parse_bundle(text).is_misreadable
    assert editor.undone(made, receipt)["data"][KEY] == text
    since_edited = editor.undone({"data": {KEY: f"{result}\n# a note\n"}}, receipt)["data"][KEY]
    assert _held(since_edited) == _held(text)


def _check_bundle(data, *, fix=False, output="table"):
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with redirect_stdout(printed), redirect_stderr(io.StringIO()):
        status = check_bundle.run(Namespace(file=file_holding(data), fix=fix, output=output))
    return status, printed.buffer.getvalue()


_NAMING = {"additionalTrustBundle": {"name": "a"}, "configuration": {"proxy": {"trustedCA": {"name": "b"}}}}
_MANIFESTS = [
    {"kind": "ConfigMap", "metadata": {"namespace": "n", "name": "a"}, "data": {KEY: _LAYOUTS[2]}},
    {"kind": "ConfigMap", "metadata": {"namespace": "n", "name": "b"}, "data": {KEY: _LAYOUTS[0]}},
    {"kind": "HostedCluster", "metadata": {"namespace": "n"}, "spec": _NAMING},
]


@of_text(*_LAYOUTS, _MANIFESTS[0], {"kind": "List", "items": _MANIFESTS})
def fix(sketch):
    """`check-bundle` passes what its own --fix prints, with the same certificates, and has no more to fix."""
    is_json = sketch.startswith("{")
    for part in ("<", ">", "~", "\nA", "\nB", "\nC"):
        short, full = (json.dumps(each)[1:-1] if is_json else each for each in (part, part.translate(_PARTS)))
        sketch = sketch.replace(short, full)
    report = json.loads(_check_bundle(sketch.encode(), output="json")[1])
    with suppress(UsageError):  # there are several bundles
        status, fixed = _check_bundle(sketch.encode(), fix=True)
        assert (status == 0) == report["valid"]
        if status == 0:
            again = json.loads(_check_bundle(fixed, output="json")[1])
            assert (again["fingerprint"], again["misreadable"]) == (report["fingerprint"], False)
            assert _check_bundle(fixed, fix=True) == (0, fixed)
