"""etcd's data folder is put back while the controller runs. This takes a cluster of its own."""

import shutil
import signal
from contextlib import closing

from anyio.to_thread import run_sync

from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import dig
from hcp_controller.sandbox.cluster import embedded_cluster
from tests.nodepool.fleet import Fleet, becomes
from tests.support.api import Api
from tests.support.controllers import Controllers
from tests.support.nursery import Nursery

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


async def test_edits_are_seen_after_etcd_is_restored(binaries, release_dir):
    with (
        embedded_cluster(binaries, audit=True, workloads=False) as cluster,
        closing(Nursery(cluster.workspace)) as nursery,
    ):
        async with Api(await Credentials.load(cluster.kubeconfig)) as api:
            controllers = Controllers(cluster, api, nursery, release_dir)
            fleet = Fleet(api, await api.namespace(), lambda: controllers("--leader-elect"))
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
        assert controllers.log_problems(()) == []
