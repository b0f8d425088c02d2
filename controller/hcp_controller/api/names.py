"""HyperShift's naming rules. Others recompute these, so they must match stock's to the byte."""

from functools import lru_cache

HYPERSHIFT = "hypershift.openshift.io/"
OURS = "hcp-controller/"

# As an annotation, `<namespace>/<pool>`: the only link from a control-plane namespace back to a pool.
# As a label, the pool's name alone.
POOL = HYPERSHIFT + "nodePool"
# On the Secrets and ConfigMaps that we write, so that one list at start-up fetches them all.
OWNED = OURS + "owned"
# After a pool's name, that of the ConfigMap whose change makes stock roll the pool.
MARKER_SUFFIX = "-trust-marker"


@lru_cache(maxsize=4096)  # so that the many keys which hold the name share one string
def control_plane_namespace(namespace: str, cluster: str) -> str:
    return f"{namespace}-{cluster.replace('.', '-')}"


def fnv(data: bytes | str) -> str:
    """32-bit FNV-1a as eight hex digits."""
    state = 0x811C9DC5
    for byte in data.encode() if isinstance(data, str) else data:
        state = ((state ^ byte) * 0x01000193) & 0xFFFFFFFF
    return f"{state:08x}"


def fnv_of_decimals(data: bytes) -> str:
    """The hash of bytes as Go's `%v` prints them: `[97 98 99]`."""
    decimals = [str(byte) for byte in range(256)]  # shared, or a Secret of 1 MiB would take 60
    return fnv(f"[{' '.join(map(decimals.__getitem__, data))}]")


def shorten(base: str, suffix: str, limit: int) -> str:
    """`base-suffix`, with a hash standing in for whatever does not fit."""
    whole = f"{base}-{suffix}"
    if len(whole) <= limit:
        return whole
    room = limit - 10 - len(suffix)
    return f"{base[:room]}-{fnv(base)}-{suffix}" if room > 0 else f"{base[: limit - 9]}-{fnv(whole)}"


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host and not host.startswith("[") else f"{host}:{port}"
