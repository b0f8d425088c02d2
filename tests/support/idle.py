"""Waits until a controller has nothing left to do, so that a test may say what has not happened.

No time is counted. The controller and the running stand-ins show their stores at a moment when they have no
work, and then the API server is asked. If it has the same versions, there is no news on its way to them.
Only a timer, or the controller manager, can set them going again.
"""

import asyncio
import json
from urllib.parse import urlencode

from hcp_controller.kube.errors import NotFound
from hcp_controller.kube.objects import key_of
from tests.support.api import eventually
from tests.support.probe import contents

_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


async def until_idle(api, controller, overlooked):
    path = "/idle?" + urlencode({"overlook": sorted(overlooked)}, doseq=True)

    async def is_idle():
        controller.check_running()
        report = json.loads((await controller.get(path))[1])
        assert report["work"] == [], "the controller is still busy"
        assert [each for each in api.stand_ins if each.is_busy] == []
        stores = report["stores"] + [contents(store) for each in api.stand_ins for store in each.stores]
        queries = list({tuple(store["query"]) for store in stores})
        answers = await asyncio.gather(*(_versions(api, *query) for query in queries))
        actual = dict(zip(queries, answers, strict=True))
        for store in stores:
            assert store["versions"] == actual[tuple(store["query"])], f"{store['query']} is behind"
        return True

    await eventually(is_idle, 60, pause=0.01)


async def _versions(api, path, labels, fields):
    query = {"labelSelector": labels, "fieldSelector": fields}
    try:
        listed = await api.request("GET", path, query=query, accept=_METADATA)
    except NotFound:
        return {}
    return {"/".join(key_of(each)): each["metadata"]["resourceVersion"] for each in listed["items"] or ()}
