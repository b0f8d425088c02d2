"""Stock for tests that step it often. Most of a step is reading what has not changed, which this spares."""

import json

from hcp_controller.kube.objects import key_of
from hcp_controller.sandbox.stock import Stock
from tests.support.etcd import stored_versions
from tests.support.probe import key_text


class ThriftyStock(Stock):
    def __init__(self, api, **options):
        self._reader = _Reader(api)
        super().__init__(self._reader, **options)

    async def step(self, namespace=""):
        self._reader.versions = {}
        try:
            return await super().step(namespace)
        finally:
            self._reader.versions = None


class _Reader:
    """A client that, within a step, asks etcd for the versions, and reads only the objects that are new.

    So a step sees the cluster as it was when it began, and its own writes. One that fails makes it ask again.
    """

    def __init__(self, api):
        self.versions = None  # by resource and key; None between steps
        self._api = api
        self._resources = set()
        self._known = {}  # by resource and key: a version, and that version as JSON

    def __getattr__(self, name):
        return getattr(self._api, name)

    async def get(self, kind, namespace, name):
        if self.versions is None:
            return await self._api.get(kind, namespace, name)
        key = key_text((namespace, name))
        if (version := (await self._versions_of(kind)).get(key)) is None:
            return None
        known, text = self._known.get((kind.resource, key), (None, None))
        if known == version:
            return json.loads(text)
        return self._keep(kind, await self._api.get(kind, namespace, name))

    async def list(self, kind, namespace="", *, labels="", fields=""):
        if self.versions is None or labels or fields or not namespace:
            return await self._api.list(kind, namespace, labels=labels, fields=fields)
        keys = [key.split("/") for key in sorted(await self._versions_of(kind))]
        return [obj for key in keys if key[0] == namespace and (obj := await self.get(kind, *key))]

    async def create(self, kind, *args, **options):
        return await self._write(kind, self._api.create(kind, *args, **options))

    async def patch(self, kind, *args, **options):
        return await self._write(kind, self._api.patch(kind, *args, **options))

    async def delete(self, kind, *args, **options):
        if self.versions:
            self.versions = {}
        return await self._api.delete(kind, *args, **options)

    async def _write(self, kind, request):
        try:
            return self._keep(kind, await request)
        except Exception:
            if self.versions:
                self.versions = {}
            raise

    async def _versions_of(self, kind):
        if kind.resource not in self.versions:
            self._resources.add(kind.resource)
            self.versions = await stored_versions(self._api.cluster, self._resources)
        return self.versions[kind.resource]

    def _keep(self, kind, obj):
        if obj is not None:
            key, version = key_text(key_of(obj)), obj["metadata"]["resourceVersion"]
            self._known[kind.resource, key] = version, json.dumps(obj)
            if self.versions and kind.resource in self.versions:
                self.versions[kind.resource][key] = version
        return obj
