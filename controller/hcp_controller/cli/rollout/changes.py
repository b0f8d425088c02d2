"""Turns the flags and files of `rollout start` into a FleetRollout."""

import argparse
import hashlib
import ssl

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.files import decode_text, display_name, read_input
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT
from hcp_controller.kube.documents import DocumentError, load_documents
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj
from hcp_controller.kube.selector import Selector
from hcp_controller.trust.bundle import BundleError, parse_bundle
from hcp_controller.trust.pem import scan

_ONE_CHANGE = "give one change: --release, --pool-patch, --cluster-patch, or --add-ca and --remove-ca"


def label_selector(text: str) -> Obj:
    """From kubectl's syntax to that of a manifest."""
    try:
        requirements = Selector.parse(text).requirements
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    if not requirements:  # as from a variable that is not set, which must not select the whole fleet
        raise argparse.ArgumentTypeError("it is empty; to select everything, leave the flag out")
    labels: dict[str, str] = {}
    expressions: list[Obj] = []
    for each in requirements:
        if each.values is None:
            expressions.append({"key": each.key, "operator": "DoesNotExist" if each.negated else "Exists"})
        elif len(each.values) == 1 and not each.negated and each.key not in labels:
            [labels[each.key]] = each.values
        else:
            operator = "NotIn" if each.negated else "In"
            expressions.append({"key": each.key, "operator": operator, "values": sorted(each.values)})
    return _given({"matchLabels": labels, "matchExpressions": expressions})


def manifest_of(args: argparse.Namespace) -> Obj:
    spec = {
        "shard": args.shard,
        "policy": args.policy,
        "clusterSelector": args.selector,
        "poolSelector": args.pool_selector,
        "change": _change(args),
        "paused": args.paused,
    }
    return FLEET_ROLLOUT.new("", args.name, spec=_given(spec))


def _given(fields: Obj) -> Obj:
    return {name: value for name, value in fields.items() if value}


def _change(args: argparse.Namespace) -> Obj:
    given = (args.release, args.pool_patch, args.cluster_patch, args.add_ca or args.remove_ca)
    if sum(map(bool, given)) != 1:
        raise UsageError(_ONE_CHANGE)
    if args.force and not args.remove_ca:
        raise UsageError("--force goes only with --remove-ca")
    if args.release:
        if len(args.release.split()) != 1:
            raise UsageError("--release takes the pull spec of a release image")
        return {"nodePool": {"release": {"image": args.release.strip()}}}
    if args.pool_patch:
        return {"nodePool": read_patch(args.pool_patch, NODE_POOL)}
    if args.cluster_patch:
        return {"hostedCluster": read_patch(args.cluster_patch, HOSTED_CLUSTER)}
    added = dict.fromkeys(der for path in args.add_ca for der in _read_certificates(path))
    removed = {hashlib.sha256(der).hexdigest() for path in args.remove_ca for der in _read_certificates(path)}
    pem = "".join(map(ssl.DER_cert_to_PEM_cert, added))
    return {"trustBundle": _given({"add": pem, "remove": sorted(removed), "force": args.force})}


def _read_certificates(path: str) -> list[bytes]:
    """In DER, so that none of the file's other text gets into the object."""
    data = read_input(path)
    try:
        parse_bundle(data)
    except BundleError as error:
        raise UsageError(str(error.within(display_name(path)))) from None
    return [block.der for block in scan(data.decode()).blocks]


def read_patch(path: str, kind: Kind) -> Obj:
    """A merge patch of a spec: bare, or under `spec`."""
    data = read_input(path)
    try:
        return _spec_of([each.value for each in load_documents(decode_text(data))], kind)
    except (DocumentError, UsageError) as error:
        raise UsageError(f"{display_name(path)}: {error}") from None


def _spec_of(documents: list[object], kind: Kind) -> Obj:
    if len(documents) != 1:
        raise UsageError(f"expected one patch, but there are {len(documents)} documents")
    [patch] = documents
    if not isinstance(patch, dict):
        raise UsageError("expected a merge patch, which is a mapping of fields to their new values")
    if patch.get("kind", kind.name) != kind.name:
        raise UsageError(f"its kind is not {kind.name}")
    if patch.keys().isdisjoint(("spec", "apiVersion", "kind", "metadata")):
        return patch
    if others := sorted(patch.keys() - {"spec", "apiVersion", "kind"}):
        raise UsageError(f"only spec is patched, and selectors choose the objects; remove {others[0]}")
    spec = patch.get("spec")
    if not isinstance(spec, dict):
        raise UsageError("spec must be a mapping of fields to their new values")
    return spec
