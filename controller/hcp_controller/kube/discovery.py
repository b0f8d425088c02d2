"""Asks the API server which version of a kind to use."""

from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import NotFound
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.source import Source


async def served_kind(client: Client, source: Source) -> Kind:
    """The source's kind, in its preferred version if that is served.

    Discovery reads no object, so it needs neither a grant nor a conversion webhook.
    """
    if source.preferred_version and await is_served(client, source.kind.at(source.preferred_version)):
        return source.kind.at(source.preferred_version)
    return source.kind


async def is_served(client: Client, kind: Kind) -> bool:
    try:
        served = await client.request("GET", f"/apis/{kind.api_version}", step=f"discovering {kind.resource}")
    except NotFound:
        return False
    return any(resource.get("name") == kind.plural for resource in served.get("resources") or ())


async def is_superseded(client: Client, source: Source, in_use: Kind) -> bool:
    """Whether the preferred version has come to be served since `in_use` was chosen."""
    if source.preferred_version in ("", in_use.api_version):
        return False
    return await served_kind(client, source) != in_use
