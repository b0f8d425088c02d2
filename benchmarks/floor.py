"""The floor: a bare client that replays a job's writes, and watches and decides nothing.

Usage: floor.py KUBECONFIG SCRIPTS. Each line of SCRIPTS' sibling `.jobs`, a pipe, names a job to run.
"""

import asyncio
import json
import ssl
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aiohttp

WORKERS = 8  # as many as the controller has


def connect(kubeconfig: str) -> aiohttp.ClientSession:
    config = json.loads(Path(kubeconfig).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
    tls.load_cert_chain(user["client-certificate"], user["client-key"])
    return aiohttp.ClientSession(cluster["server"], connector=aiohttp.TCPConnector(ssl=tls, limit=WORKERS))


async def replay(session: aiohttp.ClientSession, writes: list[Any]) -> None:
    for method, path, body in writes:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body)
        async with session.request(
            method, path, data=data, headers={"Content-Type": content_type}
        ) as response:
            await response.read()
            response.raise_for_status()


async def main(kubeconfig: str, scripts: dict[str, dict[str, list[Any]]], pipe: Path) -> None:
    async def work(remaining: Iterator[list[Any]]) -> None:
        for writes in remaining:
            await replay(session, writes)

    async with connect(kubeconfig) as session:
        while True:
            remaining = iter(scripts[await asyncio.to_thread(pipe.read_text)].values())
            await asyncio.gather(*(work(remaining) for _ in range(WORKERS)))


if __name__ == "__main__":
    asyncio.run(
        main(sys.argv[1], json.loads(Path(sys.argv[2]).read_text()), Path(sys.argv[2]).with_suffix(".jobs"))
    )
