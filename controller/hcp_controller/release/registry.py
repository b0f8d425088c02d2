"""Reads a release out of its image in an OCI registry, keeping nothing but the two files we need."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import anyio
from anyio import from_thread, to_thread

from hcp_controller.release.layers import Files, scan_layer
from hcp_controller.release.limits import Limits, in_mib
from hcp_controller.release.logins import ANONYMOUS, Login, logins_for
from hcp_controller.release.manifests import Descriptor, read_layers
from hcp_controller.release.model import BOOT_IMAGES, IMAGE_REFERENCES, Release, ReleaseError, parse_release
from hcp_controller.release.reference import Reference
from hcp_controller.release.repository import Denied, Missing, Repository
from hcp_controller.release.transport import network_errors, new_session, tls_context

_WANTED = frozenset({IMAGE_REFERENCES, BOOT_IMAGES})


@dataclass(frozen=True, slots=True)
class RegistryReader:
    ca_file: Path | None = None  # read for each fetch, so that a rotated CA needs no restart
    limits: Limits = field(default_factory=Limits)
    on_data: Callable[[], None] = lambda: None  # called, from any thread, as long as layers keep arriving

    async def fetch(self, image: str, pull_secret: bytes) -> Release:
        reference = Reference.parse(image)
        tls = await to_thread.run_sync(tls_context, self.ca_file)
        with anyio.move_on_after(self.limits.total_seconds), network_errors():
            async with new_session(tls, self.limits) as session:
                files = await self._try_logins(session, reference, logins_for(pull_secret, reference))
            if (references := files.get(IMAGE_REFERENCES)) is None:
                raise ReleaseError(f"the image is not a release: it has no {IMAGE_REFERENCES}")
            return await to_thread.run_sync(parse_release, references, files.get(BOOT_IMAGES))
        raise ReleaseError(f"reading the image took over {self.limits.total_seconds:g} seconds")

    async def _try_logins(
        self, session: aiohttp.ClientSession, reference: Reference, logins: list[Login] | None
    ) -> Files:
        missing = None
        for login in (*(logins or ()), ANONYMOUS):  # a stale login must not hide a public image
            try:
                return await self._files(Repository(session, reference, login, self.limits), reference)
            except Denied:
                continue
            except Missing as error:
                missing = missing or error
        if missing:
            raise missing
        if logins:
            raise ReleaseError("the registry refused the pull secret's credentials for this repository")
        lack = "is missing or not a Docker config" if logins is None else "has none for it"
        raise ReleaseError(f"the registry wants credentials, and the pull secret {lack}")

    async def _files(self, repository: Repository, reference: Reference) -> Files:
        files: Files = {}
        for layer in reversed(await read_layers(repository, reference.version, self.limits)):
            files |= await self._scan(repository, layer, _WANTED - files.keys())
            if files.keys() == _WANTED:
                break
        return files

    async def _scan(self, repository: Repository, layer: Descriptor, wanted: Collection[str]) -> Files:
        if layer.size > self.limits.layer:
            raise ReleaseError(f"a layer is over the limit of {in_mib(self.limits.layer)}")
        async with await repository.get(f"blobs/{layer.digest}", "a layer of this image") as response:

            def scan() -> Files:
                return scan_layer(read, layer, wanted, self.limits, from_thread.check_cancelled)

            def read(size: int) -> bytes:
                self.on_data()
                return from_thread.run(response.content.read, size)

            # The thread waits on the network, so it must not take a place in the shared pool.
            return await to_thread.run_sync(scan, limiter=anyio.CapacityLimiter(1))
