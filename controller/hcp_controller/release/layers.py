"""Picks files out of a layer as it streams by. All of this blocks, so it runs on a worker thread."""

import gzip
import hashlib
import io
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Collection
from typing import IO, Any, cast

from hcp_controller.release.limits import Limits, in_mib
from hcp_controller.release.manifests import Descriptor
from hcp_controller.release.model import ReleaseError

Files = dict[str, bytes | None]  # None for a file that the layer deletes

_CHUNK = 1 << 17
_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE = b"\x2a\x4d\x18"  # after a first byte that varies
# tarfile lets the last three through when a header is malformed.
_MALFORMED = (
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    ValueError,
    IndexError,
    RecursionError,
)


def scan_layer(
    read: Callable[[int], bytes],
    layer: Descriptor,
    wanted: Collection[str],
    limits: Limits,
    checkpoint: Callable[[], None],
) -> Files:
    """What the layer says about the wanted paths. It is read to its end, since only then is it verified."""
    import zstandard  # here, so that a controller that reads no registry never loads it

    download = _Download(read, layer)
    buffered = io.BufferedReader(download, _CHUNK)
    magic = buffered.peek(4)[:4]  # media types are often wrong, so the content decides
    stream: Any = buffered
    if magic.startswith(_GZIP):
        stream = gzip.GzipFile(fileobj=buffered)
    elif magic == _ZSTD or magic[1:] == _ZSTD_SKIPPABLE:
        decompressor = zstandard.ZstdDecompressor(max_window_size=limits.zstd_window)
        stream = decompressor.stream_reader(buffered, read_across_frames=True, closefd=False)
    try:
        files = _scan(_Unpacked(stream, limits, checkpoint), wanted, limits) if magic else {}
    except (*_MALFORMED, zstandard.ZstdError) as error:
        download.verify()  # damage on the way is the likelier cause, and the more useful to hear of
        window = in_mib(limits.zstd_window)
        raise ReleaseError(
            f"a layer is not a tar archive that is plain, in gzip, or in zstd with a window up to {window}"
        ) from error
    download.verify()
    return files


class _Download(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes], layer: Descriptor) -> None:
        self._read = read
        self._left = layer.size
        algorithm, _, self._expected = layer.digest.partition(":")
        self._hash = hashlib.new(algorithm)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._next(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def verify(self) -> None:
        while self._next(_CHUNK):
            pass
        if self._left or self._hash.hexdigest() != self._expected:
            raise ReleaseError("a layer does not match its digest")

    def _next(self, size: int) -> bytes:
        chunk = self._read(size)
        while 0 < len(chunk) < min(size, len(_ZSTD)) and (more := self._read(size - len(chunk))):
            chunk += more  # enough for `peek` to see a whole magic number
        self._left -= len(chunk)
        if self._left < 0:
            raise ReleaseError("a layer is longer than its manifest says")
        self._hash.update(chunk)
        return chunk


class _Unpacked:
    """A forward-only file for tarfile, which on its own would load a header of any size."""

    def __init__(self, stream: IO[bytes], limits: Limits, checkpoint: Callable[[], None]) -> None:
        self._stream = stream
        self._limits = limits
        self._checkpoint = checkpoint
        self._position = 0
        self._header_bytes = 0  # since the last entry ended

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("an entry has a negative size")
        self._check(position)
        while self._position < position and self.take(min(_CHUNK, position - self._position)):
            pass

    def read(self, size: int) -> bytes:
        self._header_bytes += size
        if size < 0 or self._header_bytes > self._limits.tar_header:
            raise ReleaseError(f"a tar header is over the limit of {in_mib(self._limits.tar_header)}")
        return self.take(size)

    def take(self, size: int) -> bytes:
        self._checkpoint()
        self._check(self._position + size)
        data = bytearray()
        while len(data) < size and (chunk := self._stream.read(size - len(data))):
            data += chunk
        self._position += len(data)
        return bytes(data)

    def end_entry(self) -> None:
        self._header_bytes = 0

    def _check(self, position: int) -> None:
        if position > self._limits.unpacked_layer:
            raise ReleaseError(f"a layer unpacks to over the limit of {in_mib(self._limits.unpacked_layer)}")


def _scan(source: _Unpacked, wanted: Collection[str], limits: Limits) -> Files:
    files: Files = {}
    with tarfile.TarFile(fileobj=cast(IO[bytes], source)) as archive:
        while entry := archive.next():
            path = posixpath.normpath(f"/{entry.name}").lstrip("/")
            if path in wanted:
                files[path] = _content(source, entry, path, limits)
            for name in wanted:
                if _hides(path, entry, name):
                    files.setdefault(name, None)  # a whiteout is only about older layers
            source.end_entry()
            # tarfile would remember every entry, and every global PAX record.
            cast(Any, archive).members.clear()
            archive.pax_headers = {}
    return files


def _content(source: _Unpacked, entry: tarfile.TarInfo, path: str, limits: Limits) -> bytes:
    if not entry.isreg() or entry.issparse():
        raise ReleaseError(f"{path} is not a regular file")
    if entry.size > limits.file:
        raise ReleaseError(f"{path} is over the limit of {in_mib(limits.file)}")
    return source.take(entry.size)


def _hides(path: str, entry: tarfile.TarInfo, name: str) -> bool:
    """Whether an entry deletes `name`, or deletes, empties or replaces a folder above it."""
    folder, base = posixpath.split(path)
    if base == ".wh..wh..opq":
        return not folder or name.startswith(f"{folder}/")
    if base.startswith(".wh."):
        return f"{name}/".startswith(posixpath.join(folder, base.removeprefix(".wh.")) + "/")
    return not entry.isdir() and name.startswith(f"{path}/")
