from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace

import anyio

from hcp_controller.release.catalog import Catalog
from hcp_controller.release.model import Release, ReleaseError
from tests.support.api import eventually

RELEASE = Release("4.21.0", {}, {})


@asynccontextmanager
async def catalog(**options):
    """Yield a lookup of one image, whose pull secret says how the fetch goes, and the secrets tried."""
    tried = []

    async def fetch(image, secret):
        tried.append(secret)
        await anyio.sleep(3600 if secret.startswith(b"slow") else 0.01)
        if secret.startswith(b"bad"):
            raise ReleaseError("refused")
        return RELEASE

    async with anyio.create_task_group() as tasks:
        made = Catalog(fetch, tasks, lambda topic: None, **options)
        yield made, partial(made.lookup, SimpleNamespace(follow=lambda topic: None), "image"), tried
        tasks.cancel_scope.cancel()


async def test_one_fetch_serves_every_pull_secret():
    async with catalog() as (made, lookup, tried):
        assert [lookup(b"good %d" % number) for number in range(20)] == [None] * 20
        await eventually(lambda: not made.busy)
        assert (lookup(b"good 19"), tried) == (RELEASE, [b"good 0"])


async def test_bad_and_slow_credentials_starve_nobody():
    async with catalog(patience=0.05) as (made, lookup, tried):
        secrets = [b"slow", *(b"bad %d" % number for number in range(6)), b"good"]
        for secret in secrets:
            lookup(secret)
        await eventually(lambda: not made.busy)  # the slow fetch is called off too
        assert (lookup(b"slow"), tried) == (RELEASE, secrets)


async def test_a_failure_is_remembered_for_its_own_secret_and_retried_later():
    async with catalog() as (made, lookup, tried):
        assert str(await eventually(lambda: lookup(b"bad"))) == "refused"
        assert not made.busy
        await eventually(lambda: lookup(b"bad") and len(tried) == 2)
        assert lookup(b"good") is None
