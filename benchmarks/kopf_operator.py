"""A minimal kopf operator that makes the same writes: kopf watches and indexes, and the script decides.

It uses event handlers and posts no Events, so that kopf adds no write of its own.
Usage: python -m benchmarks.kopf_operator KUBECONFIG SCRIPTS
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import kopf

from benchmarks.floor import connect, replay

KUBECONFIG, SCRIPTS = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
POOLS = ("hypershift.openshift.io", "v1beta1", "nodepools")


@kopf.on.login()
def login(**_: Any) -> kopf.ConnectionInfo:
    config = json.loads(Path(KUBECONFIG).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    return kopf.ConnectionInfo(
        server=cluster["server"],
        ca_path=cluster["certificate-authority"],
        certificate_path=user["client-certificate"],
        private_key_path=user["client-key"],
    )


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: Any, **_: Any) -> None:
    settings.posting.enabled = False
    memo.session = connect(KUBECONFIG)


@kopf.index(*POOLS)
async def pools(namespace: str | None, name: str | None, **_: Any) -> dict[str | None, str | None]:
    return {namespace: name}


@kopf.on.event(*POOLS)
async def first_sight(name: str | None, memo: Any, **_: Any) -> None:
    await replay(memo.session, SCRIPTS["cold start"].pop(name, ()))


@kopf.on.event("configmaps", field="metadata.name", value="corporate-ca")
async def fan_out(event: Any, namespace: str | None, memo: Any, **indexes: Any) -> None:
    if event["type"] == "MODIFIED":
        await asyncio.gather(
            *(replay(memo.session, SCRIPTS["fan-out"][name]) for name in indexes["pools"][namespace])
        )


if __name__ == "__main__":
    kopf.run(standalone=True, namespaces=["clusters"])
