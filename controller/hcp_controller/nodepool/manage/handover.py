"""Single pools that `manage` runs while stock runs the rest.

Stock has no switch for that. But its first step is to add its finalizer, and it gives up if it cannot.
So an admission policy refuses its writes to whatever has our label, and we put our finalizer in the
place of its own.
"""

from collections.abc import Iterable, Iterator

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.apply import Ensure, EnsureStatus, Remove, Step
from hcp_controller.kube.kinds import SECRET
from hcp_controller.kube.objects import Obj, dig, key_of, labels_of
from hcp_controller.nodepool.manage.status import UNKNOWN_TO_STOCK
from hcp_controller.nodepool.stored.names import FINALIZER, MANAGED, OUR_FINALIZER


def finalizers_for(present: Iterable[str], *, handed_over: bool) -> list[str]:
    wanted, other = (OUR_FINALIZER, FINALIZER) if handed_over else (FINALIZER, OUR_FINALIZER)
    return list(dict.fromkeys(finalizer for finalizer in (*present, wanted) if finalizer != other))


def secret_label(*, handed_over: bool) -> Obj:
    """It keeps stock's janitor from expiring a Secret whose name stock would not have chosen."""
    return {MANAGED: "true" if handed_over else None}


def label_steps(secrets: Iterable[Obj], *, handed_over: bool) -> Iterator[Step]:
    for secret in secrets:
        if (MANAGED in labels_of(secret)) != handed_over:
            yield Ensure(
                SECRET, SECRET.new(*key_of(secret), {"labels": secret_label(handed_over=handed_over)}), secret
            )


def labelling(secrets: Iterable[Obj], steps: Iterable[Step], *, handed_over: bool) -> Iterator[Step]:
    """For all that `steps` leave. The janitor also goes for superseded Secrets, and ignores a pause."""
    gone = {key_of(step.current) for step in steps if isinstance(step, Remove) and step.kind == SECRET}
    return label_steps((each for each in secrets if key_of(each) not in gone), handed_over=handed_over)


def hand_back_steps(pool: Obj, secrets: Iterable[Obj]) -> Iterator[Step]:
    """Our finalizer goes last: while it is there, we know that there is more to undo."""
    yield from label_steps(secrets, handed_over=False)
    if conditions := dig(pool, "status", "conditions"):
        stocks = [each for each in conditions if each.get("type") not in UNKNOWN_TO_STOCK]
        yield EnsureStatus(NODE_POOL, key_of(pool), {"conditions": stocks}, pool)
    finalizers = finalizers_for(pool["metadata"]["finalizers"], handed_over=False)
    yield Ensure(NODE_POOL, NODE_POOL.new(*key_of(pool), {"finalizers": finalizers}), pool, locked=True)
