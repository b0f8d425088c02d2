"""Puts whole objects on the API server, status included, as a user or another operator would."""

from hcp_controller.api import kinds as custom
from hcp_controller.kube import kinds as built_in
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Conflict
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, key_of

KNOWN_KINDS = tuple(
    kind for module in (custom, built_in) for kind in vars(module).values() if isinstance(kind, Kind)
)


def kind_of(obj: Obj) -> Kind:
    api_version, name = obj["apiVersion"], obj["kind"]
    plural = name.lower() + "s"
    if name.endswith("s"):
        plural = name.lower() + "es"
    elif name.endswith("y"):
        plural = name.lower()[:-1] + "ies"
    return Kind(api_version, name, plural)


async def apply(client: Client, obj: Obj) -> Obj:
    """Create the object, or merge it into the one that exists. A null removes a field."""
    kind, key = kind_of(obj), key_of(obj)
    body = {field: value for field, value in obj.items() if field != "status"}
    if await client.get(kind, *key) is None:
        try:
            result = await client.create(kind, body)
        except Conflict:
            result = await client.patch(kind, *key, body)
    else:
        result = await client.patch(kind, *key, body)
    if obj.get("status"):
        result = await client.patch(kind, *key, {"status": obj["status"]}, "status")
    return result
