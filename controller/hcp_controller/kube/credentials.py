"""Finds the API server as kubectl would, and keeps its token fresh."""

import ipaddress
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlsplit
from urllib.request import getproxies_environment

import anyio
import structlog
import yaml

from hcp_controller.kube.errors import BadCredentials
from hcp_controller.kube.library import (
    ConfigException,
    Configuration,
    KubeConfigLoader,
    KubeConfigMerger,
    load_incluster_config,
)
from hcp_controller.kube.objects import Obj
from hcp_controller.kube.plugin import Plugin

log = structlog.get_logger()

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
# The kubelet replaces a token minutes before it expires; client-go also rereads it every minute.
_REREAD_SECONDS = 60.0

Headers = tuple[tuple[str, str], ...]


class Credentials:
    def __init__(
        self,
        configuration: Configuration,
        reload: Callable[[], Awaitable[None]],
        impersonation: Headers = (),
        on_refusal: Callable[[], None] = lambda: None,
    ) -> None:
        self.configuration = configuration
        self.impersonation = impersonation
        self._on_refusal = on_refusal
        self._reload = reload
        self._loaded_at = time.monotonic()
        # Left on, aiohttp looks up proxies in a thread for every request, doubling its cost.
        configuration.trust_env = False
        configuration.proxy = configuration.proxy or proxy_for(configuration.host or "")
        # Python 3.13 refuses cluster CAs that kubectl accepts, such as those without a key identifier.
        configuration.disable_strict_ssl_verification = True

    @classmethod
    async def load(
        cls, kubeconfig: str | Path | None = None, context: str | None = None, *, prompt: bool = True
    ) -> Self:
        """From the named file, else $KUBECONFIG, else ~/.kube/config, else the pod's service account.

        With `prompt`, an exec plugin gets our standard input and error.
        """
        files, plugin = _kubeconfig_files(kubeconfig), Plugin(prompt=prompt)

        async def reload() -> None:
            fresh, _ = await _read(files, context, plugin)
            # A login that points the file at another cluster must not move a running controller.
            if fresh.host == configuration.host:
                configuration.api_key = fresh.api_key

        try:
            # Fixed now, so that switching kubectl's context later changes nothing here.
            context = context or _current_context(files)
            configuration, impersonation = await _read(files, context, plugin)
        except yaml.YAMLError as error:  # its text would quote the file, tokens and all
            raise BadCredentials("the kubeconfig is not valid YAML") from error
        except Exception as error:  # the loader lets out whatever a malformed file trips over
            source = "the kubeconfig" if files else "the pod's service account"
            raise BadCredentials(f"cannot use {source}: {_reason(error)}") from error
        return cls(configuration, reload, impersonation, plugin.forget)

    async def refresh(self, *, refused: bool = False) -> None:
        """Reread the token if it is old, or if the server has just refused it."""
        if time.monotonic() - self._loaded_at < (1.0 if refused else _REREAD_SECONDS):
            return
        self._loaded_at = time.monotonic()
        if refused:
            self._on_refusal()
        try:
            with anyio.fail_after(30):
                await self._reload()
        except Exception as error:
            log.warning("could not refresh credentials; keeping the old ones", error=type(error).__name__)


async def _read(files: list[str], context: str | None, plugin: Plugin) -> tuple[Configuration, Headers]:
    configuration = Configuration()
    configuration.host = ""
    impersonation: Headers = ()
    if files:
        loader = KubeConfigLoader(KubeConfigMerger(os.pathsep.join(files)).config, context, None, None)
        # The library would ignore `as`, and run a plugin with its prompt hidden.
        user: Obj = loader._user.value if loader._user else {}
        impersonation = _impersonation(user)
        if spec := user.pop("exec", None):
            user.update(await plugin.login(spec))
        await loader.load_and_set(configuration)
    else:
        load_incluster_config(client_configuration=configuration, try_refresh_token=False)
    if not configuration.host:
        raise ValueError("its cluster names no server")
    if "://" not in configuration.host:
        raise ValueError("its server must start with https")
    if token := configuration.api_key.get("BearerToken"):
        configuration.api_key["BearerToken"] = token.strip()  # a token file usually ends in a newline
    return configuration, impersonation


def _impersonation(user: Obj) -> Headers:
    headers = [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    if user.get("as-uid"):
        headers.append(("Impersonate-Uid", user["as-uid"]))
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if user.get("as"):
        headers.append(("Impersonate-User", user["as"]))
    elif headers:
        raise ValueError("as-groups, as-uid and as-user-extra need a user to act as: set `as`")
    return tuple((name, str(value)) for name, value in headers)


def _current_context(files: list[str]) -> str | None:
    """kubectl takes it from the first file that has one; the library would take the last."""
    for file in files:
        config = yaml.safe_load(Path(file).expanduser().read_bytes())
        if not isinstance(config, dict):
            raise ValueError("it is empty, or some other kind of file")
        if config.get("current-context"):
            return str(config["current-context"])
    if files:
        raise ValueError("it has no current-context: pass --context")
    return None


def _reason(error: Exception) -> str:
    if not isinstance(error, ConfigException | OSError | ValueError):
        return "its structure is not that of a kubeconfig"
    # The loader names the place of a fault by quoting the whole entry, tokens and all.
    text = str(error).removeprefix("Invalid kube-config file. ")
    return text.partition("{")[0].rpartition(" in ")[0] if "{" in text else text


def _kubeconfig_files(named: str | Path | None) -> list[str]:
    if named:
        if not Path(named).expanduser().is_file():
            raise BadCredentials("the file named by --kubeconfig does not exist")
        return [str(named)]
    candidates = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    paths = (Path(candidate).expanduser() for candidate in candidates)
    files = [str(path) for path in paths if path.is_file() and path.stat().st_size]
    if not files and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise BadCredentials("no kubeconfig found and not running in a pod: pass --kubeconfig")
    return files


def pod_namespace() -> str | None:
    with suppress(OSError):
        return _POD_NAMESPACE.read_text().strip()
    return None


def proxy_for(url: str, proxies: Mapping[str, str] | None = None) -> str | None:
    """The proxy for a URL, by Go's rules. `proxies` has the keys https, http and no, as the environment."""
    proxies = getproxies_environment() if proxies is None else proxies
    parts = urlsplit(url)
    host, proxy = parts.hostname or "", proxies.get(parts.scheme)
    exempt = ("localhost", "127.0.0.0/8", "::1", *proxies.get("no", "").lower().split(","))
    if not proxy or any(_exempts(entry.strip(), host, parts.netloc.lower()) for entry in exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, host: str, host_and_port: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    suffix = "." + entry.lstrip("*.")
    return entry == "*" or any(name == entry or name.endswith(suffix) for name in (host, host_and_port))
