"""Where a release is, and what its image holds."""

import contextlib
import gzip
import hashlib
import io
import tarfile

import zstandard

from fuzz.targets import of_bytes, of_object, of_text
from hcp_controller.release import mirrors
from hcp_controller.release.layers import scan_layer
from hcp_controller.release.limits import MIB, Limits
from hcp_controller.release.manifests import Descriptor
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.reference import Reference


@of_text("example.com:5000/a/b:1@sha256:" + "0" * 64, "[::1]:443/a_b", "busybox")
def reference(text):
    with contextlib.suppress(ReleaseError):
        assert Reference.parse(text).origin.host


def _tar(format_):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format_) as archive:
        for name in ("a/wanted", "a/.wh.gone", "long" * 30):
            entry = tarfile.TarInfo(name)
            entry.size = 2
            archive.addfile(entry, io.BytesIO(b"{}"))
    return buffer.getvalue()[:4608]


_PAX = _tar(tarfile.PAX_FORMAT)


@of_bytes(_PAX, _tar(tarfile.GNU_FORMAT), gzip.compress(_PAX), zstandard.compress(_PAX))
def layer(data):
    descriptor = Descriptor(f"sha256:{hashlib.sha256(data).hexdigest()}", len(data))
    limits = Limits(unpacked_layer=4 * MIB)
    with contextlib.suppress(ReleaseError):
        files = scan_layer(io.BytesIO(data).read, descriptor, {"a/wanted", "a/gone"}, limits, lambda: None)
        assert files.keys() <= {"a/wanted", "a/gone"}


_MIRRORS = [
    {"source": "example.com/a", "mirrors": ["one.test/a", "two.test:5000/b"]},
    {"source": "*.com", "mirrors": ["three.test"], "mirrorSourcePolicy": "NeverContactSource"},
]


@of_object({"spec": {"imageDigestMirrors": _MIRRORS}}, {"spec": {"imageDigestMirrors": _MIRRORS[:1]}})
def mirror_set(obj):
    """There is always somewhere to look, and no mirror changes which image is asked for."""
    digest = "@sha256:" + "0" * 64
    image = f"example.com/a/release{digest}"
    found = list(mirrors._entries(obj, "imageDigestMirrors"))
    addresses = mirrors.addresses_of(image, found)
    assert 0 < len(addresses) == len(set(addresses))
    assert image in addresses or any(each.source_is_blocked for each in found)
    for address in addresses:
        assert address.endswith(digest)
        with contextlib.suppress(ReleaseError):
            Reference.parse(address)
