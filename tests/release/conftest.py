import os

import pytest

from hcp_controller.release.registry import RegistryReader
from hcp_controller.sandbox.processes import LOOPBACK, free_port
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION
from tests.support.registry import Front, Pki, Registry, release_files, serving


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", f"http://{LOOPBACK}:{free_port()}")


@pytest.fixture
def pki(tmp_path):
    return Pki(tmp_path)


@pytest.fixture
def start_registry(program, workspace, pki):
    return lambda **options: Registry(program("docker-registry"), workspace, pki, **options).ready()


@pytest.fixture
async def registry(start_registry):
    return await start_registry()


@pytest.fixture
async def front(registry, pki):
    front = Front(registry)
    async with serving(front.handle, pki.server) as front.host:
        yield front


@pytest.fixture
def reader(pki):
    return RegistryReader(pki.ca_file)


@pytest.fixture
def old(release_dir):
    return release_files(release_dir, OLD_VERSION)


@pytest.fixture
def new(release_dir):
    return release_files(release_dir, NEW_VERSION)
