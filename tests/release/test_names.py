"""Pull specs, overrides, pull-secret keys and challenges."""

import json

import pytest
from yarl import URL

from hcp_controller.release.logins import logins_for
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.overrides import Overrides
from hcp_controller.release.reference import Reference
from hcp_controller.release.repository import parse_challenges
from hcp_controller.release.transport import next_hop

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "origin", "repository", "version"),
    [
        ("r.example/a/b:v1", "r.example", "a/b", "v1"),
        ("r.example:5000/a", "r.example:5000", "a", "latest"),
        (f"[::1]:5000/a:v1@{DIGEST}", "[::1]:5000", "a", DIGEST),
        ("localhost/a__b", "localhost", "a__b", "latest"),
        ("mirror:5000/a", "mirror:5000", "a", "latest"),
        ("release:5000", "registry-1.docker.io", "library/release", "5000"),
        ("ocp/release", "registry-1.docker.io", "ocp/release", "latest"),
        ("index.docker.io/a", "registry-1.docker.io", "library/a", "latest"),
    ],
)
def test_a_pull_spec_is_read_as_runtimes_read_it(text, origin, repository, version):
    found = Reference.parse(text)
    assert (str(found.origin), found.repository, found.version) == (f"https://{origin}", repository, version)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "repository"),
        ("https://r.example/a", "scheme"),
        ("r.example/A", "repository"),
        ("r.example/a/../b", "repository"),
        ("r.example:99999/a", "registry"),
        ("[:::]/a", "registry"),
        ("r.example/a:", "tag"),
        ("r.example/a:v1\n", "tag"),
        ("r.example/a@sha256:abc", "digest"),
    ],
)
def test_a_bad_pull_spec_is_refused_with_its_cause(text, cause):
    with pytest.raises(ReleaseError, match=cause):
        Reference.parse(text)


@pytest.mark.parametrize(
    ("overrides", "image", "expected"),
    [
        ("quay.io=m", "quay.io/x", "m/x"),
        ("quay.io=m", "quay.io.example.com/x", "quay.io.example.com/x"),
        ("quay.io=m", "quay.io:5000/x", "quay.io:5000/x"),
        ("quay.io/a/b=m/c", f"quay.io/a/b@{DIGEST}", f"m/c@{DIGEST}"),
        ("quay.io/a/b=m/c", "quay.io/a/b:v1", "m/c:v1"),
        ("quay.io/a/b=m/c", "quay.io/a/bc", "quay.io/a/bc"),
        ("quay.io=short,quay.io/a=long", "quay.io/a/b", "long/b"),
        ("quay.io=m,m=n", "quay.io/a", "m/a"),
    ],
)
def test_the_longest_override_wins_once_at_a_boundary(overrides, image, expected):
    assert Overrides.parse(overrides).apply(image) == expected


def users(keys, image):
    secret = json.dumps({"auths": {key: {"username": key, "password": "x"} for key in keys}}).encode()
    return [login.pair.decode().removesuffix(":x") for login in logins_for(secret, Reference.parse(image))]


def test_the_most_specific_login_comes_first_and_no_other_registry_s_is_offered():
    ours = ["r.example/a/b", "r.example/a", "https://r.example/v2/", "*.example", "r.example/a/bc"]
    others = ["r.example:5000", "r.example.com", "xr.example", "*.r.example", "*"]
    assert users(others + ours[::-1], "r.example/a/b:v1") == ours


def test_docker_hub_s_old_key_matches():
    assert users(["https://index.docker.io/v1/"], "ocp/release") == ["https://index.docker.io/v1/"]


@pytest.mark.parametrize("entry", [None, {}, {"auth": 5}, {"auth": "é"}, {"auth": "bm9jb2xvbg=="}])
def test_an_unusable_entry_hides_no_other(entry):
    secret = json.dumps({"auths": {"r.example/a": entry, "r.example": {"auth": "YTpiYw"}}}).encode()
    assert [login.pair for login in logins_for(secret, Reference.parse("r.example/a"))] == [b"a:bc"]


def test_one_header_may_hold_several_challenges():
    assert parse_challenges(['Basic realm="a, b", BEARER Realm="https://t/?x=1",service=r']) == {
        "basic": {"realm": "a, b"},
        "bearer": {"realm": "https://t/?x=1", "service": "r"},
    }


@pytest.mark.parametrize("origin", ["https://r.example", "http://localhost"])
def test_plain_http_never_leaves_loopback(origin):
    with pytest.raises(ReleaseError, match="not HTTPS"):
        next_hop(URL(origin), "http://r.example/token")
