"""The harness for tests that run the real controller against a real API server.

    async def test_a_new_ca_rolls_the_pool(api, controller):
        guest = ClusterBuilder(api.unique(), "one")          # hcp_controller.sandbox.objects
        await api.apply(guest.complete(trust_bundle="ca"), guest.node_pool("workers"))
        await api.apply(bundle(guest.namespace, "ca", new_ca().pem))
        machines = await api.play(ClusterApi)                # hcp_controller.sandbox.standins
        running = await controller("--workers=2")
        await running.idle()
        running.mark()                                       # `running.writes()` counts from here

        await api.apply(bundle(guest.namespace, "ca", new_ca().pem))
        await api.eventually(lambda: machines.rollouts(guest.control_plane_namespace, "workers") == 1)

`cluster`       One etcd, API server and controller manager for each pytest worker, with HyperShift's CRDs
                if ../shared/hypershift/crds exists and TEST_CRDS is not "own". Has `kubeconfig`,
                `kubeconfig_for(user)`, `service_account_token` and `stop_`/`start_api_server`.
`api`           An admin `Client` with `apply`, `unique`, `namespace`, `eventually`, `condition`, `events`
                and `play` (support/api.py). Every namespace is emptied after the test. Cluster-scoped
                objects, ServiceAccounts and Roles are the test's to remove. It takes Cluster API's
                objects as v1beta1, and converts them where TEST_CAPI=v1beta2.
`controller`    Starts `hcp-controller run` as a user of its own (support/controllers.py). The result has
                `stop`, `kill`, `restart`, `idle`, `metrics`, `logs`, `requests` and `writes`. Await `idle`
                before saying that something has not happened (support/idle.py), and never sleep. The test
                fails if a log line is not JSON, or holds a traceback, an IP address or a host that the
                test's objects use.
`proxy`         Injects faults in front of the API server; has a `kubeconfig` and a `user` (support/proxy.py).
`release_dir`   Made-up releases 4.21.0 and 4.21.1; the controller's default `--release-dir`.
`workspace`     Spawns other processes, which end with the test even if pytest is killed.
`program`       `program("haproxy")` finds or fetches a program (support/programs.py).
"""

import os
import signal
from contextlib import closing

import anyio
import pytest
from hypothesis import HealthCheck, settings

from hcp_controller.kube.credentials import Credentials
from hcp_controller.sandbox.binaries import find_binaries
from hcp_controller.sandbox.cluster import embedded_cluster
from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.processes import Workspace
from hcp_controller.sandbox.releases import write_releases
from tests.support import programs
from tests.support.api import Api
from tests.support.controllers import Controllers
from tests.support.crds import ARE_REAL, CAPI, crds_with
from tests.support.nursery import Nursery
from tests.support.proxy import Proxy

# Tests start the controller many times, and each start would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A run in the background inherits "ignore SIGINT", and would pass that on. A handler is not passed on.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, lambda *_: None)

# Both would time a test, and so fail it on a busy machine.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")

CRDS = crds_with(CAPI)


def pytest_report_header():
    whose = "HyperShift's" if ARE_REAL else "ours, from manifests/crds"
    return f"CRDs: {whose}; Cluster API {CAPI}"


@pytest.fixture(scope="session")
def binaries():
    try:
        return find_binaries()
    except SandboxError as error:
        reason = str(error)
    pytest.fail(reason, pytrace=False)


@pytest.fixture(scope="session")
def cluster(binaries):
    with embedded_cluster(binaries, crds=CRDS, audit=True) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def release_dir(tmp_path_factory):
    return write_releases(tmp_path_factory.mktemp("releases"))


@pytest.fixture(scope="session")
def nursery():
    with Workspace() as workspace, closing(Nursery(workspace)) as nursery:
        yield nursery


@pytest.fixture
async def api(cluster):
    async with Api(await Credentials.load(cluster.kubeconfig), cluster) as api:
        yield api
        try:
            await api.stop_stand_ins()
        finally:
            await anyio.to_thread.run_sync(cluster.start_api_server)  # in case the test left it stopped
            await api.wipe()


@pytest.fixture
async def controller(cluster, api, nursery, release_dir):
    controllers = Controllers(cluster, api, nursery, release_dir)
    yield controllers
    await controllers.kill_all()
    for started in controllers.started:  # pytest shows this only beside a failure
        print(f"--- the end of the log of {started.user}", *started.log_lines()[-60:], sep="\n")
    await anyio.to_thread.run_sync(cluster.start_api_server)
    await api.collect_hosts()
    if problems := controllers.log_problems(api.hosts):
        pytest.fail("\n".join(["the controller's log breaks the rules:", *problems[:10]]), pytrace=False)


@pytest.fixture
async def proxy(cluster):
    async with Proxy(cluster) as proxy:
        yield proxy


@pytest.fixture
def workspace():
    with Workspace() as workspace:
        yield workspace


@pytest.fixture(scope="session")
def program():
    return programs.program
