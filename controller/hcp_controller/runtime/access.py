"""Asks the API server which of its permissions the controller lacks, for the notice on its Lease.

`assist` may go months without the writes that a rotation needs, so it asks beforehand. `manage` makes
its writes all day, and asks once one is refused. `observe` never asks: a review is a `create`.
"""

import math

import anyio
import structlog

from hcp_controller.api.scope import Mode
from hcp_controller.kube.client import Client
from hcp_controller.kube.discovery import is_served
from hcp_controller.kube.errors import KubeError
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import dig
from hcp_controller.runtime.options import Options
from hcp_controller.runtime.permissions import Permission, permissions_for

log = structlog.get_logger()

_REVIEW = Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
_SOONEST = 20.0  # after the last time; an admission policy may refuse writes without end
_ROUTINELY = 600.0


class Access:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._in_doubt = anyio.Event()
        self.lacks: tuple[str, ...] = ()

    def saw_response(self, method: str, code: str) -> None:
        if method != "GET" and code == "403":
            self._in_doubt.set()

    async def run(self, client: Client) -> None:
        """For a term of leadership."""
        is_assist = self._options.mode is Mode.ASSIST
        if is_assist:
            self._in_doubt.set()
        while True:
            with anyio.move_on_after(_ROUTINELY if is_assist else math.inf):
                await self._in_doubt.wait()
            self._in_doubt = anyio.Event()
            if not await self._is_all_granted(client):
                self._in_doubt.set()
            await anyio.sleep(_SOONEST)

    async def _is_all_granted(self, client: Client) -> bool:
        try:
            lacks = [str(each) for each in permissions_for(self._options) if await _is_lacking(client, each)]
        except KubeError as error:
            log.debug("cannot review our permissions", error=str(error))
            return False
        if lacks and tuple(lacks) != self.lacks:
            log.warning("permissions are missing", permissions=lacks)
        self.lacks = tuple(lacks)
        return not lacks


async def _is_lacking(client: Client, permission: Permission) -> bool:
    attributes = {
        "verb": permission.verb,
        "group": permission.kind.group,
        "resource": permission.kind.plural,
        "subresource": permission.subresource,
        "name": permission.name,
    }
    review = await client.create(_REVIEW, _REVIEW.new("", "", spec={"resourceAttributes": attributes}))
    if dig(review, "status", "allowed"):
        return False
    return permission.only_with is None or await is_served(client, permission.only_with)
