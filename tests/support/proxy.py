"""A fault-injecting HTTPS proxy on loopback, in front of the real API server.

    async with Proxy(cluster) as proxy:
        running = await controller(kubeconfig=proxy.kubeconfig, user=proxy.user)
        rule = proxy.add(status(500), method="PATCH", path="nodepools", skip=1, times=3)
        proxy.after_write(4, running.kill)
        for watch in proxy.watches("secrets"):
            watch.silence()

A rule applies to requests that arrive later; `watches` reaches the streams that are open now. A fault
is any `async def (exchange) -> response`. The proxy runs on the test's loop, so do not block that.
"""

import asyncio
import inspect
import itertools
import json
import math
import re
import socket
import ssl
import struct
import time
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from hcp_controller.sandbox.processes import LOOPBACK

ALWAYS = math.inf
_serial = itertools.count(1)


def _status(code, message):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message}


class Exchange:
    """One request, and what can be done with it."""

    def __init__(self, proxy, request, body):
        self._proxy, self._request, self.body = proxy, request, body
        self.method, self.path, self.query = request.method, request.path, dict(request.query)
        self.time = time.monotonic()
        self.authorization = request.headers.get("Authorization")
        self.is_watch = self.query.get("watch") == "true"
        self.is_write = self.method != "GET"
        self.event_delay = 0.0
        self._inbox = asyncio.Queue()  # for a watch: (when it is due, a line or None for the end)
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._tear = False

    def __repr__(self):
        return f"<{'WATCH' if self.is_watch else self.method} {self.path}>"

    async def forward(self):
        request = self._request
        names = ("Accept", "Content-Type", "Authorization", "User-Agent")
        headers = {name: request.headers[name] for name in names if name in request.headers}
        url = URL(self._proxy.cluster.url + request.raw_path, encoded=True)
        async with self._proxy.session.request(self.method, url, headers=headers, data=self.body) as reply:
            headers = {
                name: reply.headers[name] for name in ("Content-Type", "Retry-After") if name in reply.headers
            }
            if self.is_watch and reply.status == 200:
                return await self._stream(reply, headers)
            return web.Response(status=reply.status, body=await reply.read(), headers=headers)

    def reset(self):
        """Drop the client's connection with a TCP reset."""
        if transport := self._request.transport:
            with suppress(OSError, AttributeError):  # closed already
                linger = struct.pack("ii", 1, 0)
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            transport.abort()
        return web.Response()

    # For a watch.

    def silence(self):
        """Pass nothing on, not even the end of the stream, until `resume`."""
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def tear(self):
        """Send only the first half of the next event, and end the stream as if all were well."""
        self._tear = True

    def send(self, line):
        self._inbox.put_nowait((0, line + b"\n"))

    def expire(self):
        """End with the event that says 410 Gone."""
        self.send(json.dumps({"type": "ERROR", "object": _status(410, "too old resource version")}).encode())
        self._inbox.put_nowait((0, None))

    async def _stream(self, reply, headers):
        response = web.StreamResponse(headers=headers)
        await response.prepare(self._request)
        reader = asyncio.create_task(self._read(reply))
        self._proxy.open_watches.append(self)
        try:
            while True:
                due, line = await self._inbox.get()
                await asyncio.sleep(due - time.monotonic())
                await self._flowing.wait()
                if line is None:
                    return response
                if self._tear:
                    await response.write(line[: len(line) // 2])
                    return response
                await response.write(line)
        finally:
            self._proxy.open_watches.remove(self)
            reader.cancel()

    async def _read(self, reply):
        try:
            while line := await reply.content.readline():
                self._inbox.put_nowait((time.monotonic() + self.event_delay, line))
        except aiohttp.ClientError:
            self.reset()
        self._inbox.put_nowait((0, None))


# Faults.


async def reset_before(exchange):
    """The server never hears of the request."""
    return exchange.reset()


async def reset_after(exchange):
    """The server acts, and the client never hears of it."""
    await exchange.forward()
    return exchange.reset()


def stall(seconds=ALWAYS):
    """Forward late or never. A request whose client gives up first is not forwarded."""

    async def fault(exchange):
        await asyncio.sleep(seconds)
        return await exchange.forward()

    return fault


def status(code, *, retry_after=None):
    """Refuse as the API server does: 409, 429, 500 and so on."""
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}

    async def fault(_):
        return web.json_response(_status(code, "injected fault"), status=code, headers=headers)

    return fault


def page(code=502, body=b"<html>\n<h1>Bad Gateway</h1>\n</html>\n"):
    """Answer as something other than the API server does."""

    async def fault(_):
        return web.Response(status=code, body=body, content_type="text/html")

    return fault


def _watch_that(prepare):
    async def fault(exchange):
        prepare(exchange)
        return await exchange.forward()

    return fault


silent_watch = _watch_that(Exchange.silence)
half_a_line = _watch_that(Exchange.tear)
expired_watch = _watch_that(Exchange.expire)


def delayed_events(seconds):
    return _watch_that(lambda exchange: setattr(exchange, "event_delay", seconds))


@dataclass(eq=False)
class Rule:
    fault: object
    matches: object
    skip: int
    times: float
    hits: int = 0

    def takes(self, exchange):
        if self.hits >= self.times or not self.matches(exchange):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.hits += 1
        return True


class Proxy:
    """Acts upstream as `user` in `groups`. With `user=None` it passes on the client's own token instead."""

    def __init__(self, cluster, user="", *, groups=("system:masters",)):
        self.cluster = cluster
        self._name = f"proxied-{next(_serial)}"
        self.user = self._name if user == "" else user
        self._groups = groups
        self.rules = []
        self.requests = []
        self.open_watches = []

    async def __aenter__(self):
        cluster = self.cluster
        upstream = ssl.create_default_context(cafile=cluster.ca_file)
        if self.user:
            identity = cluster.ca.issue(self.user, groups=self._groups)
            upstream.load_cert_chain(*identity.write(cluster.folder, self._name))
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=upstream, limit=0),
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=8 << 20,  # bounds the length of a line
            skip_auto_headers=["Accept-Encoding"],
        )
        serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        serving.load_cert_chain(cluster.serving_cert, cluster.serving_key)
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, 0, ssl_context=serving).start()
        self.url = f"https://{LOOPBACK}:{self._runner.addresses[0][1]}"
        self.kubeconfig = cluster.kubeconfig_for(self._name, server=self.url)
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self.session.close()

    def add(self, fault, *, method="", path="", watch=None, where=None, skip=0, times=1):
        """Let `skip` matching requests pass, then give `times` of them to `fault`. The first rule wins.

        `method` and `path` are regular expressions, and `where` is a predicate on the exchange.
        """

        def matches(exchange):
            return (
                re.match(method, exchange.method)
                and re.search(path, exchange.path)
                and watch in (None, exchange.is_watch)
                and (where is None or where(exchange))
            )

        self.rules.append(Rule(fault, matches, skip, times))
        return self.rules[-1]

    def heal(self):
        self.rules.clear()

    def before_write(self, number, hook):
        """Call `hook` when the `number`th write from now arrives, and keep that write from the server."""
        return self._at_write(number, hook, forward=False)

    def after_write(self, number, hook):
        """Call `hook` once the server has taken the `number`th write from now, before the client knows."""
        return self._at_write(number, hook, forward=True)

    def writes(self):
        """All attempted writes, except those of Leases and Events, which `*_write` do not count either."""
        return list(filter(_counts_as_write, self.requests))

    def watches(self, path=""):
        return [watch for watch in self.open_watches if re.search(path, watch.path)]

    def _at_write(self, number, hook, *, forward):
        async def fault(exchange):
            response = await exchange.forward() if forward else None
            if inspect.isawaitable(result := hook()):
                await asyncio.shield(result)  # killing the client cancels this handler
            return exchange.reset() if response is None else response

        self.add(fault, where=_counts_as_write, skip=number - 1)
        self.rules.insert(0, self.rules.pop())  # first, so that it counts the writes that others take
        return self.rules[0]

    async def _handle(self, request):
        exchange = Exchange(self, request, await request.content.read() or None)
        self.requests.append(exchange)
        rule = next((rule for rule in self.rules if rule.takes(exchange)), None)
        try:
            return await (rule.fault(exchange) if rule else exchange.forward())
        except (aiohttp.ClientError, ConnectionError):  # either side has gone
            return exchange.reset()


def _counts_as_write(exchange):
    return exchange.is_write and not re.search(r"/(leases|events)(/|$)", exchange.path)
