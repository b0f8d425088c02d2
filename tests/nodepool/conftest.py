import pytest

from tests.nodepool.fleet import Fleet


@pytest.fixture
async def fleet(api, controller):
    return Fleet(api, await api.namespace(), controller)
