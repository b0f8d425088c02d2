"""Release metadata from a folder: `index.json` maps each pull spec to a subfolder laid out like the image."""

import json
from pathlib import Path

from hcp_controller.release.model import BOOT_IMAGES, IMAGE_REFERENCES, Release, ReleaseError, parse_release


def read_index(folder: Path) -> dict[str, str]:
    try:
        index = json.loads((folder / "index.json").read_bytes())
    except OSError as error:
        raise ReleaseError(f"cannot read index.json in the release folder: {error.strerror}") from error
    except ValueError as error:
        raise ReleaseError(f"index.json in the release folder is not JSON: {error}") from error
    if not isinstance(index, dict) or not all(isinstance(value, str) for value in index.values()):
        raise ReleaseError("index.json in the release folder must map pull specs to folder names")
    return index


def read_release(folder: Path, *pull_specs: str) -> Release | None:
    """The release under the first pull spec that the index lists. It is reread, so it may grow."""
    index = read_index(folder)
    name = next((index[spec] for spec in pull_specs if spec in index), None)
    if name is None:
        return None
    boot_images = folder / name / BOOT_IMAGES
    try:
        references = (folder / name / IMAGE_REFERENCES).read_bytes()
        return parse_release(references, boot_images.read_bytes() if boot_images.exists() else None)
    except OSError as error:
        raise ReleaseError(f"cannot read {name} in the release folder: {error.strerror}") from error
