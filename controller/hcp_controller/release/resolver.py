"""Resolves registries' names on threads that nothing waits for.

The event loop's own threads are joined at exit, so a name server that does not answer would keep a
command from ending long after it has given up on the registry.
"""

import asyncio
import socket
import threading
from concurrent.futures import Future

from aiohttp.abc import AbstractResolver, ResolveResult

_NUMERIC = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV


class DetachedResolver(AbstractResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answer: Future[list[ResolveResult]] = Future()
        answer.set_running_or_notify_cancel()

        def ask() -> None:
            try:
                found = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)
            except (OSError, UnicodeError) as error:
                answer.set_exception(error)
                return
            answer.set_result(
                [
                    ResolveResult(
                        hostname=host, host=str(at[0]), port=port, family=its, proto=proto, flags=_NUMERIC
                    )
                    for its, _, proto, _, at in found
                ]
            )

        threading.Thread(target=ask, daemon=True).start()
        return await asyncio.wrap_future(answer)

    async def close(self) -> None:
        """It holds nothing."""
