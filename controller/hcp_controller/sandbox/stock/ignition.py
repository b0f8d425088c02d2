"""The ignition servers, one to a hosted cluster.

A server builds one payload for each token value, from the copies as they are at that moment, and keeps
it in memory. So neither a token's name nor its guards say which certificates a node will get.
"""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.names import control_plane_namespace, fnv, fnv_of_decimals
from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.kube.objects import (
    Key,
    Obj,
    annotations_of,
    dig,
    key_of,
    name_of,
    parse_time,
    secret_data,
    secret_text,
    secret_value,
)
from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.standins.copier import DISABLE_PKI
from hcp_controller.sandbox.stock import names
from hcp_controller.sandbox.stock.part import Clock, Part, TokenValues, random_value, real_time
from hcp_controller.sandbox.stock.payload import fingerprints, merged_bundles, pack

_ROTATE_AFTER = timedelta(hours=5.5)
_LOOK_AGAIN_SECONDS = 60  # for expiry and rotation, which no change announces


class _Payload(NamedTuple):
    token: str  # the Secret's name
    bundles: str


@dataclass
class _Pod:
    mounted: str  # the text of `user-ca-bundle` when it started
    payloads: dict[str, _Payload] = field(default_factory=dict)  # by token value


@dataclass(frozen=True)
class _Copies:
    bundle: str
    pull_secret: Obj | None
    server_config: Obj | None

    def objection(self, token: Obj) -> str | None:
        """Why no payload can be built for the token now. An empty guard is not checked."""
        if self.pull_secret is None or self.server_config is None:
            return "the control plane lacks pull-secret or machine-config-server"
        actual = {
            names.PULL_SECRET_GUARD: fnv_of_decimals(secret_value(self.pull_secret, ".dockerconfigjson")),
            names.BUNDLE_GUARD: fnv(self.bundle),
            names.CONFIGURATION_GUARD: dig(self.server_config, "data", "configuration-hash"),
        }
        for guard, value in actual.items():
            if value and secret_text(token, guard) not in ("", value):
                return f"{guard} differs from the control plane's copy"
        return None

    def is_merged_since(self, mounted: str) -> bool:
        """Whether the merged copy has gone from `mounted` to the present `user-ca-bundle`."""
        both = merged_bundles(self.server_config) + "\n"
        leading = [text for text in (self.bundle, mounted) if not text or both.startswith(text + "\n")]
        return max(leading, key=len, default=None) == self.bundle


class IgnitionServer(Part):
    kind = HOSTED_CLUSTER
    also_watches = (CONFIG_MAP, SECRET)

    def __init__(
        self, client: Client, *, clock: Clock = real_time, token_values: TokenValues = random_value
    ) -> None:
        super().__init__(client, clock=clock)
        self.token_values = token_values
        self._pods: dict[str, _Pod] = {}  # by control-plane namespace

    def depends_on(self, key: Key, other: Key) -> bool:
        return other.namespace == control_plane_namespace(*key)

    async def restart(self, namespace: str, cluster: str = "") -> None:
        """Forget every payload and build them again, those of superseded tokens too."""
        for plane in await self._planes(namespace, cluster):
            self._pods.pop(plane, None)
        await self.step(namespace, cluster)

    async def rotate(self, namespace: str, cluster: str = "") -> None:
        """Give each token that has a payload a new value now, and not when it is 5.5 hours old."""
        for plane in await self._planes(namespace, cluster):
            pod = self._pods.get(plane)
            for token in await self._tokens(plane):
                if pod and secret_text(token, "token") in pod.payloads:
                    await self._rotate(pod, token)

    async def fetch(self, plane: str, value: str) -> frozenset[str] | None:
        """A booting machine's request: the certificates that it gets, or None if it is refused."""
        payload = self._pods[plane].payloads.get(value) if plane in self._pods else None
        token = await self.client.get(SECRET, plane, payload.token) if payload else None
        if payload is None or token is None:
            return None
        await self._annotate(SECRET, token, {names.REACHED: "True"})
        return fingerprints(payload.bundles)

    async def visit(self, obj: Obj) -> float:
        plane = control_plane_namespace(*key_of(obj))
        tokens = await self._tokens(plane)  # first, so that no copy is older than a token
        bundle = await self.client.get(CONFIG_MAP, plane, "user-ca-bundle")
        copies = _Copies(
            dig(bundle, "data", "ca-bundle.crt", default=""),
            await self.client.get(SECRET, plane, "pull-secret"),
            await self.client.get(CONFIG_MAP, plane, "machine-config-server"),
        )
        pod = self._pods.get(plane)
        if pod is None or _is_due_for_restart(pod, obj, copies):
            pod = self._pods[plane] = _Pod(copies.bundle)
        present = set(map(name_of, tokens))
        pod.payloads = {value: each for value, each in pod.payloads.items() if each.token in present}
        for token in tokens:
            await self._serve(pod, token, copies)
        return _LOOK_AGAIN_SECONDS

    async def _serve(self, pod: _Pod, token: Obj, copies: _Copies) -> None:
        value, previous = secret_text(token, "token"), secret_text(token, "old_token")
        if self._has_expired(token):
            await self._delete(SECRET, token)
            pod.payloads.pop(value, None)
            pod.payloads.pop(previous, None)
        elif value in pod.payloads:
            made = parse_time(annotations_of(token).get(names.GENERATED_AT))
            if made is None or self.clock() - made >= _ROTATE_AFTER:
                await self._rotate(pod, token)
        elif previous in pod.payloads:
            pod.payloads[value] = pod.payloads[previous]
        else:
            await self._build(pod, token, copies)

    def _has_expired(self, token: Obj) -> bool:
        if names.EXPIRES_AT not in annotations_of(token):
            return False
        expiry = parse_time(annotations_of(token)[names.EXPIRES_AT])
        return expiry is None or self.clock() > expiry

    async def _build(self, pod: _Pod, token: Obj, copies: _Copies) -> None:
        if objection := copies.objection(token):
            await self._change(
                SECRET, token, {"data": secret_data({"reason": "InvalidConfig", "message": objection})}
            )
            return
        payload = _Payload(name_of(token), merged_bundles(copies.server_config))
        outcome = {"reason": "AsExpected", "message": "Payload generated successfully"}
        if annotations_of(token).get(names.UPGRADE_TYPE) == "InPlace":
            outcome["payload"] = pack(payload.bundles)
        await self._change(SECRET, token, {"data": secret_data(outcome)})
        for value in filter(None, (secret_text(token, "token"), secret_text(token, "old_token"))):
            pod.payloads[value] = payload

    async def _rotate(self, pod: _Pod, token: Obj) -> None:
        value, new = secret_text(token, "token"), self.token_values()
        patch = {
            "metadata": {"annotations": {names.GENERATED_AT: self.clock().isoformat()}},
            "data": secret_data({"token": new, "old_token": value}),
        }
        await self._change(SECRET, token, patch)
        pod.payloads[new] = pod.payloads[value]
        pod.payloads.pop(secret_text(token, "old_token"), None)

    async def _tokens(self, plane: str) -> list[Obj]:
        return [
            each for each in await self.client.list(SECRET, plane) if names.IS_TOKEN in annotations_of(each)
        ]

    async def _planes(self, namespace: str, cluster: str) -> list[str]:
        if clusters := await self._select(namespace, cluster):
            return [control_plane_namespace(*key_of(each)) for each in clusters]
        raise SandboxError(f"namespace {namespace} has no such HostedCluster")


def _is_due_for_restart(pod: _Pod, cluster: Obj, copies: _Copies) -> bool:
    """The control-plane operator restarts it in the pass that writes the merged copy."""
    if pod.mounted == copies.bundle:
        return False
    return DISABLE_PKI in annotations_of(cluster) or copies.is_merged_since(pod.mounted)
