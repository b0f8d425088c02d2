"""Sorts what files and directories hold into the manifests that `plan` looks at, and the rest."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from os.path import realpath
from pathlib import Path

from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.files import decode_text, display_name, read_input
from hcp_controller.cli.folders import File, Found, find_files
from hcp_controller.kube.documents import DocumentError, load_documents, load_objects
from hcp_controller.kube.objects import Obj, dig, key_of
from hcp_controller.nodepool.inputs.bundles import summarise
from hcp_controller.report.overlay import KINDS, is_of_fleet, is_relevant, named, placed

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_SIGNS_OF_A_MANIFEST = ("kind", "metadata", "spec", "data")
_NEARLY = 0.85  # as like one of our kinds as a slip of the finger leaves it


@dataclass(slots=True)
class Given:
    manifests: list[Obj] = field(default_factory=list)
    namespaces: set[str] = field(default_factory=set)  # those that are among the objects
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_manifests(
    paths: Iterable[str],
    namespace: str | None,
    ignored_kinds: Collection[str] = (),
    *,
    recursive: bool = False,
) -> Given:
    found = find_files(paths, recursive=recursive)
    reader = _Reader(found, namespace)
    for file in found.files.values():
        data = read_input(file.path)
        try:
            reader.read(file, decode_text(data))
        except (DocumentError, UsageError) as error:
            raise UsageError(f"{display_name(file.path)}: {error}") from error
    return reader.finish(ignored_kinds)


class _Reader:
    def __init__(self, found: Found, namespace: str | None) -> None:
        self._found, self._namespace = found, namespace
        self._given = Given()
        self._latest: dict[str, tuple[File, Obj]] = {}  # by kind and name
        self._other_kinds: dict[str, bool] = {}  # whether it is a surprise that we skip it
        self._other_files: list[str] = []

    def read(self, file: File, text: str) -> None:
        if Path(file.path).name in _KUSTOMIZATIONS:
            for document in load_documents(text):
                self._kustomization(file, document.value)
        elif file.is_named or not _is_something_else(text):
            for obj in load_objects(text):
                self._take(file, obj)
        else:
            self._other_files.append(file.path)

    def _take(self, file: File, obj: Obj) -> None:
        if is_relevant(obj):
            self._add(file, placed(obj, self._namespace))
        elif is_of_fleet(obj):
            metadata = dict(named(obj)["metadata"])
            metadata.pop("namespace", None)  # these kinds have none, and the server would drop it
            self._add(file, obj | {"metadata": metadata})
        else:
            kind = obj["kind"]
            is_surprise = file.is_named or bool(get_close_matches(kind, KINDS, cutoff=_NEARLY))
            self._other_kinds[kind] = is_surprise or self._other_kinds.get(kind, False)
            if kind == "Namespace":
                self._given.namespaces.add(str(dig(obj, "metadata", "name")))

    def _add(self, file: File, manifest: Obj) -> None:
        what = f"{manifest['kind']} {str(key_of(manifest)).removeprefix('/')}"
        earlier_file, earlier = self._latest.get(what, (file, None))
        if manifest == earlier:
            return
        if earlier:
            places = " and then in ".join(dict.fromkeys(display_name(it.path) for it in (earlier_file, file)))
            self._given.warnings.append(
                f"{what} is given twice, in {places}; the two differ, and the later wins"
            )
        self._latest[what] = file, manifest
        self._given.manifests.append(manifest)

    def _kustomization(self, file: File, value: object) -> None:
        """One that only lists files which are read anyway changes nothing."""
        if unseen := ", ".join(self._effects(Path(file.path).parent, value)):
            command = f"kubectl kustomize {Path(file.path).parent} | hcp-controller plan -f -"
            self._given.warnings.append(
                f"{file.path} is not built, so this plan lacks its {unseen}; run `{command}`"
            )

    def _effects(self, folder: Path, value: object) -> Iterator[str]:
        for name, setting in value.items() if isinstance(value, dict) else ():
            if name == "resources" and isinstance(setting, list):
                yield from (f"resource {each}" for each in setting if not self._is_read(folder / str(each)))
            elif name == "namespace" and setting == self._namespace:
                continue
            elif setting and name not in ("apiVersion", "kind", "metadata"):
                yield name

    def _is_read(self, path: Path) -> bool:
        if "\0" in str(path):  # no file has such a name, and the system refuses to look
            return False
        return any(realpath(path / name) in self._found.files for name in ("", *_KUSTOMIZATIONS))

    def finish(self, ignored_kinds: Collection[str]) -> Given:
        given, folders = self._given, summarise(self._found.unread_folders)
        if not given.manifests and not self._other_kinds:
            hints = [*given.warnings, *([f"add -R to read {folders}"] if folders else [])]
            raise UsageError("; ".join(["the input holds no manifest", *hints]))
        # A directory is expected to hold other things too, unless that is all it holds.
        ignored = {kind.lower() for kind in ignored_kinds}
        unexpected = {
            kind
            for kind, is_surprise in self._other_kinds.items()
            if (is_surprise or not given.manifests) and kind.lower() not in ignored
        }
        for texts, kinds in (
            (given.warnings, unexpected),
            (given.notes, self._other_kinds.keys() - unexpected),
        ):
            if kinds:
                texts.append(f"not looked at: objects of kind {', '.join(sorted(kinds))}")
        if self._other_files:
            given.notes.append(f"no Kubernetes manifests: {summarise(self._other_files)}")
        if folders:
            given.notes.append(f"not read without -R: {folders}")
        return given


def _is_something_else(text: str) -> bool:
    """Such as Helm's values, or a JSON patch. A manifest that has only lost its kind is not."""
    values = [each.value for each in load_documents(text)]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    mappings = (each for each in items if isinstance(each, dict))
    return bool(values) and not any(name in each for each in mappings for name in _SIGNS_OF_A_MANIFEST)
