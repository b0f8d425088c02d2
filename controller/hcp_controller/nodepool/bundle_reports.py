"""Reports on each HostedCluster's bundles: once for the cluster, however many pools it has."""

from collections.abc import Iterator
from datetime import datetime

import structlog

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.scope import Mode, Scope
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.api.stock import Stock
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import Key, Obj, format_time, is_deleting
from hcp_controller.kube.reconciler import Pass
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import Bundles, gather_bundles, next_change_of_warnings, summarise
from hcp_controller.telemetry.gauges import Gauge, Sample
from hcp_controller.trust.bundle import Bundle, BundleError
from hcp_controller.trust.expiry import NOTICE

log = structlog.get_logger()

_LABELS = ("namespace", "configmap")
VALID = Gauge(
    "hcp_trust_bundle_valid", "1 if a bundle that a HostedCluster names is usable, else 0.", _LABELS
)
EXPIRY = Gauge(
    "hcp_trust_bundle_expiry_timestamp_seconds", "When the first certificate of a bundle expires.", _LABELS
)


class BundleReconciler:
    name = "trustbundle"
    primary = HOSTED_CLUSTERS

    def __init__(self, scope: Scope, stock: Stock) -> None:
        self._scope = scope
        self._stock = stock
        self._logged: dict[Key, set[tuple[str, str, str, str]]] = {}

    async def reconcile(self, this: Pass) -> datetime | None:
        raw = this.view.get(HOSTED_CLUSTERS, *this.key)
        cluster = raw and this.view.derive(HOSTED_CLUSTERS, raw, parse_cluster)
        if (
            not raw
            or not isinstance(cluster, HostedCluster)
            or is_deleting(raw)
            or not self._scope.includes(raw)
        ):
            self._logged.pop(this.key, None)
            this.publish(())
            return None
        bundles = await gather_bundles(this.view, cluster)
        this.publish(_samples(this.key.namespace, bundles))
        self._log(this, bundles)
        if not (self._scope.mode is Mode.MANAGE and self._stock.runs_node_pools(this.view)):
            for event in _events(raw, bundles, this.now):
                this.record(event)
        return next_change_of_warnings(bundles, this.now)

    def _log(self, this: Pass, bundles: Bundles) -> None:
        """Each trouble as it appears. In `observe` there are no Events to tell of it."""
        present = set(_troubles(bundles, this.now))
        for message, name, field, value in sorted(present - self._logged.pop(this.key, set())):
            log.warning(message, configmap=name, **{field: value})
        if present:
            self._logged[this.key] = present


def _troubles(bundles: Bundles, now: datetime) -> Iterator[tuple[str, str, str, str]]:
    """A log message, the ConfigMap, and one more field with its value."""
    for named in bundles.values():
        if isinstance(named.verdict, BundleError):
            yield "a trust bundle is invalid", named.name, "reason", named.verdict.reason
        elif (expiry := named.verdict.expiry) <= now:
            yield "a trust bundle holds an expired certificate", named.name, "expiry", format_time(expiry)
        elif expiry <= now + NOTICE:
            yield "a certificate in a trust bundle expires soon", named.name, "expiry", format_time(expiry)


def _samples(namespace: str, bundles: Bundles) -> Iterator[Sample]:
    for named in bundles.values():
        yield VALID.sample(isinstance(named.verdict, Bundle), namespace, named.name)
        if isinstance(named.verdict, Bundle):
            yield EXPIRY.sample(named.verdict.expiry.timestamp(), namespace, named.name)


def _events(cluster: Obj, bundles: Bundles, now: datetime) -> Iterator[Event]:
    for named in bundles.values():
        if isinstance(named.verdict, BundleError):
            reason, message = "InvalidTrustBundle", str(named.verdict)
        elif warnings := named.verdict.warnings(now, in_full=True):
            reason, message = "TrustBundleWarning", f"ConfigMap {named.name}: {summarise(warnings)}"
        else:
            continue
        yield Event(HOSTED_CLUSTER, cluster, reason, message, warning=True, occurrence=named.resource_version)
