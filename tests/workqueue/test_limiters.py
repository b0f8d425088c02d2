import pytest

from hcp_queue import ExponentialBackoff, TokenBucket, default_rate_limiter


def test_backoff_doubles_per_key_up_to_its_cap_until_forgotten():
    backoff = ExponentialBackoff()
    delays = [backoff.when("a") for _ in range(2000)]
    assert (delays[:3], delays[-1]) == ([0.005, 0.01, 0.02], 1000)
    assert backoff.when("b") == 0.005
    backoff.forget("a")
    assert backoff.when("a") == 0.005


def test_the_bucket_spaces_retries_after_a_burst_and_refills_no_further():
    now = 0
    limiter = default_rate_limiter(lambda: now)
    for start in (0, 1000):
        now = start
        delays = [limiter.when((start, key)) for key in range(102)]
        assert delays == pytest.approx([0.005] * 100 + [0.1, 0.2])


@pytest.mark.parametrize("build", [lambda: ExponentialBackoff(base=0), lambda: TokenBucket(rate=0)])
def test_limits_that_cannot_work_are_refused(build):
    with pytest.raises(ValueError, match=r"> 0|0 <"):
        build()
