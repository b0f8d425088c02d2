"""The soak's oracle notices what it is there to notice. Its fleet lives in memory, and has no controller."""

from contextlib import nullcontext
from random import Random
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from hcp_controller.api.names import HYPERSHIFT, POOL
from hcp_controller.kube.objects import key_of, name_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.stock import fingerprints
from soak.journal import Journal
from soak.ledger import Ledger
from soak.mirror import Mirror
from soak.oracle import Oracle
from soak.site import Site, plane_of
from soak.steps import Steps
from tests.stories.cast import BEGINNING
from tests.stories.oracle import LIMIT, THRIFT, TRUTH
from tests.stories.server import MemoryClient, Server


@pytest.fixture
async def fleet(tmp_path):
    server, mirror, journal = Server(lambda: BEGINNING), Mirror(), Journal(tmp_path, seed=1)

    def changed(manager, kind, old, new):
        if kind in mirror.stores and new:
            mirror.stores[kind].wrote(server.get(kind, *key_of(new)))
        elif kind in mirror.stores:
            mirror.stores[kind].deleted(key_of(old), old["metadata"]["uid"])

    server.on_change = changed
    client = MemoryClient(server, "kubectl")
    site = Site(mirror, client, client)
    ledger = Ledger(site, journal)
    await site.prepare()
    await site.fill()
    await site.stock.settle()
    ledger.close_round()
    steps = Steps(site, ledger, Random(1))
    return SimpleNamespace(
        site=site, steps=steps, oracle=Oracle(site, ledger, journal, None), journal=journal
    )


async def roll_without_a_cause(site, pools):
    """By a generated config, as the controller's marker does."""
    for pool in pools:
        labels = {HYPERSHIFT + "nto-generated-machine-config": "true", POOL: name_of(pool)}
        marker = objects.machine_config(plane_of(pool), f"{name_of(pool)}-marker")
        await site.put(objects.labelled(marker, labels))
    await site.stock.operator.step()


def broken(fleet):
    fleet.oracle.check_budget()
    fleet.oracle.check_thrift()
    return {each.promise for each in fleet.journal.findings}


@pytest.mark.parametrize(("pools", "promises"), [(0, set()), (2, {THRIFT}), (3, {THRIFT, LIMIT})])
async def test_cosmetic_and_broken_bundles_excuse_no_rollout(fleet, pools, promises):
    await fleet.steps.reformat_bundle()
    await fleet.steps.break_bundle()
    await fleet.steps.repair_bundles()
    await roll_without_a_cause(fleet.site, fleet.site.pools()[:pools])
    assert broken(fleet) == promises
    assert ("findings with --seed 1" in fleet.journal.verdict()) == bool(promises)


async def test_a_ca_that_no_controller_delivers_has_not_arrived(fleet):
    site, oracle = fleet.site, fleet.oracle
    assert [oracle.shortfall(pool) for pool in site.pools()] == [""] * 6
    bundle = await fleet.steps.add_ca()
    await site.stock.settle()
    concerned = [pool for pool in site.pools() if bundle in site.bundles_of(pool)]
    assert [pool for pool in site.pools() if oracle.shortfall(pool)] == concerned != []

    await roll_without_a_cause(site, concerned[:1])
    await site.stock.settle()
    assert broken(fleet) == set()


async def test_commands_that_vouch_for_a_ca_too_early_are_caught(fleet, monkeypatch):
    site, bundle = fleet.site, await fleet.steps.add_ca()
    held = [SimpleNamespace(fingerprint=each) for each in fingerprints(site.text(bundle))]
    concerned = {(TRUTH, name_of(pool)) for pool in site.pools() if bundle in site.bundles_of(pool)}
    honest = [
        SimpleNamespace(cluster=name_of(each), pool="", certificates=site.pems) for each in site.clusters()
    ]
    monkeypatch.setattr("soak.oracle.survey", lambda *_: nullcontext())

    async def findings(may_go, missing):
        said = SimpleNamespace(name=bundle, old_ca_may_go=may_go, certificates=held)
        status = SimpleNamespace(bundles=[said], clusters=[])
        monkeypatch.setattr("soak.oracle.fleet_status", AsyncMock(return_value=status))
        monkeypatch.setattr("soak.oracle.verify_ca", AsyncMock(return_value=SimpleNamespace(missing=missing)))
        fleet.journal.findings.clear()
        fleet.journal.forget_subjects()
        await fleet.oracle.check_truth()
        return {(each.promise, each.subject) for each in fleet.journal.findings}

    assert await findings(False, honest) == set()
    assert await findings(True, honest) == concerned
    assert await findings(False, []) >= concerned
