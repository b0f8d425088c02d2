"""Stock's NodePool controller and its janitor."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

import anyio
from anyio.abc import TaskStatus

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE, MACHINE_DEPLOYMENT, MACHINE_SET, NODE_POOL
from hcp_controller.api.names import POOL, control_plane_namespace
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET, Kind
from hcp_controller.kube.objects import (
    Key,
    Obj,
    annotations_of,
    dig,
    format_time,
    is_deleting,
    key_of,
    name_of,
    parse_time,
    secret_text,
    version_of,
)
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.objects import merged
from hcp_controller.sandbox.stock import names
from hcp_controller.sandbox.stock.conditions import Verdict, of_machines, of_token, of_workload
from hcp_controller.sandbox.stock.configs import InvalidConfig
from hcp_controller.sandbox.stock.hashes import release_version
from hcp_controller.sandbox.stock.lease import live_lease
from hcp_controller.sandbox.stock.part import Clock, Part, TokenValues, random_value, real_time
from hcp_controller.sandbox.stock.revision import Revision, read_revision
from hcp_controller.sandbox.stock.templates import TEMPLATE_KINDS, machine_template
from hcp_controller.sandbox.stock.workloads import (
    has_machines,
    is_done,
    machine_identity,
    wanted_workload,
    workload_kind,
)

_TOKEN_GRACE = timedelta(hours=2)
_RETRY_SECONDS = 10
_MACHINES_GONE_SECONDS = 0.5  # between two looks at a deleted pool's Machines
_RENEW_SECONDS = 20
_KEEP_OLD_USER_DATA = ("AWS", "KubeVirt")


class NodePoolOperator(Part):
    kind = NODE_POOL
    also_watches = (HOSTED_CLUSTER, CONFIG_MAP, SECRET, MACHINE_DEPLOYMENT, MACHINE_SET)
    finalizes = True

    def __init__(
        self,
        client: Client,
        *,
        clock: Clock = real_time,
        token_values: TokenValues = random_value,
        lease_namespace: str | None = None,
    ) -> None:
        """With `lease_namespace`, it holds stock's Lease there while it runs as a task."""
        super().__init__(client, clock=clock)
        self.token_values = token_values
        self.lease_namespace = lease_namespace
        self.hashes: dict[Key, list[str]] = defaultdict(list)  # each that a pool was given, in order
        self.refused: set[Key] = set()  # the pools whose last pass ended in a 403
        self._swept: dict[Key, int] = {}  # the version of each Secret that the janitor last saw

    def rollouts(self, namespace: str, pool: str) -> int:
        return len(self.hashes[Key(namespace, pool)][1:])

    def restart(self) -> None:
        self._swept.clear()

    def depends_on(self, key: Key, other: Key) -> bool:
        cluster = dig(self._store.get(key), "spec", "clusterName", default="")
        return other.namespace in (key.namespace, control_plane_namespace(key.namespace, cluster))

    def affected_by(self, other: Obj) -> list[Key]:
        nearby, owner = super().affected_by(other), annotations_of(other).get(POOL)
        return [key for key in nearby if owner in (None, str(key))]

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        async with anyio.create_task_group() as tasks:
            if self.lease_namespace:
                await tasks.start(self._hold_lease, self.lease_namespace)
            await super().run(task_status=task_status)

    async def _hold_lease(self, namespace: str, *, task_status: TaskStatus[None]) -> None:
        await apply(self.client, live_lease(namespace, clock=self.clock))
        task_status.started()
        while True:
            await anyio.sleep(_RENEW_SECONDS)
            await apply(self.client, live_lease(namespace, clock=self.clock))

    async def visit(self, obj: Obj) -> float | None:
        key = key_of(obj)
        self.refused.discard(key)
        try:
            await (self._finalize(obj) if is_deleting(obj) else self._look(obj))
        except Forbidden:
            self.refused.add(key)
        if is_deleting(obj):
            return _MACHINES_GONE_SECONDS
        return _RETRY_SECONDS if key in self.refused or obj["spec"].get("pausedUntil") else None

    async def _look(self, pool: Obj) -> None:
        cluster = await self.client.get(HOSTED_CLUSTER, key_of(pool).namespace, pool["spec"]["clusterName"])
        if cluster is None:
            return
        try:
            revision = await read_revision(self.client, pool, cluster)
        except InvalidConfig as error:
            pool = await self._claim(pool, cluster)
            await self._report(
                pool, {}, [Verdict("ValidMachineConfig", False, "ValidationFailed", str(error))]
            )
            return
        if revision is not None:
            await self._sweep(revision)  # the janitor works apart: neither a pause nor a refusal stops it
        pool = await self._claim(pool, cluster)
        if revision is not None:
            await self._reconcile(pool, revision)

    async def _claim(self, pool: Obj, cluster: Obj) -> Obj:
        finalizers = dig(pool, "metadata", "finalizers", default=[])
        if names.FINALIZER in finalizers:
            return pool
        owners = dig(pool, "metadata", "ownerReferences") or [HOSTED_CLUSTER.reference(cluster)]
        metadata = {"finalizers": [*finalizers, names.FINALIZER], "ownerReferences": owners}
        return await self._change(NODE_POOL, pool, {"metadata": metadata})

    async def _reconcile(self, pool: Obj, revision: Revision) -> None:
        version = release_version(pool)
        status: Obj = {}
        annotations = {} if dig(pool, "status", "version") == version else {names.CANONICAL_IMAGES: "true"}
        token = await self.client.get(SECRET, revision.plane, revision.token_name)  # so a new one is missing
        verdicts = [
            Verdict("ValidMachineConfig", True),
            *of_token(pool, revision.token_name, token),
            *of_machines(pool, await self._owned(MACHINE, pool)),
        ]
        if self._is_paused(pool):
            await self._pause(revision)
        else:
            await self._retire_recorded(revision)
            await self._keep_secrets(revision)
            ended, status, of_nodes = await self._keep_machines(revision)
            annotations |= ended
            verdicts += of_nodes
        pool = await self._annotate(NODE_POOL, pool, annotations) if annotations else pool
        recorded = annotations_of(pool).get(names.CURRENT_SHORT_HASH)
        verdicts += [
            Verdict("UpdatingConfig", recorded != revision.hashes.short),
            Verdict("UpdatingVersion", status.get("version", dig(pool, "status", "version")) != version),
        ]
        await self._report(pool, status, verdicts)

    def _is_paused(self, pool: Obj) -> bool:
        value = pool["spec"].get("pausedUntil")
        until = parse_time(value)
        return until > self.clock() if until else value == "true"

    async def _pause(self, revision: Revision) -> None:
        kind = workload_kind(revision.pool)
        if workload := await self.client.get(kind, revision.plane, name_of(revision.pool)):
            await self._annotate(kind, workload, {names.PAUSED: "true"})

    async def _retire_recorded(self, revision: Revision) -> None:
        """Only the last finished rollout's Secrets. An abandoned one's are left to the janitor."""
        pool = revision.pool
        recorded = annotations_of(pool).get(names.CURRENT_HASH)
        if recorded in (None, revision.hashes.full):
            return
        outdated = [names.token(name_of(pool), str(recorded))]
        if pool["spec"]["platform"]["type"] not in _KEEP_OLD_USER_DATA:
            outdated.append(names.user_data(name_of(pool), str(recorded)))
        for name in outdated:
            if secret := await self.client.get(SECRET, revision.plane, name):
                await self._retire(secret)

    async def _retire(self, secret: Obj) -> None:
        if not name_of(secret).startswith("token"):
            await self._delete(SECRET, secret)
        elif names.EXPIRES_AT not in annotations_of(secret):
            await self._annotate(SECRET, secret, {names.EXPIRES_AT: format_time(self.clock() + _TOKEN_GRACE)})

    async def _sweep(self, revision: Revision) -> None:
        """The janitor looks at a Secret when it has changed, and at all of them after a restart."""
        if revision.pool["spec"]["platform"]["type"] == "KubeVirt":
            return
        for secret in await self._owned(SECRET, revision.pool):
            key = key_of(secret)
            if self._swept.get(key) == version_of(secret) or not key.name.startswith(("token", "user-data")):
                continue
            with suppress(Forbidden):
                if key.name not in (revision.token_name, revision.user_data_name):
                    await self._retire(secret)
                self._swept[key] = version_of(secret)

    async def _keep_secrets(self, revision: Revision) -> None:
        token = await self.client.get(SECRET, revision.plane, revision.token_name)
        if token is None:
            new = revision.new_token(self.token_values(), self.clock())
            token = await self._create(SECRET, merged(new, revision.token_upkeep()))
        else:
            token = await self._change(SECRET, token, revision.token_upkeep())
        user_data = revision.user_data(secret_text(token, "token"))
        user_data = await self._put(SECRET, await self.client.get(SECRET, *key_of(user_data)), user_data)
        self._swept |= {key_of(secret): version_of(secret) for secret in (token, user_data)}
        history = self.hashes[key_of(revision.pool)]
        if history[-1:] != [revision.hashes.full]:
            history.append(revision.hashes.full)

    async def _keep_machines(self, revision: Revision) -> tuple[Obj, Obj, list[Verdict]]:
        """Returns what the pool's annotations, status and conditions are to say."""
        pool, kind = revision.pool, workload_kind(revision.pool)
        ended = {names.CURRENT_HASH: revision.hashes.full, names.CURRENT_SHORT_HASH: revision.hashes.short}
        arrived = {"version": release_version(pool)}
        if not has_machines(pool, revision.cluster):
            return ended, arrived, []
        template = machine_template(pool, revision.cluster)
        template_kind = TEMPLATE_KINDS.get(pool["spec"]["platform"]["type"])
        if template_kind and await self.client.get(template_kind, *key_of(template)) is None:
            await self._create(template_kind, template)
        before = await self.client.get(kind, revision.plane, name_of(pool))
        workload = await self._put(kind, before, wanted_workload(revision, template, before))
        status = {"replicas": dig(workload, "status", "availableReplicas", default=0)}
        is_under_way = machine_identity(before) != machine_identity(workload) or not is_done(workload)
        is_new_template = annotations_of(pool).get(names.CURRENT_TEMPLATE) != name_of(template)
        updating = Verdict("UpdatingPlatformMachineTemplate", is_under_way and is_new_template)
        verdicts = [updating, *of_workload(workload)]
        if is_under_way:
            return {}, status, verdicts
        return ended | {names.CURRENT_TEMPLATE: name_of(template)}, status | arrived, verdicts

    async def _put(self, kind: Kind, current: Obj | None, wanted: Obj) -> Obj:
        return await (self._change(kind, current, wanted) if current else self._create(kind, wanted))

    async def _report(self, pool: Obj, status: Obj, verdicts: Iterable[Verdict]) -> None:
        conditions = {each["type"]: each for each in dig(pool, "status", "conditions", default=[])}
        for type_, holds, reason, message in verdicts:
            fields = {"reason": reason, "observedGeneration": pool["metadata"]["generation"]}
            if message:
                fields["message"] = message
            conditions[type_] = self._condition(pool, type_, holds, **fields)
        patch = {"status": status | {"conditions": list(conditions.values())}}
        await self._change(NODE_POOL, pool, patch, "status")

    async def _finalize(self, pool: Obj) -> None:
        template_kind = TEMPLATE_KINDS.get(pool["spec"]["platform"]["type"])
        for kind in filter(None, (template_kind, MACHINE_DEPLOYMENT, MACHINE_SET)):
            if kind is not TEMPLATE_KINDS["Agent"]:  # stock leaves those behind
                await self._delete_owned(kind, pool)
        if await self._owned(MACHINE, pool):
            return
        await self._delete_owned(SECRET, pool)
        others = [each for each in pool["metadata"]["finalizers"] if each != names.FINALIZER]
        await self._change(NODE_POOL, pool, {"metadata": {"finalizers": others}})

    async def _delete_owned(self, kind: Kind, pool: Obj) -> None:
        for obj in await self._owned(kind, pool):
            await self._delete(kind, obj)

    async def _owned(self, kind: Kind, pool: Obj) -> list[Obj]:
        key = key_of(pool)
        found = await self.client.list(
            kind, control_plane_namespace(key.namespace, pool["spec"]["clusterName"])
        )
        return [obj for obj in found if annotations_of(obj).get(POOL) == str(key)]
