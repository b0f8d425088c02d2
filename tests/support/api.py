"""The tests' own access to the cluster: the product's client, with what tests keep needing."""

import asyncio
import inspect
import itertools
import time
from contextlib import suppress

import anyio

from hcp_controller.api.kinds import HOSTED_CLUSTER, HOSTED_CONTROL_PLANE, NODE_POOL, ROUTE
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.errors import NotFound
from hcp_controller.kube.kinds import EVENT, NAMESPACE, SERVICE
from hcp_controller.kube.objects import key_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import KNOWN_KINDS, apply
from hcp_controller.sandbox.conversion import ConvertingClient
from tests.support.logcheck import hosts_in

_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_serial = itertools.count(1)


async def eventually(probe, seconds=30, pause=0.05):
    """Call `probe`, plain or async, until it returns a true value, and return that.

    A failed assertion in the probe also means "not yet", and the last one is shown if time runs out.
    A probe that only asserts must end with `return True`: None never passes.
    """
    deadline = time.monotonic() + seconds
    while True:
        try:
            value = probe()
            value = await value if inspect.isawaitable(value) else value
            assert value, f"the probe still returns {value!r} after {seconds} seconds"
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        else:
            return value
        await anyio.sleep(pause)


class Api(ConvertingClient):
    eventually = staticmethod(eventually)

    def __init__(self, credentials, cluster):
        super().__init__(credentials)
        self.cluster = cluster
        self.hosts = set()  # all that no controller's log may hold
        self.stand_ins = []  # those that are running
        self._tasks = []

    async def request(self, method, path, body=None, **options):
        self.hosts |= hosts_in(body)
        return await super().request(method, path, body, **options)

    async def apply(self, *things):
        """Create or merge-patch objects (or lists of them) in order, status included. Returns the last."""
        result = None
        for thing in things:
            for obj in [thing] if isinstance(thing, dict) else thing:
                result = await apply(self, obj)
        return result

    @staticmethod
    def unique(prefix="t"):
        return f"{prefix}{next(_serial)}"

    async def namespace(self, prefix="t"):
        """Create a namespace that no test has used, and return its name."""
        name = self.unique(prefix)
        await self.apply(objects.namespace(name))
        return name

    async def condition(self, kind, namespace, name, type_, status=None, *, reason=None):
        """Wait for a condition to exist, with this status ("True", "False") and reason, and return it."""

        async def probe():
            found = find_condition(await self.get(kind, namespace, name), type_)
            assert found, f"{kind.name} {namespace}/{name} has no condition {type_}"
            assert status is None or found["status"] == str(status), found
            assert reason is None or found.get("reason") == reason, found
            return found

        return await eventually(probe)

    async def events(self, namespace, name=None, *, reason=None):
        selectors = (name and f"involvedObject.name={name}", reason and f"reason={reason}")
        return await self.list(EVENT, namespace, fields=",".join(filter(None, selectors)))

    async def granted(self, user, rule, namespace=""):
        """Wait until a new binding gives the user this RBAC rule: the API server learns of it by a watch."""
        attributes = {
            "namespace": namespace,
            "group": rule["apiGroups"][0],
            "resource": rule["resources"][0],
            "verb": rule["verbs"][0],
        }

        async def allowed():
            review = {"spec": {"user": user, "resourceAttributes": attributes}}
            return (await self.request("POST", _ACCESS_REVIEWS, review))["status"]["allowed"]

        await eventually(allowed)

    async def play(self, stand_in, **options):
        """Run a stand-in, given by its class, until the test ends. Returns the instance."""
        instance, started = stand_in(self, **options), _Started()
        task = asyncio.create_task(instance.run(task_status=started))
        self._tasks.append(task)
        await eventually(lambda: started.done or task.done())
        if task.done():
            task.result()
        self.stand_ins += getattr(instance, "stand_ins", [instance])
        return instance

    async def stop_stand_ins(self):
        tasks, self._tasks, self.stand_ins = self._tasks, [], []
        for task in tasks:
            task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError):
                await task

    async def collect_hosts(self):
        """Add the hosts that others have written, such as the controller itself."""
        for kind in (HOSTED_CLUSTER, HOSTED_CONTROL_PLANE, ROUTE, SERVICE):
            with suppress(NotFound):
                self.hosts |= hosts_in(await self.list(kind))

    async def wipe(self):
        """Empty every namespace, so that the next test's controller finds nothing.

        The namespaces stay: deleting one takes many seconds, and recorded cases use fixed names.
        """
        for kind in sorted(set(KNOWN_KINDS) - {NAMESPACE}, key=_owners_first):
            with suppress(NotFound):  # a test may have removed the CRD
                await self._wipe(kind)
        for kind in (FLEET_ROLLOUT, ROLLOUT_POLICY):
            with suppress(NotFound):
                await self.request("DELETE", kind.path())

    async def _wipe(self, kind):
        pages = self.pages(kind, metadata_only=True, fields="metadata.namespace!=kube-system", limit=1000)
        found = [item async for page in pages for item in page["items"]]
        found = [obj for obj in found if (kind, key_of(obj)) != (SERVICE, ("default", "kubernetes"))]
        for obj in found:
            with suppress(NotFound):
                if obj["metadata"].get("finalizers"):
                    await self.patch(kind, *key_of(obj), {"metadata": {"finalizers": None}})
                await self.delete(kind, *key_of(obj))


def _owners_first(kind):
    """The controller manager would replace a Pod, and record an Event, while its workload exists."""
    order = {NODE_POOL.name: -2, "Deployment": -1, "StatefulSet": -1, "Pod": 1, EVENT.name: 2}
    return order.get(kind.name, 0), kind.name


class _Started:
    done = False

    def started(self):
        self.done = True
