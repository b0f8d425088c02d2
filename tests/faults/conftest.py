import pytest

from hcp_controller.sandbox.standins import ClusterApi


@pytest.fixture
async def machines(api):
    return await api.play(ClusterApi)
