"""Waits until a controller has nothing left to do, so that a test may say what has not happened.

No time is counted. The controller and the running stand-ins show their stores at a moment when they have no
work, and then the cluster is asked. If it has the same versions, there is no news on its way to them.
Only a timer, or the controller manager, can set them going again.
"""

import json
from urllib.parse import urlencode

from hcp_controller.kube.objects import key_of
from tests.support.api import eventually
from tests.support.etcd import stored_versions
from tests.support.probe import contents, key_text

_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


async def until_idle(api, controller, overlooked):
    path = "/idle?" + urlencode({"overlook": sorted(overlooked)}, doseq=True)

    async def is_idle():
        controller.check_running()
        report = json.loads((await controller.get(path))[1])
        assert not report["work"], f"the controller is still busy: {report['work']}"
        assert not any(each.is_busy for each in api.stand_ins), "a stand-in is still busy"
        stores = report["stores"] + [contents(store) for each in api.stand_ins for store in each.stores]
        stored = await stored_versions(api.cluster, {store["resource"] for store in stores})
        for store in stores:
            due = await _selected(api, store, stored[store["resource"]])
            assert store["versions"] == due, f"{store['resource']}: has {store['versions']}, not {due}"
        return True

    await eventually(is_idle, 60, pause=0.02)


async def _selected(api, store, versions):
    """Those that belong in this store. Only the API server can tell that by labels and fields."""
    if not versions or not any(store["selectors"].values()):
        name = store["name"]
        return {key: version for key, version in versions.items() if name in ("", key.rpartition("/")[2])}
    listed = await api.request("GET", store["path"], query=store["selectors"], accept=_METADATA)
    return {key_text(key_of(each)): each["metadata"]["resourceVersion"] for each in listed["items"] or ()}
