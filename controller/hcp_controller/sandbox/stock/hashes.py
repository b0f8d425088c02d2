"""Stock's two hashes of a pool. Of the bundles and the pull secret they cover only the names."""

import re
from typing import NamedTuple

from hcp_controller.api.names import fnv
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.standins import gojson

DEFAULT_STREAM = "rhel-9"
_NAMED = ("pullSecret", "additionalTrustBundle")
_TLS_PROFILE_SINCE = (4, 23)


class Hashes(NamedTuple):
    short: str  # decides UpdatingConfig
    full: str  # names the Secrets, and so decides whether the pool rolls


def hashes_of(config_text: str, pool: Obj, cluster: Obj) -> Hashes:
    version = release_version(pool)
    names = "".join(dig(cluster, "spec", field, "name", default="") for field in _NAMED)
    stream = "" if os_stream(pool) == DEFAULT_STREAM else os_stream(pool)
    return Hashes(
        short=fnv(config_text + names + stream),
        full=fnv(config_text + version + names + _globals(cluster, version) + stream),
    )


def release_version(obj: Obj) -> str:
    """Of a pool or a cluster. It is read from the image's tag, where stock would open the image."""
    image = obj["spec"]["release"]["image"]
    if found := re.search(r":(\d+\.\d+\.\d+)[^/]*$", image):
        return found[1]
    raise SandboxError(f"the stand-in for stock needs a version in the tag of {image}")


def os_stream(pool: Obj) -> str:
    name: str = dig(pool, "spec", "osImageStream", "name", default=DEFAULT_STREAM)
    return name


def node_proxy(cluster: Obj) -> Obj:
    """The proxy's URLs and all that bypasses it; empty if there is no URL."""
    spec = cluster["spec"]
    proxy = dig(spec, "configuration", "proxy", default={})
    urls = {field: proxy[field] for field in ("httpProxy", "httpsProxy") if proxy.get(field)}
    if not urls:
        return {}
    direct = {"127.0.0.1", "localhost", ".svc", ".cluster.local", ".local"}
    direct.update(filter(None, proxy.get("noProxy", "").split(",")))
    for network in ("machineNetwork", "clusterNetwork", "serviceNetwork"):
        direct.update(entry["cidr"] for entry in dig(spec, "networking", network, default=[]))
    if spec["platform"]["type"] in ("AWS", "Azure"):
        direct.add("169.254.169.254")
    if region := dig(spec, "platform", "aws", "region"):
        direct.add(".ec2.internal" if region == "us-east-1" else f".{region}.compute.internal")
    return urls | {"noProxy": sorted(direct)}


def _globals(cluster: Obj, version: str) -> str:
    given = dig(cluster, "spec", "configuration", default={})
    status = node_proxy(cluster)
    if status:
        status["noProxy"] = ",".join(status["noProxy"])
    metadata = {"name": "cluster", "creationTimestamp": None}
    lines = [
        {"metadata": metadata, "spec": gojson.proxy_spec(given.get("proxy") or {}), "status": status},
        {"metadata": metadata, "spec": gojson.image_spec(given.get("image") or {}), "status": {}},
    ]
    if tuple(map(int, version.split("."))) >= _TLS_PROFILE_SINCE:
        lines.append(dig(given, "apiServer", "tlsSecurityProfile"))
    return "".join(gojson.dumps(line) + "\n" for line in lines)
