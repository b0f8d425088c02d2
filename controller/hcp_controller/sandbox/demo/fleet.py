"""The three clusters and four pools of the trust scenes, and the edits that their bundle goes through."""

from collections.abc import Callable

import anyio
from rich.text import Text

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.objects import ClusterBuilder, bundle, labelled, merged
from hcp_controller.sandbox.releases import NEW_VERSION, release_image

NAMESPACE = "clusters"
SHARED = "corporate-ca"
_OTHER = "lab-ca"
SHOP, BANK, LAB = (ClusterBuilder(NAMESPACE, name) for name in ("shop", "bank", "lab"))
POOLS = {"shop-web": SHOP, "shop-batch": SHOP, "bank-workers": BANK, "lab-workers": LAB}
SHARING = [pool for pool, cluster in POOLS.items() if cluster != LAB]
_USES = {SHOP: f"{SHARED} (nodes)", BANK: f"{SHARED} (proxy)", LAB: f"{_OTHER} (nodes)"}
_ENVIRONMENTS = {SHOP: "production", BANK: "production", LAB: "canary"}
_BETWEEN_LOOKS = 0.5
_PATIENCE = 180  # seconds; on a busy machine, thirty pools need more than a minute


class Bundles:
    """The texts of the shared bundle, in the order of the scenes, and that of the other."""

    def __init__(self) -> None:
        root, issuing = new_ca("Corporate Root").pem, new_ca("Corporate Issuing").pem
        self.root = root
        self.next_root = new_ca("Corporate Root 2").pem
        self.first = root + issuing
        self.reformatted = f"# Reviewed for the audit\n{issuing}\n{root}{issuing}".replace("\n", "\r\n")
        self.rotated = self.first + self.next_root
        self.broken = self.first + "\n".join(self.next_root.splitlines()[:4])
        self.other = new_ca("Lab Root", days=25).pem  # so that doctor has something to find


def shared(text: str) -> Obj:
    return bundle(NAMESPACE, SHARED, text)


def clusters(bundles: Bundles, version: str = NEW_VERSION) -> list[Obj]:
    """`version` is that of their control planes."""
    hosted = {
        SHOP: SHOP.hosted_cluster(trust_bundle=SHARED),
        BANK: BANK.hosted_cluster(proxy_ca=SHARED),
        LAB: LAB.hosted_cluster(trust_bundle=_OTHER),
    }
    objects = [*LAB.namespaces(), shared(bundles.first), bundle(NAMESPACE, _OTHER, bundles.other)]
    for builder, cluster in hosted.items():
        objects += [*builder.namespaces(), *builder.prerequisites()]
        objects.append(labelled(running(cluster, version), {"env": _ENVIRONMENTS[builder]}))
    return objects


def pools() -> list[Obj]:
    return [cluster.node_pool(pool) for pool, cluster in POOLS.items()]


async def up_to_date(stage: Stage) -> bool:
    """Whether every pool says that it has all its machines, and is not rolling."""
    return all(
        dig(pool, "status", "version")
        and dig(pool, "status", "replicas") == pool["spec"]["replicas"]
        and not is_true(pool, "UpdatingConfig")
        for pool in await stage.client.list(NODE_POOL)
    )


async def stock_rests(stage: Stage) -> None:
    async def rested() -> bool:
        await anyio.sleep(_BETWEEN_LOOKS)
        return not stage.running_stock.machines.rolling and await up_to_date(stage)

    await stage.until("every pool to have up-to-date machines", rested, _PATIENCE)
    await stage.controller.settled()


async def show_pools(stage: Stage, rollouts: Callable[[Stage, str], int]) -> None:
    rows = []
    for pool, cluster in POOLS.items():
        machines = await stage.client.get(MACHINE_DEPLOYMENT, cluster.control_plane_namespace, pool)
        user_data = dig(machines, "spec", "template", "spec", "bootstrap", "dataSecretName", default="")
        count = rollouts(stage, pool)
        style = "yellow" if count else ""
        rows.append(
            [Text(cell, style) for cell in (pool, _USES[cluster], user_data.split("-")[-1], str(count))]
        )
    stage.narrator.table(("POOL", "TRUSTS", "CONFIG", "ROLLOUTS"), rows)


def running(cluster: Obj, version: str) -> Obj:
    """The HostedCluster, installed at another version."""
    release = {"version": version, "image": release_image(version)}
    history = [each | release for each in cluster["status"]["version"]["history"]]
    status = {"version": {"desired": release, "history": history}}
    return merged(cluster, {"spec": {"release": {"image": release["image"]}}, "status": status})
