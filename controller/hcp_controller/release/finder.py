"""Where a release is looked for: in the release folder, then in its mirrors, then in its registry."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread

from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import KubeError
from hcp_controller.release.directory import read_release
from hcp_controller.release.mirrors import addresses_of, read_mirrors
from hcp_controller.release.model import Release, ReleaseError
from hcp_controller.release.overrides import Overrides
from hcp_controller.release.registry import RegistryReader

_MOST_NAMED = 4


@dataclass(frozen=True, slots=True)
class ReleaseFinder:
    folder: Path | None
    overrides: Overrides
    ca_file: Path | None = None
    client: Client | None = None  # of the management cluster, for its mirrors
    on_data: Callable[[], None] = lambda: None

    async def fetch(self, image: str, pull_secret: bytes) -> Release:
        overridden = self.overrides.apply(image)
        if self.folder and (
            release := await to_thread.run_sync(read_release, self.folder, overridden, image)
        ):
            return release
        addresses, failures = await self._addresses(image), []
        for address in addresses:
            try:
                return await RegistryReader(self.ca_file, on_data=self.on_data).fetch(address, pull_secret)
            except ReleaseError as error:
                failures.append(error)
        unlisted = "it is not listed in --release-dir, and " if self.folder else ""
        if len(addresses) > 1:
            tries = "; ".join(f"{number}: {error}" for number, error in enumerate(failures[:_MOST_NAMED], 1))
            message = f"none of its {len(addresses)} addresses, the cluster's mirrors first, has it ({tries})"
        elif addresses[0] == image:
            message = str(failures[0])
        else:
            by = "--registry-overrides" if addresses[0] == overridden else "the cluster's mirror settings"
            message = f"{failures[0]} ({by} sent us to a mirror)"
        raise ReleaseError(unlisted + message) from failures[0]

    async def _addresses(self, image: str) -> list[str]:
        try:
            mirrors = await read_mirrors(self.client) if self.client else []
        except KubeError as error:  # going on without them could contact a source that is blocked
            raise ReleaseError(f"cannot read the cluster's mirrors: {error}") from error
        return list(dict.fromkeys(map(self.overrides.apply, addresses_of(image, mirrors))))
