"""etcd's data folder is put back while the controller runs. This takes a cluster of its own."""

import shutil
import signal

import pytest
from anyio.to_thread import run_sync

from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import dig
from hcp_controller.sandbox.cluster import embedded_cluster
from tests.nodepool.fleet import Fleet, becomes

WENT_BACK = "the API server's versions went back, as after a restore of etcd; listing everything anew"


def back_up(cluster):
    etcd = cluster._processes["etcd"]
    etcd.send_signal(signal.SIGSTOP)
    shutil.copytree(cluster.folder / "etcd", cluster.folder / "backup")
    etcd.send_signal(signal.SIGCONT)


def restore(cluster):
    cluster.stop_api_server()
    etcd = cluster._processes.pop("etcd")
    etcd.kill()
    etcd.wait()
    shutil.rmtree(cluster.folder / "etcd")
    (cluster.folder / "backup").rename(cluster.folder / "etcd")
    cluster._start_etcd()
    cluster.start_api_server()


@pytest.fixture
def cluster(binaries):
    with embedded_cluster(binaries, audit=True, workloads=False) as cluster:
        yield cluster


async def test_edits_are_seen_after_etcd_is_restored(api, cluster, controller):
    fleet = Fleet(api, await api.namespace(), lambda: controller("--leader-elect"))
    await fleet.cluster("one", "Agent", "a")
    running, pool = await fleet.start(), fleet.pools["a"]

    async def replicas():
        return dig(await pool.deployment(), "spec", "replicas")

    before = await replicas()
    back_up(cluster)
    for number in range(150):  # more versions than the restored server will reach in this test
        await api.create(CONFIG_MAP, CONFIG_MAP.new(fleet.namespace, f"lost-{number}"))
    await pool.edit(replicas=5)
    await becomes(api, replicas, 5)

    await run_sync(restore, cluster)
    assert await replicas() == before
    await pool.edit(replicas=7)
    await becomes(api, replicas, 7)
    assert len(running.logs(WENT_BACK)) == 1
    assert await running.stop() == 0
