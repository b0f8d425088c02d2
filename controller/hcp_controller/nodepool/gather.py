"""Reads the stores into a snapshot. Each read also subscribes the pool to what was read."""

import uuid
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.api.capi.dialects import dialect_of
from hcp_controller.api.capi.objects import HealthCheck, Machine, Workload
from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.names import control_plane_namespace
from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import CONFIG_MAPS, HOSTED_CLUSTERS, SECRETS, SERVICES
from hcp_controller.api.topology import Topology
from hcp_controller.kube.objects import Obj, dig, key_of, labels_of, name_of, secret_value
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import View
from hcp_controller.nodepool import sources
from hcp_controller.nodepool.inputs.apiproxy import ApiProxy, plan_api_proxy, read_kubeconfig
from hcp_controller.nodepool.inputs.bundles import Bundles, gather_bundles, our_keys
from hcp_controller.nodepool.inputs.copies import gather_copies, read_pull_secret
from hcp_controller.nodepool.inputs.machineconfig import (
    Config,
    fingerprint_in,
    holds_much,
    read_part,
    read_user_part,
)
from hcp_controller.nodepool.inputs.pool_configs import PoolConfigs
from hcp_controller.nodepool.inputs.tuning import Tuning, gather_tuning
from hcp_controller.nodepool.inputs.versions import RHEL_10, RUNC_ON_RHEL_10
from hcp_controller.nodepool.pacing.policy import read_policy, with_misplaced
from hcp_controller.nodepool.snapshot import (
    Owned,
    PoolSettings,
    Snapshot,
    UserConfig,
    is_new_request,
    request_value,
)
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.names import GENERATED_CONFIG, STATE, marker_name, token_name
from hcp_controller.nodepool.stored.state import State, read_state
from hcp_controller.release.catalog import Catalog


class _Materials(NamedTuple):
    configs: tuple[Config, ...] | Unusable
    user_configs: tuple[UserConfig, ...]
    tuning: tuple[Tuning, ...] | Unusable
    ignition_ca: bytes


_STOCKS_BUSINESS = Unusable("stock runs the pool, so this was not read")
_NO_MATERIALS = _Materials(_STOCKS_BUSINESS, (), _STOCKS_BUSINESS, b"")


def parse_cluster(raw: Obj) -> HostedCluster | Unusable:
    try:
        cluster = HostedCluster.model_validate(raw)
        _ = cluster.spec.proxy
    except ValidationError as error:
        return Unusable(f"cannot read HostedCluster {key_of(raw)}: {explain(error)}", "InvalidHostedCluster")
    return cluster


async def gather(
    view: View,
    raw: Obj,
    pool: NodePool,
    cluster: HostedCluster,
    settings: PoolSettings,
    catalog: Catalog,
    *,
    whole: bool = True,
) -> Snapshot:
    """Unless `whole`, it leaves out what stock builds a pool from, which only `manage` and `plan` need."""
    state, raw_cluster = read_state(raw), view.get(HOSTED_CLUSTERS, *cluster.metadata.key) or {}
    # People edit a bundle and then ask to roll now. The two arrive on different watches, and a request
    # that got here first would be spent on nothing.
    fresh = (
        settings.scope.mode is not Mode.OBSERVE  # `plan` reads objects that are on no server yet
        and isinstance(state, State)
        and is_new_request(request_value(pool, cluster), state.roll_now)
    )
    topology = Topology.of(cluster.spec, cluster.metadata.annotations, settings.scope.managed_service)
    secret = await view.load(SECRETS, pool.metadata.namespace, cluster.spec.pull_secret.name)
    pull_secret = await view.parse(SECRETS, secret, read_pull_secret) if secret else None
    api_proxy: ApiProxy | Unusable = _STOCKS_BUSINESS
    if whole or cluster.spec.proxy.https_proxy:  # which may have a login, and takes another image
        api_proxy = await _api_proxy(view, cluster, topology)
    credentials = pull_secret.content if pull_secret else b""
    release = proxy_release = catalog.lookup(view, pool.spec.release.image, credentials)
    if isinstance(api_proxy, ApiProxy) and api_proxy.via:
        image = cluster.spec.control_plane_release.image or cluster.spec.release.image
        proxy_release = catalog.lookup(view, image, credentials)
    owned = await gather_owned(view, pool) if whole else await _gather_stocks(view, pool)
    materials = await _materials(view, pool, cluster, owned, fresh=fresh) if whole else _NO_MATERIALS
    bundles = await gather_bundles(view, cluster, fresh=fresh)
    policy = read_policy(pool.metadata.annotations, cluster.metadata.annotations)
    marker = marker_name(pool.metadata.name)
    return Snapshot(
        settings=settings,
        raw=raw,
        raw_cluster=raw_cluster,
        pool=pool,
        state=state,
        cluster=cluster,
        topology=topology,
        bundles=bundles,
        pull_secret=pull_secret,
        configs=materials.configs,
        user_configs=materials.user_configs,
        tuning=materials.tuning,
        api_proxy=api_proxy,
        release=release,
        proxy_release=proxy_release,
        ignition_ca=materials.ignition_ca,
        copies=await gather_copies(view, cluster),
        owned=owned,
        spare_token=str(uuid.uuid4()),
        policy=with_misplaced(policy, _misplaced_keys(view, pool, cluster, bundles)),
        marker=await view.load(CONFIG_MAPS, pool.metadata.namespace, marker),
        generated_marker=await view.load(CONFIG_MAPS, pool.control_plane_namespace, marker),
    )


async def _materials(
    view: View, pool: NodePool, cluster: HostedCluster, owned: Owned, *, fresh: bool
) -> _Materials:
    ignition_ca = await view.load(SECRETS, pool.control_plane_namespace, "ignition-server-ca-cert")
    configs, user_configs = await _configs(view, pool, cluster, owned, fresh=fresh)
    return _Materials(
        configs, user_configs, await gather_tuning(view, pool), secret_value(ignition_ca, "tls.crt")
    )


def _misplaced_keys(
    view: View, pool: NodePool, cluster: HostedCluster, bundles: Bundles
) -> Iterator[tuple[str, str]]:
    """The keys of labels and of ConfigMaps, where somebody may have put what was meant for an annotation."""
    annotations = cluster.metadata.annotations | pool.metadata.annotations
    for kind, metadata in (("NodePool", pool.metadata), ("HostedCluster", cluster.metadata)):
        for key, value in metadata.labels.items():
            if annotations.get(key) != value:  # a label beside its annotation is there to be selected by
                yield key, f"as a label of the {kind}"
    for bundle in bundles.values():
        yield from ((key, f"on ConfigMap {bundle.name}") for key in bundle.our_keys)
    for entry in pool.spec.config:
        if config_map := view.get(CONFIG_MAPS, pool.metadata.namespace, entry.name):
            yield from ((key, f"on ConfigMap {entry.name}") for key in our_keys(config_map))


def workload_of(view: View, pool: Obj) -> Workload | None:
    """Also of a pool that cannot be read."""
    namespace, name = key_of(pool)
    plane = control_plane_namespace(namespace, str(dig(pool, "spec", "clusterName", default="")))
    in_place = dig(pool, "spec", "management", "upgradeType") == "InPlace"
    return _workload(view, plane, name, in_place=in_place)


def _workloads(*, in_place: bool) -> Source:
    return sources.MACHINE_SETS if in_place else sources.MACHINE_DEPLOYMENTS


def _workload(view: View, plane: str, name: str, *, in_place: bool) -> Workload | None:
    found = view.get(_workloads(in_place=in_place), plane, name)
    return Workload(found) if found else None


def _link(pool: NodePool) -> str:
    """See `by_pool`."""
    return f"{pool.control_plane_namespace}/{pool.metadata.key}"


def _machines(view: View, pool: NodePool) -> tuple[Machine, ...]:
    return tuple(map(Machine, view.find(sources.MACHINES, "pool", _link(pool))))


async def gather_owned(view: View, pool: NodePool) -> Owned:
    namespace, name, link = pool.control_plane_namespace, pool.metadata.name, _link(pool)
    secrets = await _load_all(view, SECRETS, view.find(SECRETS, "pool", link))
    config_maps = await _load_all(
        view, CONFIG_MAPS, view.find(CONFIG_MAPS, "pool-label", f"{namespace}/{name}")
    )
    templates = sources.TEMPLATES.get(pool.spec.platform.type)
    machines = _machines(view, pool)
    on_aws = machines if pool.spec.platform.type == "AWS" else ()
    instances = (ref.name for machine in on_aws if (ref := machine.spec.infrastructure))
    health_check = view.get(sources.HEALTH_CHECKS, namespace, name)
    return Owned(
        secrets=secrets,
        workload=_workload(view, namespace, name, in_place=pool.in_place),
        machine_sets=tuple(map(Workload, view.find(sources.MACHINE_SETS, "pool", link))),
        machines=machines,
        aws_machines=tuple(
            filter(None, (view.get(sources.AWS_MACHINES, namespace, each) for each in instances))
        ),
        templates={name_of(obj): obj for obj in view.find(templates, "pool", link)} if templates else {},
        health_check=HealthCheck(health_check) if health_check else None,
        config_maps=config_maps,
        workload_dialect=dialect_of(view.api_version(_workloads(in_place=pool.in_place))),
        health_check_dialect=dialect_of(view.api_version(sources.HEALTH_CHECKS)),
    )


async def _gather_stocks(view: View, pool: NodePool) -> Owned:
    """As much as shows which token each node came from. Of user data only its age is read."""
    namespace, name = pool.control_plane_namespace, pool.metadata.name
    link, prefix = _link(pool), token_name(name, "")
    listed = {name_of(obj): obj for obj in view.find(SECRETS, "pool", link)}
    others = {name: obj for name, obj in listed.items() if not name.startswith(prefix)}
    tokens = await _load_all(view, SECRETS, [obj for name, obj in listed.items() if name not in others])
    return Owned(
        secrets=tokens | others,
        workload=_workload(view, namespace, name, in_place=pool.in_place),
        machine_sets=(),
        machines=_machines(view, pool),
        aws_machines=(),
        templates={},
        health_check=None,
        config_maps={},
    )


async def _load_all(view: View, source: Source, listed: list[Obj]) -> dict[str, Obj]:
    loaded = [await view.load(source, *key_of(obj)) for obj in listed]
    return {name_of(obj): obj for obj in loaded if obj}


async def _api_proxy(view: View, cluster: HostedCluster, topology: Topology) -> ApiProxy | Unusable:
    secret = await view.load(SECRETS, cluster.metadata.namespace, cluster.status.kubeconfig.name)
    server = await view.parse(SECRETS, secret, read_kubeconfig) if secret else None
    router = view.get(SERVICES, "hypershift-sharedingress", "router") if topology.shared_ingress else None
    balancers = dig(router, "status", "loadBalancer", "ingress") or [{}]
    return plan_api_proxy(cluster, topology, server, balancers[0].get("ip", ""))


async def _configs(
    view: View, pool: NodePool, cluster: HostedCluster, owned: Owned, *, fresh: bool
) -> tuple[tuple[Config, ...] | Unusable, tuple[UserConfig, ...]]:
    namespace = pool.control_plane_namespace
    core = await _load_all(view, CONFIG_MAPS, view.find(CONFIG_MAPS, "core-config", namespace))
    generated = [obj for obj in owned.config_maps.values() if labels_of(obj).get(GENERATED_CONFIG) == "true"]
    await _read_ahead_for_adoption(view, pool, owned)
    total, users = PoolConfigs(view), []
    for obj in (*core.values(), *generated):
        if isinstance(part := await total.add(obj, read_part), Unusable):
            return part, ()
    for name in dict.fromkeys(entry.name for entry in pool.spec.config):
        found = await view.load(CONFIG_MAPS, pool.metadata.namespace, name, fresh=fresh)
        if found is None:
            place = f"{pool.metadata.namespace}/{name}"
            return Unusable(f"ConfigMap {place}, named in spec.config, does not exist"), ()
        if isinstance(part := await total.add(found, read_user_part), Unusable):
            return part, ()
        kinds = tuple(config.kind for config in part.configs)
        users.append(UserConfig(name, found["data"]["config"], kinds))
    if len(holders := [user.name for user in users if "KubeletConfig" in user.kinds]) > 1:
        return Unusable(
            f"a pool can have one KubeletConfig, but these each hold one: {', '.join(holders)}"
        ), ()
    if len(core) != (expected := 3 if cluster.spec.image_content_sources else 2):
        return Unusable(
            f"waiting for {expected} core ignition configs in {namespace}; there are {len(core)}"
        ), ()
    if pool.spec.os_image_stream.name == RHEL_10 and any(config.uses_runc for config in total.configs):
        return RUNC_ON_RHEL_10, ()
    return total.configs, tuple(users)


async def _read_ahead_for_adoption(view: View, pool: NodePool, owned: Owned) -> None:
    """Adopting a pool compares its configs with its token's, of which a small token can hold many."""
    if STATE not in pool.metadata.annotations:
        for token in filter(holds_much, owned.secrets.values()):
            await view.parse(SECRETS, token, fingerprint_in, costly=True)
