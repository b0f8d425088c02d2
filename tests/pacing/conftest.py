import pytest

from tests.pacing.stage import Machines, Stage


@pytest.fixture
async def stage(api, controller):
    return Stage(api, await api.namespace(), controller, await api.play(Machines, delay=3600))
