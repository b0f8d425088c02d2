import gzip
import io
import tarfile

import pytest
import zstandard

from hcp_controller.release.layers import scan_layer
from hcp_controller.release.limits import MIB, Limits
from hcp_controller.release.manifests import Descriptor
from hcp_controller.release.model import ReleaseError
from tests.support.registry import digest_of, layer, tar

SMALL = Limits(unpacked_layer=4 * MIB, file=MIB)


def scan(data, wanted="d/f", step=MIB):
    source, described = io.BytesIO(data), Descriptor(digest_of(data), len(data))
    return scan_layer(lambda size: source.read(min(size, step)), described, {wanted}, SMALL, lambda: None)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstandard.compress])
@pytest.mark.parametrize("step", [1, MIB])
def test_a_layer_in_several_members_is_read_however_it_arrives(compress, step):
    archive = tar({"other": b"x" * 3000, "d/f": b"found"})
    assert scan(compress(archive[:700]) + compress(archive[700:]), step=step) == {"d/f": b"found"}


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
@pytest.mark.parametrize("prefix", ["", "./", "/"])
def test_long_and_prefixed_names_are_found(format, prefix):
    name = "d" * 120 + "/f"
    assert scan(tar({prefix + name: b"found"}, format), name) == {name: b"found"}


@pytest.mark.parametrize("whiteout", ["d/.wh.f", ".wh.d", "d/.wh..wh..opq", "./.wh..wh..opq", "d"])
def test_a_whiteout_deletes_only_what_older_layers_hold(whiteout):
    assert scan(layer({whiteout: b""})) == {"d/f": None}
    assert scan(layer({whiteout: b"", "d/f": b"new"})) == {"d/f": b"new"}
    assert scan(layer({"d/f": b"new", whiteout: b""})) == {"d/f": b"new"}


@pytest.mark.parametrize("data", [b"", layer({}), layer({"d/.wh.ff": b"", "e/.wh..wh..opq": b""})])
def test_an_empty_or_unrelated_layer_says_nothing(data):
    assert scan(data) == {}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layer({"zeros": bytes(5 * MIB)}), "unpacks to over the limit of 4 MiB"),
        (lambda: zstandard.compress(tar({"zeros": bytes(5 * MIB)})), "unpacks to over the limit of 4 MiB"),
        (lambda: layer({"d/f": bytes(MIB + 1)}), "d/f is over the limit of 1 MiB"),
        (lambda: layer({"n" * 2 * MIB: b""}), "tar header is over the limit of 1 MiB"),
        (lambda: b"<html>" * 200, "not a tar archive"),
        (lambda: layer({"d/f": b"x"})[:40], "not a tar archive"),
        (lambda: tar({"d/f": b"x" * 2000})[:1000], "not a tar archive"),
    ],
)
def test_a_bomb_or_a_broken_layer_is_refused(make, message):
    with pytest.raises(ReleaseError, match=message):
        scan(make())
