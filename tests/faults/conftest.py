import pytest

from hcp_controller.sandbox.standins import ClusterApi
from tests.support.proxy import Proxy


@pytest.fixture
async def proxy(cluster):
    async with Proxy(cluster) as proxy:
        yield proxy


@pytest.fixture
async def machines(api):
    return await api.play(ClusterApi)
