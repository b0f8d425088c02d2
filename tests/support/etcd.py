"""Reads the versions of many resources from the test cluster's etcd, in one request and at one moment."""

from base64 import b64decode, b64encode

import aiohttp


async def stored_versions(cluster, resources):
    """For each resource, such as `deployments.apps`: the resourceVersion of each object, by its key."""
    folders = {resource: _folder(resource) for resource in resources}
    ranges = [{"request_range": _all_keys_in(folder)} for folder in folders.values()]
    async with aiohttp.request("POST", f"{cluster.etcd_url}/v3/kv/txn", json={"success": ranges}) as reply:
        answers = (await reply.json())["responses"]
    found = {}
    for (resource, folder), answer in zip(folders.items(), answers, strict=True):
        found[resource] = {
            b64decode(entry["key"]).decode().removeprefix(f"{folder}/"): entry["mod_revision"]
            for entry in answer["response_range"].get("kvs", ())
        }
    return found


def _folder(resource):
    plural, _, group = resource.partition(".")
    if resource == "services":
        return "/registry/services/specs"
    is_built_in = "." not in group or group.endswith(".k8s.io")
    return f"/registry/{plural}" if is_built_in else f"/registry/{group}/{plural}"


def _all_keys_in(folder):
    first, end = (b64encode(f"{folder}{last}".encode()).decode() for last in "/0")  # "0" follows "/"
    return {"key": first, "range_end": end, "keys_only": True}
