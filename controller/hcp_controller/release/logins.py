"""Which entries of a pull secret to offer a registry, and in what order."""

import base64
import json
from dataclasses import dataclass
from fnmatch import fnmatchcase

from hcp_controller.release.reference import Reference, canonical_registry

# Registries lock an account after repeated refusals, so a long list is not tried to its end.
_MOST_LOGINS = 8


@dataclass(frozen=True, slots=True, repr=False)
class Login:
    pair: bytes = b""  # user:password
    identity_token: str = ""

    @property
    def basic(self) -> str | None:
        return f"Basic {base64.b64encode(self.pair).decode()}" if self.pair else None


ANONYMOUS = Login()


def logins_for(pull_secret: bytes, reference: Reference) -> list[Login] | None:
    """Entries whose path leads to the repository, longest first, then the registry's other entries.

    None if the secret is no Docker config at all. An unusable entry is passed over.
    """
    try:
        entries = json.loads(pull_secret)["auths"].items()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    ranked = []
    for key, entry in entries:
        registry, path = _split(key)
        if _covers(registry, reference.registry) and (login := _login(entry)) != ANONYMOUS:
            leads_there = not path or f"{reference.repository}/".startswith(f"{path}/")
            ranked.append(((not leads_there, "*" in registry, -len(path), key), login))
    ranked.sort(key=lambda item: item[0])
    return list(dict.fromkeys(login for _, login in ranked))[:_MOST_LOGINS]


def _split(key: str) -> tuple[str, str]:
    _, scheme, rest = key.rpartition("://")
    registry, _, path = rest.rstrip("/").partition("/")
    if scheme and path.partition("/")[0] in ("v1", "v2"):  # an API root, as `docker login` once wrote
        path = path.partition("/")[2]
    return canonical_registry(registry), path


def _covers(pattern: str, registry: str) -> bool:
    """As for the kubelet, a star stands within one label, and the port must be the same."""
    if "*" not in pattern:
        return pattern == registry
    (wanted, _, wanted_port), (host, _, port) = pattern.partition(":"), registry.partition(":")
    return wanted_port == port and wanted.count(".") == host.count(".") and fnmatchcase(host, wanted)


def _login(entry: object) -> Login:
    if not isinstance(entry, dict):
        return ANONYMOUS
    text = {key.lower(): value for key, value in entry.items() if isinstance(value, str)}
    try:
        pair = base64.b64decode(text.get("auth", "") + "==")  # some tools leave the padding off
        if b":" not in pair:
            pair = f"{text['username']}:{text.get('password', '')}".encode() if text.get("username") else b""
    except ValueError:
        return ANONYMOUS
    return Login(pair, text.get("identitytoken", ""))
