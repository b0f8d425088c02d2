import asyncio
from contextlib import suppress

import pytest

from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials


@pytest.fixture
async def client(proxy):
    """Goes through the proxy, and gives up sooner than the controller's."""
    async with Client(await Credentials.load(proxy.kubeconfig), timeout=3) as client:
        yield client


@pytest.fixture
async def namespace(api):
    return await api.namespace()


@pytest.fixture
async def background(client):
    """Runs coroutines until the test ends, which it fails if one of them raised."""
    tasks = []

    def start(coroutine):
        tasks.append(asyncio.create_task(coroutine))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    for task in tasks:
        with suppress(asyncio.CancelledError):
            await task
