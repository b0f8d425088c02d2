"""The replicas' own health: memory, series, panics and logs."""

import shutil
from typing import NamedTuple

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT
from hcp_controller.kube.objects import name_of
from hcp_controller.sandbox.controller import Metrics
from hcp_controller.sandbox.processes import LOOPBACK
from soak.journal import Journal
from soak.replicas import Replica
from soak.site import Site
from tests.support.logcheck import log_problems

LEVEL = "memory, open files and the number of series stay level"
COMPOSURE = "no reconcile panics"
DISCRETION = "the log is JSON, with no host and no traceback"


class Sample(NamedTuple):
    mebibytes: float
    files: float
    series: float


# Over a process that has led for a round. Series appear with their first use, and connections come and go.
_ALLOWANCE = Sample(mebibytes=12, files=20, series=120)


class Vitals:
    def __init__(self, site: Site, mortal: Replica, survivor: Replica, journal: Journal) -> None:
        self._site, self._journal = site, journal
        self._survivor, self._replicas = survivor, (mortal, survivor)
        self._samples: list[Sample] = []

    async def leftovers(self) -> list[str]:
        """The series that speak of an object that is gone."""
        mirror = self._site.mirror
        present = {
            "",
            *self._site.bundles(),
            *map(name_of, (*mirror.all(NODE_POOL), *mirror.all(FLEET_ROLLOUT))),
        }
        return [
            f"{replica.name} exports {sample.name}{sample.labels}"
            for replica in self._replicas
            if replica.is_ready
            for sample in (await replica.controller.metrics()).samples
            if sample.name.startswith(("hcp_nodepool_", "hcp_fleet_", "hcp_trust_"))
            and sample.labels.get("name", sample.labels.get("configmap", "")) not in present
        ]

    async def measure(self) -> None:
        """At a rest, where the fleet always has the same size."""
        for replica in (each for each in self._replicas if each.is_ready):
            metrics = await replica.controller.metrics()
            if panics := metrics.total("controller_runtime_reconcile_panics_total"):
                self._journal.broken(COMPOSURE, replica.name, f"{panics:g} did")
            self._journal.note(f"  {replica.name}: {_sample(metrics)}")
            if replica is self._survivor and metrics.total("controller_runtime_reconcile_total"):
                self._samples.append(_sample(metrics))

    def judge(self) -> None:
        self._judge_levels()
        for replica in self._replicas:
            lines = replica.controller.log_lines()
            self._journal.figures.append(f"{replica.name}: {len(lines)} lines of log checked")
            if problems := log_problems(lines, {LOOPBACK, *self._site.hosts}):
                self._journal.broken(
                    DISCRETION, replica.name, f"{len(problems)} lines, such as {problems[0][:500]}"
                )

    def save_logs(self) -> None:
        for replica in self._replicas:
            shutil.copy(replica.controller.log_path, self._journal.folder / f"{replica.name}.log")

    def _judge_levels(self) -> None:
        if len(self._samples) < 2:
            self._journal.figures.append("levels: the run is too short to tell")
            return
        for field, allowance, values in zip(
            Sample._fields, _ALLOWANCE, zip(*self._samples, strict=True), strict=True
        ):
            course = " ".join(f"{value:.0f}" for value in values)
            self._journal.figures.append(f"{self._survivor.name}'s {field} at each rest: {course}")
            half = len(values) // 2
            if max(values[half:]) > max(values[:half]) + allowance:
                self._journal.broken(LEVEL, field, course)


def _sample(metrics: Metrics) -> Sample:
    memory = round(metrics.total("process_resident_memory_bytes") / 2**20, 1)
    return Sample(memory, metrics.total("process_open_fds"), len(metrics.samples))
