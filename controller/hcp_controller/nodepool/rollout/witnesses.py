"""What shows which certificates a token was made with."""

from hcp_controller.api.names import fnv
from hcp_controller.kube.objects import Obj, secret_text
from hcp_controller.nodepool.inputs.bundles import Bundles
from hcp_controller.nodepool.inputs.copies import BUNDLE_GUARD
from hcp_controller.nodepool.stored.fingerprint import Input


def predates_bundle(token: Obj | None, bundles: Bundles) -> bool:
    """Whether the additional trust bundle was edited after the token's guard was written."""
    named, guard = bundles.get(Input.ADDITIONAL_TRUST_BUNDLE), secret_text(token, BUNDLE_GUARD)
    return bool(guard) and guard != (named.guard if named else fnv(b""))
