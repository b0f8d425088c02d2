"""Finds the API server as kubectl would, and keeps its token fresh."""

import ipaddress
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import anyio
import structlog
import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import load_incluster_config, load_kube_config

from hcp_controller.kube.errors import BadCredentials

log = structlog.get_logger()

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
# The kubelet replaces a token minutes before it expires; client-go also rereads it every minute.
_REREAD_SECONDS = 60.0


class Credentials:
    def __init__(self, configuration: Configuration, reload: Callable[[], Awaitable[None]]) -> None:
        self.configuration = configuration
        self._reload = reload
        self._loaded_at = time.monotonic()
        # Left on, aiohttp looks up proxies in a thread for every request, doubling its cost.
        configuration.trust_env = False
        configuration.proxy = configuration.proxy or proxy_for(configuration.host or "")
        # Python 3.13 refuses cluster CAs that kubectl accepts, such as those without a key identifier.
        configuration.disable_strict_ssl_verification = True

    @classmethod
    async def load(cls, kubeconfig: str | Path | None = None, context: str | None = None) -> Self:
        """From the named file, else $KUBECONFIG, else ~/.kube/config, else the pod's service account."""
        configuration = Configuration()
        files = _kubeconfig_files(kubeconfig)

        async def reload() -> None:
            nonlocal context
            if files:
                loader = await load_kube_config(files, context, configuration, persist_config=False)
                # Someone switching kubectl's context must not move a running controller with it.
                context = (loader.current_context or {}).get("name")
            else:
                load_incluster_config(client_configuration=configuration, try_refresh_token=False)

        try:
            await reload()
        except yaml.YAMLError as error:  # its text would quote the file, tokens and all
            raise BadCredentials("the kubeconfig is not valid YAML") from error
        except Exception as error:  # the loader lets out whatever a malformed file trips over
            source = "the kubeconfig" if files else "the pod's service account"
            raise BadCredentials(f"cannot use {source}: {str(error).partition(' in {')[0]}") from error
        return cls(configuration, reload)

    async def refresh(self, *, refused: bool = False) -> None:
        """Reread the token if it is old, or if the server has just refused it."""
        if time.monotonic() - self._loaded_at < (1.0 if refused else _REREAD_SECONDS):
            return
        self._loaded_at = time.monotonic()
        try:
            with anyio.fail_after(30):
                await self._reload()
        except Exception as error:
            log.warning("could not refresh credentials; keeping the old ones", error=type(error).__name__)


def _kubeconfig_files(named: str | Path | None) -> str:
    if named:
        if not Path(named).expanduser().is_file():
            raise BadCredentials("the file named by --kubeconfig does not exist")
        return str(named)
    candidates = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    files = [path for path in candidates if Path(path).expanduser().is_file()]
    if not files and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise BadCredentials("no kubeconfig found and not running in a pod: pass --kubeconfig")
    return os.pathsep.join(files)


def pod_namespace() -> str | None:
    with suppress(OSError):
        return _POD_NAMESPACE.read_text().strip()
    return None


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for a URL, honouring CIDRs in NO_PROXY as Go does."""
    parts = urlsplit(url)
    host, proxies = parts.hostname or "", getproxies_environment()
    proxy = proxies.get(parts.scheme)
    if not proxy or host == "localhost" or proxy_bypass(parts.netloc):
        return None
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        if address.is_loopback:
            return None
        for entry in proxies.get("no", "").split(","):
            with suppress(ValueError):
                if address in ipaddress.ip_network(entry.strip(), strict=False):
                    return None
    return proxy if "://" in proxy else f"http://{proxy}"
