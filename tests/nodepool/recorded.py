"""Recorded cases as members of a fleet."""

from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import annotations_of, name_of
from hcp_controller.sandbox.apply import kind_of
from tests.nodepool.fleet import Pool
from tests.support.recordings import Recording, config_documents, find, proxy_pod

H = "hypershift.openshift.io/"
STATE = "hcp-controller/state"
OTHER_RELEASE = {"image": "registry.example.com/ocp/release:4.21.1-multi"}


class RecordedPool(Pool):
    """Its `guest` is the Recording."""

    @classmethod
    def of(cls, api, case):
        recording = Recording(case, api.unique("r"))
        return cls(api, recording, name_of(recording.pool))

    def recorded(self, kind, prefix=""):
        return find(self.guest.stock, kind, prefix)

    async def deployment(self):
        [recorded] = (obj for obj in self.guest.stock if obj["kind"] in ("MachineDeployment", "MachineSet"))
        return await self.api.get(kind_of(recorded), self.guest.control_plane_namespace, self.name)

    async def annotate(self, annotations):
        await self.api.patch(
            kind_of(self.guest.pool),
            self.guest.namespace,
            self.name,
            {"metadata": {"annotations": annotations}},
        )

    async def is_adopted(self):
        return STATE in annotations_of(await self.get())

    async def is_stale(self):
        return find_condition(await self.get(), "PossiblyStale") is not None

    async def tokens(self):
        return set(await self.secrets("token"))

    async def stayed(self):
        return (await self.revision(), await self.tokens()) == (self.guest.hash, {self.guest.hash})

    async def rolled_once(self):
        revision = await self.revision()
        return revision != self.guest.hash and await self.tokens() == {self.guest.hash, revision}


async def proxy_image(pool):
    return proxy_pod(config_documents(await pool.token_value("config")))["spec"]["containers"][0]["image"]


async def every(api, running, *probes):
    """Wait for each probe, then check that they all still hold with the controller at rest."""
    for probe in probes:
        await api.eventually(probe)
    await running.idle()
    for probe in probes:
        assert await probe(), probe
