"""Carries out what a decision wants, writing only where the stored object differs."""

from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass

import structlog

from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.diff import merge_patch, without_nulls
from hcp_controller.kube.errors import ApiError, Conflict, HeldBack, KubeError, NotFound
from hcp_controller.kube.fields import other_managers, spelled
from hcp_controller.kube.fights import Fights, Hold, Write, unmet_by
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Key, Obj, is_deleting, key_of

log = structlog.get_logger()

_IDENTITY = ("apiVersion", "kind")  # absent from the items of a list
_MOST_NAMED = 8  # fields or managers in one message


@dataclass(frozen=True, slots=True)
class Ensure:
    """Create `wanted`, or patch `current` until it has the wanted fields (see `diff`)."""

    kind: Kind
    wanted: Obj
    current: Obj | None
    # Refuse with a Conflict if the object changed since it was read. Needed where the patch replaces
    # a list that others write to, or records a decision that was based on the old contents.
    locked: bool = False
    # Have the server refuse fields that it does not know, rather than drop them: for what people write.
    strict: bool = False


@dataclass(frozen=True, slots=True)
class EnsureStatus:
    """Patch the status subresource, always locked. `current` is None if an earlier step creates it."""

    kind: Kind
    key: Key
    wanted: Obj
    current: Obj | None


@dataclass(frozen=True, slots=True)
class Remove:
    """Delete this very object, and not a successor of the same name."""

    kind: Kind
    current: Obj


Step = Ensure | EnsureStatus | Remove


class Applier:
    """Applies the steps of one pass. A later step on an object builds on what an earlier one returned."""

    def __init__(
        self, client: Client, cache: Cache, fights: Fights | None = None, owner: Hashable = None
    ) -> None:
        """`fights` outlives the pass, and knows the writes of earlier passes with the same `owner`."""
        self._client = client
        self._cache = cache
        self._written: dict[tuple[Kind, Key], Obj] = {}
        self._fights = Fights() if fights is None else fights
        self._owner = owner
        self._checks: list[Callable[[], Awaitable[None]]] = []
        self.held: list[HeldBack] = []  # each was also raised

    def check_first(self, check: Callable[[], Awaitable[None]]) -> None:
        """Await `check` before the next write, if there is one. Nothing is written while it raises."""
        self._checks.append(check)

    def written(self, kind: Kind, key: Key) -> Obj | None:
        """The server's reply, if this pass wrote the object."""
        return self._written.get((kind, key))

    async def apply(self, steps: Iterable[Step]) -> None:
        """In order, stopping at the first failure: a step may rely on those before it."""
        for step in steps:
            match step:
                case Ensure():
                    await self._ensure(step)
                case EnsureStatus():
                    current = self.written(step.kind, step.key) or step.current
                    if current is not None:
                        await self._patch(step.kind, current, {"status": step.wanted}, "status", locked=True)
                case Remove():
                    await self._remove(step)

    async def apply_each(self, steps: Iterable[Step]) -> None:
        """For steps that do not rely on each other: a refusal is raised once all have had their try."""
        refusals = []
        for step in steps:
            try:
                await self.apply((step,))
            except ApiError as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    async def _ensure(self, step: Ensure) -> None:
        current = self.written(step.kind, key_of(step.wanted)) or step.current
        if current is None:
            write = Write.of_object(step.kind, key_of(step.wanted), exists=True)
            await self._admit(write)
            made = await self._client.create(step.kind, without_nulls(step.wanted), strict=step.strict)
            self._fights.wrote(self._owner, write)
            self._record("create", step.kind, made)
        else:
            wanted = {field: value for field, value in step.wanted.items() if field not in _IDENTITY}
            await self._patch(step.kind, current, wanted, locked=step.locked, strict=step.strict)

    async def _patch(
        self,
        kind: Kind,
        current: Obj,
        wanted: Obj,
        subresource: str = "",
        *,
        locked: bool,
        strict: bool = False,
    ) -> None:
        patch = merge_patch(current, wanted)
        if not patch:
            return
        key, metadata = key_of(current), current["metadata"]
        write = Write.of_patch(kind, key, current, patch)
        await self._admit(write)
        guard = "resourceVersion" if locked else "uid"
        if guard in metadata:
            patch.setdefault("metadata", {})[guard] = metadata[guard]
        try:
            reply = await self._client.patch(kind, key.namespace, key.name, patch, subresource, strict=strict)
        except NotFound:
            if subresource or is_deleting(current):
                return  # gone meanwhile, and no later step can depend on this one
            raise
        except ApiError as error:
            # The server takes our guard for an attempt to change the uid of the object's successor.
            if error.status == 422 and "metadata.uid" in str(error):
                raise Conflict(f"patching {kind.resource}", 409, "the object was replaced") from error
            raise
        self._fights.wrote(self._owner, write, unmet_by(reply, patch))
        self._record("patch", kind, reply)
        if is_deleting(reply) and not reply["metadata"].get("finalizers"):
            self._cache.deleted(kind, key, reply["metadata"]["uid"])

    async def _remove(self, step: Remove) -> None:
        if is_deleting(step.current):
            return
        key, uid = key_of(step.current), step.current["metadata"].get("uid")
        write = Write.of_object(step.kind, key, exists=False)
        await self._admit(write)
        held = await self._client.delete(step.kind, key.namespace, key.name, uid=uid)
        self._fights.wrote(self._owner, write)
        if held is not None:
            self._record("delete", step.kind, held)
        else:
            self._written.pop((step.kind, key), None)
            self._cache.deleted(step.kind, key, uid)
            log.debug("wrote", verb="delete", kind=step.kind.name, namespace=key.namespace, name=key.name)

    async def _admit(self, write: Write) -> None:
        """Raises unless the write may be made now."""
        if hold := self._fights.hold(self._owner, write):
            culprit = self._fights.culprit(self._owner, write) or await self._find_culprit(write, hold)
            self._fights.blame(self._owner, write, culprit)
            fields = [spelled(path) for path in hold.paths[:_MOST_NAMED] if path]
            self.held.append(HeldBack(write.kind.name, write.key, fields, culprit, hold.seconds))
            raise self.held[-1]
        while self._checks:
            await self._checks[0]()
            del self._checks[0]

    async def _find_culprit(self, write: Write, hold: Hold) -> str:
        if hold.rewritten:
            return "the API server or a webhook"
        try:
            obj = await self._client.get(write.kind, *write.key)  # the stores drop managedFields
        except KubeError:
            obj = None
        managers = other_managers(obj, hold.paths)[:_MOST_NAMED] if obj else []
        return f"field manager {', '.join(managers)}" if managers else "another writer"

    def _record(self, verb: str, kind: Kind, obj: Obj) -> None:
        key = key_of(obj)
        self._written[kind, key] = obj
        self._cache.wrote(kind, obj)
        log.debug("wrote", verb=verb, kind=kind.name, namespace=key.namespace, name=key.name)
