"""Builds snapshots for tests of what is decided about one pool. No API server takes part.

bench = Bench().at_rest()                    # a pool that `manage` has brought up
bench.trust("a", "b")                        # the proxy's CA, and its copy
decision = bench.decide(turn=Turn(slot_free=False))
bench.apply(decision)                        # as the API server would store it
"""

import copy
import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hcp_controller.api.capi.dialects import V1BETA1
from hcp_controller.api.capi.objects import Machine, Workload
from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.scope import Scope
from hcp_controller.api.topology import Topology
from hcp_controller.kube.apply import Ensure, Remove
from hcp_controller.kube.objects import annotations_of, format_time, name_of
from hcp_controller.kube.store import DATA_WRITTEN
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.apiproxy import Address, ApiProxy
from hcp_controller.nodepool.inputs.bundles import read_bundle
from hcp_controller.nodepool.inputs.copies import Copies, ServerConfig, read_pull_secret
from hcp_controller.nodepool.inputs.machineconfig import read_config_map
from hcp_controller.nodepool.manage.decide import decide
from hcp_controller.nodepool.pacing.policy import read_policy
from hcp_controller.nodepool.snapshot import Owned, PoolSettings, Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.deliveries import as_set
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.nodepool.stored.state import read_state
from hcp_controller.release.model import Release
from hcp_controller.release.overrides import Overrides
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.releases import OLD_VERSION, component_image
from tests.trust.certificates import pem

GUEST = objects.ClusterBuilder("clusters", "one")


class Bench:
    def __init__(self, **pool):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self._versions = itertools.count(1)
        self.cluster = self._stored(GUEST.hosted_cluster(proxy_ca="ca"))
        self.objects = {("NodePool", "workers"): self._stored(GUEST.node_pool("workers", **pool))}
        self.motd, self.version = "hello", OLD_VERSION
        self.dialect = V1BETA1
        self.trust("a")

    @property
    def pool(self):
        return self.objects["NodePool", "workers"]

    @property
    def state(self):
        return read_state(self.pool)

    @property
    def workload(self):
        return self.objects.get(("MachineDeployment", "workers")) or self.objects.get(
            ("MachineSet", "workers")
        )

    def of_kind(self, kind):
        return {name: obj for (each, name), obj in self.objects.items() if each == kind}

    def token(self, hash_=None):
        return self.of_kind("Secret")[names.token_name("workers", hash_ or self.state.target.hash)]

    def annotate(self, annotations):
        self._patch("NodePool", "workers", {"metadata": {"annotations": annotations}})

    def edit(self, **spec):
        self._patch("NodePool", "workers", {"spec": spec})

    def trust(self, *certificates, copied=True):
        """Set the proxy's CA, which no guard covers."""
        config_map = self._stored(objects.bundle("clusters", "ca", *map(pem, certificates)))
        config_map["metadata"][DATA_WRITTEN] = format_time(self.now)
        self.bundle = read_bundle(config_map)
        if copied:
            self.server = ServerConfig(
                None, as_set(self.bundle.certificates), None, None, self.bundle.written
            )

    def snapshot(self, **changes):
        pool, cluster = NodePool.model_validate(self.pool), parse_cluster(self.cluster)
        release = Release(
            self.version, {"haproxy-router": component_image(self.version, "haproxy-router")}, {}
        )
        templates = self.of_kind("AgentMachineTemplate")
        workload = Workload(self.workload) if self.workload else None
        machines = tuple(map(Machine, self.of_kind("Machine").values()))
        snapshot = Snapshot(
            settings=PoolSettings(Scope(), Overrides()),
            raw=self.pool,
            pool=pool,
            state=self.state,
            cluster=cluster,
            topology=Topology(),
            bundles={Input.PROXY_TRUSTED_CA: self.bundle},
            pull_secret=read_pull_secret(objects.pull_secret("clusters", "pull")),
            configs=read_config_map(objects.machine_config("clusters", "motd", self.motd)),
            user_configs=(),
            tuning=(),
            api_proxy=ApiProxy(Address("172.20.0.1", 6443), Address("api.example.com", 6443)),
            release=release,
            proxy_release=release,
            ignition_ca=b"ca",
            copies=Copies(server=self.server),
            owned=Owned(
                self.of_kind("Secret"),
                workload,
                (),
                machines,
                (),
                templates,
                None,
                {},
                self.dialect,
                self.dialect,
            ),
            spare_token=f"value-{next(self._versions)}",
            policy=read_policy(pool.metadata.annotations, {}),
            watched=True,
        )
        return replace(snapshot, **changes)

    def decide(self, **changes):
        self.now += timedelta(seconds=10)
        return decide(self.snapshot(**changes), self.now)

    def apply(self, decision, steps=None):
        """Returns what was written, in order, as "kind name". `steps` cuts the pass short."""
        written = []
        for step in decision.steps[:steps]:
            before = copy.deepcopy(self.objects)
            if isinstance(step, Remove):
                name = name_of(step.current)
                del self.objects[step.kind.name, name]
            elif isinstance(step, Ensure):
                self._patch(step.kind.name, name := name_of(step.wanted), step.wanted)
            else:
                self._patch(step.kind.name, name := step.key.name, {"status": step.wanted})
            if before != self.objects:
                written.append(f"{step.kind.name} {name}")
        return written

    def run(self, **changes):
        """One whole pass. Returns its progress."""
        decision = self.decide(**changes)
        self.apply(decision)
        return decision.progress

    def finish(self):
        """The machines come to run what the workload names."""
        replicas = self.workload["spec"]["replicas"]
        status = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), replicas)
        status["observedGeneration"] = self.workload["metadata"]["generation"]
        target = annotations_of(self.workload).get(names.TARGET_HASH)
        done = {"metadata": {"annotations": {names.CURRENT_HASH: target}}} if target else {}
        self._patch(self.workload["kind"], "workers", done | {"status": status})

    def at_rest(self):
        self.run()
        self.finish()
        self.run()
        return self

    def _patch(self, kind, name, patch):
        current = self.objects.get((kind, name))
        if current is None:
            self.objects[kind, name] = self._stored(objects.merged({}, patch))
        elif (merged := objects.merged(current, patch)) != current:
            generation = current["metadata"]["generation"] + (merged.get("spec") != current.get("spec"))
            metadata = {"resourceVersion": str(next(self._versions)), "generation": generation}
            self.objects[kind, name] = objects.merged(merged, {"metadata": metadata})

    def _stored(self, obj):
        version = str(next(self._versions))
        metadata = {"uid": version, "resourceVersion": version, "generation": 1}
        return objects.merged(obj, {"metadata": metadata | {"creationTimestamp": format_time(self.now)}})
