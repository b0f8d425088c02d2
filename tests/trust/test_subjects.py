"""People are told of certificates by subject, though state and logs hold none."""

import json
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from hcp_controller.cli.output import console
from hcp_controller.cli.rollout.display import render
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT
from hcp_controller.nodepool.inputs.bundles import NamedBundle, next_change_of_warnings, short_fingerprints
from hcp_controller.nodepool.rollout.rotation import difference
from hcp_controller.report.rollouts import rollout_report
from hcp_controller.trust import subjects
from hcp_controller.trust.bundle import parse_bundle
from tests.fleet.site import WAVES, Site
from tests.stories.cast import BEGINNING, pem
from tests.stories.world import STATE, Setup, World
from tests.trust import certificates


def short(letter):
    return short_fingerprints(parse_bundle(pem(letter)))


def told(world, reason):
    return [each.message for each in world.controllers.events if each.reason == reason]


@pytest.mark.parametrize("mode", ["assist", "manage"])
async def test_events_name_a_certificate_that_no_bundle_holds_any_more(mode):
    world = await World(Setup(mode)).begin()
    with capture_logs() as lines:
        await world.edit("trust", "B")
        await world.settle()
    assert told(world, "RolloutStarted")[-1].endswith(
        f'added (SHA-256): {short("B")} "CN=CA B"; certificates removed (SHA-256): {short("A")} "CN=CA A"'
    )
    swapped = f'"CN=CA A" ({short("A")}) was swapped for "CN=CA B" ({short("B")})'
    assert swapped in told(world, "CASwappedWithoutOverlap")[0]
    assert "CN=" not in json.dumps(lines, default=str) + world.pool("a")["metadata"]["annotations"][STATE]


async def test_one_that_left_while_no_controller_ran_goes_by_its_fingerprint():
    world = await World(Setup("assist")).begin()
    world.controllers.stop()
    await world.edit("trust", "B")
    await world.stock.copier.step()
    await world.controllers.start()
    await world.settle()
    assert told(world, "RolloutStarted")[-1].endswith(f"removed (SHA-256): {short('A')}")


async def test_rollout_status_names_what_an_observed_edit_adds_and_removes(capsys):
    site = await Site("assist").begin(["dev1"], waves=WAVES)
    await site.trust("dev1", "B")
    await site.settle()
    [name] = site.observed()
    capsys.readouterr()
    console().print(render(rollout_report(site.server.peek(FLEET_ROLLOUT, "", name)), site.now))
    shown = " ".join(capsys.readouterr().out.split())
    assert f'Adds "CN=CA B" ({short("B")}) Removes "CN=CA A" ({short("A")})' in shown


def test_many_long_subjects_fit_in_an_event():
    old, new = (
        parse_bundle("".join(certificates.pem(f"{word} {n}".ljust(64, "x")) for n in range(20)))
        for word in ("old", "new")
    )
    sides = ({"additionalTrustBundle": short_fingerprints(each)} for each in (old, new))
    message = difference(*sides, subjects.Subjects((old, new)))
    assert len(message) < 900
    assert (message.count('"CN='), message.count("and 16 more")) == (8, 2)


def test_only_the_longest_unseen_are_forgotten(monkeypatch):
    monkeypatch.setattr(subjects, "_MOST_KEPT", 2)
    known = subjects.Subjects(parse_bundle(pem(letter)) for letter in "ABAC")
    assert [known.of(short(letter)) for letter in "ABC"] == ["CN=CA A", "", "CN=CA C"]


@pytest.mark.parametrize(("today", "woken"), [(0, 10), (11, 20), (21, 40), (41, 50), (51, None)])
def test_the_controller_wakes_at_each_notice_and_each_expiry(today, woken):
    def day(number):
        return BEGINNING + timedelta(days=number)

    text = "".join(certificates.pem(str(number), not_after=day(number)) for number in (40, 50))
    bundles = {"additionalTrustBundle": NamedBundle("ca", parse_bundle(text))}
    assert next_change_of_warnings(bundles, day(today)) == (woken and day(woken))
