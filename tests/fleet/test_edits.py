"""An edit leaves everything else as it is, and its undo puts back what was there."""

import random
from datetime import UTC, datetime

import pytest

from hcp_controller.fleet.edits import patches, texts
from hcp_controller.fleet.edits.receipts import Receipt
from hcp_controller.kube.diff import without_nulls
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.objects import merged
from hcp_controller.trust.bundle import parse_bundle

PEMS = ONE, TWO, THREE, FOUR = tuple(new_ca(name).pem for name in ("one", "two", "three", "four"))
BLANK = Receipt(rollout="rotate", at=datetime(2030, 1, 1, tzinfo=UTC))
MARKER = {"name": "workers-trust-marker"}


def held(text):
    return {each.short_fingerprint for each in parse_bundle(text).certificates}


def random_bundle(dice):
    """Its pieces, each with the certificate that it is, if any."""
    pieces = []
    for pem in dice.choices(PEMS[:3], k=dice.randint(1, 5)):
        spelled = dice.choice((pem, pem.replace("\n", "\r\n"), "  " + pem))
        pieces += [(dice.choice(("", "\n", "# Zürich\n", "subject=CN = x\r\n")), None), (spelled, pem)]
    last, pem = pieces.pop()
    return [*pieces, *dice.choice(([(last, pem)], [(last.rstrip(), pem)], [(last, pem), ("# end", None)]))]


def test_a_bundle_keeps_its_other_text_and_comes_back_byte_for_byte():
    for seed in range(200):
        dice = random.Random(seed)
        pieces, gone = random_bundle(dice), dice.sample(PEMS[:3], dice.randint(0, 2))
        add = FOUR + dice.choice(("", *(each for each in PEMS if each not in gone)))
        text, remove = "".join(piece for piece, _ in pieces), held("".join(gone)) if gone else set()

        result, receipt = texts.edited(text, add, remove, BLANK)

        assert result.startswith("".join(piece for piece, pem in pieces if pem not in gone)), seed
        assert held(result) == (held(text) | held(add)) - remove, seed
        assert texts.edited(result, add, remove, BLANK)[0] == result, seed
        assert texts.restored(result, Receipt.model_validate_json(receipt.model_dump_json())) == text, seed


def test_an_undo_keeps_what_others_have_written_since():
    result, receipt = texts.edited(f"# ours\n{ONE}{TWO}", THREE + TWO, held(ONE), BLANK)

    assert texts.restored(f"{result}# theirs\n{FOUR}", receipt) == f"# ours\n{TWO}# theirs\n{FOUR}{ONE}"


def test_a_certificate_that_is_commented_out_is_text():
    text = "".join(f"# {line}\n" for line in ONE.splitlines()) + TWO

    assert texts.edited(text, "", held(ONE), BLANK)[0] == text
    assert texts.edited(text, ONE, (), BLANK)[0] == text + ONE


def random_spec(dice, nulls, depth=0):
    """A field's name decides its type, as a schema would."""
    values = {
        "text": lambda: dice.choice("xyz"),
        "count": lambda: dice.randint(1, 3),
        "list": lambda: dice.sample("abc", dice.randint(1, 3)),
    }
    if depth < 2:
        values |= dict.fromkeys(("left", "right"), lambda: random_spec(dice, nulls, depth + 1))
    names = dice.sample(sorted(values), dice.randint(1, 3))
    return {name: None if nulls and dice.random() < 0.25 else values[name]() for name in names}


def test_a_patch_stands_once_it_is_made_and_its_undo_restores_the_spec():
    for seed in range(1000):
        dice = random.Random(seed)
        spec, patch = random_spec(dice, nulls=False), random_spec(dice, nulls=True)
        earlier, edited = patches.reverse(spec, patch), merged(spec, patch)

        assert patches.stands(edited, patch), seed
        assert not patches.stands(spec, patch) or _pruned(spec) == _pruned(edited), seed
        assert merged(edited, patches.where_it_stands(edited, patch, earlier)) == spec, seed


def _pruned(spec):
    inner = {name: _pruned(value) if isinstance(value, dict) else value for name, value in spec.items()}
    return without_nulls({name: value or None for name, value in inner.items()})


def test_an_undo_leaves_a_field_that_somebody_has_edited_since():
    spec, patch = {"arch": "amd64"}, {"arch": "arm64", "nodeLabels": {"a": "1", "b": "1"}}
    present = merged(merged(spec, patch), {"nodeLabels": {"b": "theirs", "c": "theirs"}})

    undo = patches.where_it_stands(present, patch, patches.reverse(spec, patch))

    assert merged(present, undo) == {"arch": "amd64", "nodeLabels": {"b": "theirs", "c": "theirs"}}


@pytest.mark.parametrize(
    ("present", "patch", "stands"),
    [
        ({"timeout": "1h30m0s"}, {"timeout": "90m"}, True),
        ({"timeout": "1h0m0s"}, {"timeout": "90m"}, False),
        ({}, {"management": {"autoRepair": False}}, True),
        ({"taints": [{"key": "a", "value": "default"}]}, {"taints": [{"key": "a"}]}, True),
        ({"taints": [{"key": "a"}, {"key": "b"}]}, {"taints": [{"key": "a"}]}, False),
        ({"config": [{"name": "a"}, MARKER]}, {"config": [{"name": "a"}]}, True),
        ({"config": [MARKER]}, {"config": None}, True),
        ({"count": 1}, {"count": 2}, False),
    ],
)
def test_defaults_respellings_and_the_marker_take_no_patch_back(present, patch, stands):
    assert patches.stands(present, patch) is stands


def test_a_patch_of_the_configs_neither_drops_the_marker_nor_brings_it_back():
    ours = {"name": "a"}

    assert patches.keeping_marker({"config": [MARKER]}, {"config": [ours]}) == {"config": [ours, MARKER]}
    assert patches.keeping_marker({"config": [ours, MARKER]}, {"config": None}) == {"config": [MARKER]}
    assert patches.keeping_marker({}, {"config": [ours, MARKER]}) == {"config": [ours]}
