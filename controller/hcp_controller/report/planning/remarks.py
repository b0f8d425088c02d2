"""What is wrong with an edit for one pool, and what cannot be foreseen."""

from collections.abc import Iterator
from dataclasses import dataclass

from hcp_controller.api.scope import Mode
from hcp_controller.kube.fields import leaves, spelled
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.nodepool.inputs.bundles import layout_warnings
from hcp_controller.nodepool.rollout.rotation import risks
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.wanted import input_warnings, read_inputs
from hcp_controller.release.model import ReleaseError
from hcp_controller.report.forecast import Forecast
from hcp_controller.report.planning.platforms import Effect, platform_edits

# Other operators turn these into machine configs, which do not exist until the edit is applied.
_INDIRECT_IN_CLUSTER = ("sshKey", "imageContentSources")
_INDIRECT_IN_POOL = ("tuningConfig",)
_NUMBER_OR_TEXT = ("maxSurge", "maxUnavailable", "memory", "processors", "size")


@dataclass(frozen=True, slots=True)
class PoolEdit:
    old: Snapshot
    new: Snapshot
    found: Forecast | None
    indirect: list[str]  # the fields of a spec that another operator acts on
    platform: dict[str, Effect]

    @classmethod
    def of(cls, old: Snapshot, new: Snapshot, mode: Mode, found: Forecast | None) -> "PoolEdit":
        indirect = _edited(old.raw_cluster, new.raw_cluster, _INDIRECT_IN_CLUSTER)
        indirect += _edited(old.raw, new.raw, _INDIRECT_IN_POOL)
        return cls(old, new, found, indirect, platform_edits(old, new, mode))

    @property
    def may_roll(self) -> bool:
        is_sure = self.found is not None and bool(self.found.reasons)
        return not is_sure and bool(self.indirect or self.fields_with(Effect.MAY_REPLACE))

    def fields_with(self, effect: Effect) -> list[str]:
        return [field for field, its in self.platform.items() if its is effect]


def _edited(old: Obj | None, new: Obj | None, fields: tuple[str, ...]) -> list[str]:
    return [name for name in fields if (dig(old, "spec", name) or None) != (dig(new, "spec", name) or None)]


def _quoted(old: Obj, new: Obj) -> Iterator[str]:
    """Numbers and booleans that have become text."""
    for path, value in leaves(new["spec"], ("spec",)):
        if isinstance(value, str) and isinstance(dig(old, *path), int) and path[-1] not in _NUMBER_OR_TEXT:
            yield spelled(path)


def _unread_release(snapshot: Snapshot) -> str:
    failures = (each for each in (snapshot.release, snapshot.proxy_release) if isinstance(each, ReleaseError))
    return next((f"cannot read its release (try --release-dir): {each}" for each in failures), "")


def errors_of(edit: PoolEdit) -> Iterator[str]:
    old, new, found = edit.old, edit.new, edit.found
    if unread := _unread_release(old) or _unread_release(new):
        # The controller may well be able to read what we cannot, and then decide otherwise.
        starved = found and found.reasons and found.wait and found.wait.reason == "WaitingForInputs"
        if starved or (old.pool.spec, old.cluster.spec) != (new.pool.spec, new.cluster.spec):
            yield f"cannot tell what would roll: {unread}"
            return
    for field in _quoted(old.raw, new.raw):
        yield f"{field} is text where the API server takes none; write it without quotes"
    if isinstance(new.tuning, Unusable) and new.tuning != old.tuning:
        yield new.tuning.message
    known = read_inputs(old).unusable
    for input_, problem in read_inputs(new).unusable.items():
        still_to_come = input_ is Input.MACHINE_CONFIG and "imageContentSources" in edit.indirect
        if input_ not in BUNDLES and problem != known.get(input_) and not still_to_come:
            yield problem.message


def warnings_of(edit: PoolEdit) -> Iterator[str]:
    old, new, found = edit.old, edit.new, edit.found
    if unread := _unread_release(new):
        yield unread
    if new.policy.mistake:
        yield new.policy.mistake
    yield from layout_warnings(new.bundles)
    yield from (message for _, message in input_warnings(new))
    for field in (*(f"spec.{each}" for each in edit.indirect), *edit.fields_with(Effect.MAY_REPLACE)):
        yield f"may roll for the change of {field}, which another operator acts on"
    for field in edit.fields_with(Effect.IGNORED):
        yield f"manage mode ignores the change of {field}; stock HyperShift may replace every machine"
    if isinstance(old.state, Unusable):
        yield old.state.message
    if found and found.reasons:
        yield from (
            message for _, message in risks(found.state, found.certificates, found.progress.knowledge)
        )
        if old.state is None and found.progress.changed:
            yield (
                "no controller has recorded a baseline yet; start one before you apply this "
                "(--mode assist beside stock HyperShift), or new certificates will reach no existing node"
            )


def notes_of(edit: PoolEdit) -> Iterator[str]:
    for field in edit.fields_with(Effect.NEW_MACHINES_ONLY):
        yield f"the pool is InPlace, so the change of {field} reaches only machines that are made later"
    for field in edit.fields_with(Effect.REPLACES_NONE):
        yield f"the change of {field} replaces no machine"
