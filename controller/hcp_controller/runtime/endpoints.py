"""/metrics, /healthz and /readyz."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from aiohttp import web

from hcp_controller.runtime.errors import CannotRun
from hcp_controller.runtime.options import Address
from hcp_controller.telemetry.metrics import Metrics


@asynccontextmanager
async def serve(
    address: Address | None, metrics: Metrics, is_ready: Callable[[], bool]
) -> AsyncIterator[None]:
    async def scrape(_: web.Request) -> web.Response:
        body, content_type = metrics.render()
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def health(_: web.Request) -> web.Response:
        # Any task that dies takes the process with it, so answering at all is the proof of health.
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if is_ready() else web.Response(status=503, text="not ready\n")

    app = web.Application()
    app.add_routes([web.get("/metrics", scrape), web.get("/healthz", health), web.get("/readyz", readiness)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)
    await runner.setup()
    try:
        if address is not None:
            try:
                await web.TCPSite(runner, address.host, address.port).start()
            except OSError as error:
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
                raise CannotRun(f"cannot listen on --metrics-bind-address: {cause}") from error
        yield
    finally:
        with anyio.CancelScope(shield=True):
            await runner.cleanup()
