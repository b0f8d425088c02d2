"""The controllers of a management cluster, as their Leases show them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import Key, Obj, dig, key_of, name_of, parse_time
from hcp_controller.kube.source import Source
from hcp_controller.runtime.notice import LABEL, Notice, read_notice
from hcp_controller.runtime.options import Options

LABELLED_LEASES = Source(LEASE, labels=LABEL)
# The first release does not label its Lease.
USUAL_LEASES = Source(LEASE, name=Options.model_fields["leader_election_id"].default)
LEASE_SOURCES = (LABELLED_LEASES, USUAL_LEASES)

_CLOCK_SKEW = timedelta(seconds=10)  # the time in a Lease is its holder's, and ours may be a laptop's
# An observer runs beside the controller that decides, and so may `manage`, for pools handed over.
_PRECEDENCE = (Mode.ASSIST, Mode.MANAGE, None, Mode.OBSERVE)


@dataclass(frozen=True, slots=True)
class Controller:
    lease: Key
    renewed: datetime | None
    is_live: bool
    # None for a release that publishes none, or none that this one can read.
    settings: Options | None = field(default=None, compare=False)
    version: str = ""
    lacks: tuple[str, ...] = ()  # the permissions that its mode needs, and the API server denies it

    @property
    def mode(self) -> Mode | None:
        return self.settings.mode if self.settings else None

    def covers(self, cluster: Obj | None) -> bool:
        """One whose selector is unknown is taken to have none."""
        return self.settings is None or self.settings.scope.includes(cluster)


def controllers_in(cache: Cache, now: datetime) -> list[Controller]:
    """Live or not, in order of precedence."""
    found = {}
    for store in (cache.stores[source] for source in LEASE_SOURCES if source in cache.stores):
        for key in store:
            # A control plane's own pods may write Leases, and must not be able to dictate settings.
            is_tenants = cache.stores[HOSTED_CLUSTERS].find("control-plane", key.namespace)
            if key not in found and not is_tenants and (lease := store.get(key)):
                found[key] = _controller(lease, *store.derive(lease, _published), now)
    return sorted(found.values(), key=lambda each: (_PRECEDENCE.index(each.mode), each.lease))


def in_charge(controllers: Iterable[Controller], cluster: Obj | None) -> list[Controller]:
    return [each for each in controllers if each.is_live and each.covers(cluster)]


async def live_controllers(client: Client) -> list[Controller] | None:
    """For a command that reads no fleet: those that label their Lease. None if the user may not see them."""
    try:
        leases = await client.list(LEASE, labels=LABEL)
    except Forbidden:
        return None
    found = (_controller(lease, *_published(lease), datetime.now(UTC)) for lease in leases)
    return [each for each in found if each.is_live]


async def published_managed_service(client: Client) -> str | None:
    """It is one for the whole management cluster."""
    controllers = await live_controllers(client) or ()
    return next(filter(None, (each.settings.managed_service for each in controllers if each.settings)), None)


def _published(lease: Obj) -> tuple[Notice | None, Options | None]:
    notice = read_notice(lease)
    return notice, notice.options(name_of(lease)) if notice else None


def _controller(lease: Obj, notice: Notice | None, settings: Options | None, now: datetime) -> Controller:
    renewed = parse_time(dig(lease, "spec", "renewTime") or dig(lease, "spec", "acquireTime"))
    duration = timedelta(seconds=dig(lease, "spec", "leaseDurationSeconds", default=0))
    is_held = bool(dig(lease, "spec", "holderIdentity"))
    is_live = is_held and renewed is not None and now - renewed <= duration + _CLOCK_SKEW
    if notice is None:
        return Controller(key_of(lease), renewed, is_live)
    return Controller(key_of(lease), renewed, is_live, settings, notice.version, notice.lacks)
