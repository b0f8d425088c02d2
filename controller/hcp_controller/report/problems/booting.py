"""Why a pool's new nodes would get no configuration: its token, the copies, or the payload."""

from collections.abc import Iterator

from hcp_controller.kube.conditions import AS_EXPECTED, find_condition
from hcp_controller.kube.objects import dig, parse_time, secret_text
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.inputs.copies import (
    BUNDLE_GUARD,
    CLOUD_CONFIG_GUARD,
    CONFIGURATION_GUARD,
    PULL_SECRET_GUARD,
)
from hcp_controller.nodepool.rollout.guards import refused_guards
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.names import token_name
from hcp_controller.nodepool.stored.state import State
from hcp_controller.report.problems.base import Severity
from hcp_controller.report.problems.causes import Cause, quoted, said

TOKEN_REFUSED = "TokenRefused"

_COPIES = {
    BUNDLE_GUARD: "ConfigMap user-ca-bundle",
    PULL_SECRET_GUARD: "Secret pull-secret",
    CONFIGURATION_GUARD: "ConfigMap machine-config-server",
    CLOUD_CONFIG_GUARD: "ConfigMap azure-cloud-config",
}
# These say that HyperShift has not made or read a token, which for a paused pool's next one lasts.
_NO_VERDICT = ("NotFound", "FailedToGet")


def booting_causes(
    snapshot: Snapshot, state: State | None, *, is_tended: bool, is_new: bool
) -> Iterator[Cause]:
    """`is_tended` says that a controller of ours keeps the pool's token in step."""
    guards = refused_guards(snapshot, state) if state else []
    if state and guards:
        yield _refused(snapshot, state, guards[0], is_tended=is_tended)
    elif payload := _payload(snapshot):
        yield payload
    endpoint = find_condition(snapshot.raw, "IgnitionEndpointAvailable")
    if endpoint and endpoint.get("status") == "False":
        yield Cause(
            Severity.INFO if is_new else Severity.WARNING,
            "NoIgnitionEndpoint",
            (f"the cluster has no ignition endpoint: {said(endpoint)}",),
            f"Look at its control plane: hcp-controller why {snapshot.cluster.metadata.key}",
            parse_time(endpoint.get("lastTransitionTime")),
        )


def _refused(snapshot: Snapshot, state: State, guard: str, *, is_tended: bool) -> Cause:
    pool, copy = snapshot.pool, snapshot.copies.bundle
    place = f"{_COPIES[guard]} in {pool.control_plane_namespace}"
    chain = [
        "new nodes cannot boot once the ignition server restarts, and may not now",
        f"the {guard} of Secret {token_name(pool.metadata.name, state.target.hash)} does not match {place}",
    ]
    if guard == BUNDLE_GUARD and copy and not copy.guard:
        chain.append(f"that copy of the trust bundle is invalid: {copy.verdict}")
        remedy = "Mend the cluster's trust bundle. HyperShift then copies it, and the token follows."
    elif guard not in (BUNDLE_GUARD, PULL_SECRET_GUARD):
        remedy = (
            "HyperShift's operator updates that hash: check that it runs, and that the pool is not paused."
        )
    elif is_tended:
        remedy = "The controller updates the token within seconds. If this lasts, read the NodePool's Events."
    else:
        remedy = (
            "Run hcp-controller in assist mode, which keeps tokens in step, or undo the edit of the original."
        )
    return Cause(Severity.CRITICAL, TOKEN_REFUSED, tuple(chain), remedy)


def _payload(snapshot: Snapshot) -> Cause | None:
    """The token has the ignition server's word, which the condition repeats."""
    token = snapshot.token(running_hash(snapshot) or "")
    condition = find_condition(snapshot.raw, "ValidGeneratedPayload")
    since = None
    if secret_text(token, "reason") not in ("", AS_EXPECTED):
        why = quoted(secret_text(token, "message") or secret_text(token, "reason"))
    elif condition and condition.get("status") == "False" and condition.get("reason") not in _NO_VERDICT:
        why, since = said(condition), parse_time(dig(condition, "lastTransitionTime"))
    else:
        return None
    logs = f"kubectl -n {snapshot.pool.control_plane_namespace} logs deploy/ignition-server"
    hint = "Add the registry's CA to the trust bundle" if "x509" in why else "Remove that cause"
    return Cause(
        Severity.CRITICAL,
        "InvalidPayload",
        (f"the ignition server cannot build the pool's payload: {why}",),
        f"{hint}. The server's log says more: {logs}",
        since,
    )
