"""Gives a token a new value, which makes the ignition server build its payload anew."""

import hmac
import uuid
from datetime import datetime

from hcp_controller.kube.objects import Obj, format_time, name_of, secret_data
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names


def new_value(snapshot: Snapshot, token: Obj) -> str:
    """Random, and another for each token."""
    digest = hmac.digest(snapshot.spare_token.encode(), name_of(token).encode(), "sha256")
    return str(uuid.UUID(bytes=digest[:16], version=4))


def renewal(snapshot: Snapshot, token: Obj, now: datetime) -> tuple[Obj, Obj]:
    """The data and the annotations to patch.

    Through `old_token` the server would keep the old payload, and the in-place upgrader reads `payload`.
    """
    data = secret_data({"token": new_value(snapshot, token)}) | dict.fromkeys(("old_token", "payload"))
    return data, {names.TOKEN_GENERATED: format_time(now)}
