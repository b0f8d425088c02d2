"""Finds the manifest files in the directories named on a command line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os.path import realpath
from pathlib import Path

from hcp_controller.cli.errors import UsageError

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True, slots=True)
class File:
    path: str  # `-` is standard input
    is_named: bool  # on the command line; otherwise it was found in a directory


@dataclass(slots=True)
class Found:
    files: dict[str, File] = field(default_factory=dict)  # by real path, so that each is read once
    unread_folders: list[str] = field(default_factory=list)  # for want of `recursive`


def find_files(paths: Iterable[str], *, recursive: bool) -> Found:
    """In the order given, and by name within a directory, as kubectl takes them."""
    found = Found()
    for path in paths:
        if not path:  # as from a variable that is not set, which must not mean the working directory
            raise UsageError("the name of a file is empty")
        if path == "-" or not Path(path).is_dir():
            found.files[path if path == "-" else realpath(path)] = File(path, is_named=True)
            continue
        entries = list(_walk(Path(path), set(), recursive=recursive))
        folders = [str(each) for each in entries if each.is_dir()]
        if len(folders) == len(entries):
            hint = "; add -R to read its subdirectories" if folders else ""
            raise UsageError(f"{path} holds no .yaml, .yml or .json file{hint}")
        found.unread_folders += folders
        for each in entries:
            if not each.is_dir():
                found.files.setdefault(realpath(each), File(str(each), is_named=False))
    return found


def _walk(folder: Path, seen: set[str], *, recursive: bool) -> Iterator[Path]:
    """Files, and the directories that are not entered. Hidden ones, such as .github, are left out."""
    if realpath(folder) in seen:  # by way of a link
        return
    seen.add(realpath(folder))
    try:
        for entry in sorted(folder.iterdir()):
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                yield from _walk(entry, seen, recursive=True) if recursive else [entry]
            # A broken link is kept, to fail when it is read. A pipe would never be read to its end.
            elif entry.suffix.lower() in _SUFFIXES and (entry.is_file() or not entry.exists()):
                yield entry
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from error
