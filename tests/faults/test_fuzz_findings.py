"""What the fuzzers in fuzz/ have found, and a check that their targets still run."""

import pytest

from fuzz.targets import TARGETS
from hcp_controller.kube.duration import format_duration, parse_duration


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_holds_for_its_seeds(name):
    assert TARGETS[name].seeds
    for seed in TARGETS[name].seeds:
        TARGETS[name].check(seed)


@pytest.mark.parametrize(
    ("text", "printed"),
    [("15h60us", "15h0m0.00006s"), ("59.999999s", "59.999999s"), ("10s", "10s"), ("0", "0s")],
)
def test_a_duration_is_printed_whole_and_without_an_exponent(text, printed):
    assert format_duration(parse_duration(text)) == printed
