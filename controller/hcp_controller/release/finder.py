"""Where a release is looked for: in the release folder, then in its registry or that registry's mirror."""

from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread

from hcp_controller.release.directory import read_release
from hcp_controller.release.model import Release, ReleaseError
from hcp_controller.release.overrides import Overrides
from hcp_controller.release.registry import RegistryReader


@dataclass(frozen=True, slots=True)
class ReleaseFinder:
    folder: Path | None
    overrides: Overrides
    ca_file: Path | None = None

    async def fetch(self, image: str, pull_secret: bytes) -> Release:
        mirrored = self.overrides.apply(image)
        if self.folder and (release := await to_thread.run_sync(read_release, self.folder, mirrored, image)):
            return release
        try:
            return await RegistryReader(self.ca_file).fetch(mirrored, pull_secret)
        except ReleaseError as error:
            unlisted = "it is not listed in --release-dir, and " if self.folder else ""
            redirected = " (--registry-overrides sent us to a mirror)" if mirrored != image else ""
            raise ReleaseError(f"{unlisted}{error}{redirected}") from error
