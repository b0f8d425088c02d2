"""Imports the few parts of kubernetes-asyncio that we use, without the generated rest.

Importing any of it runs three `__init__` files that load some 900 generated modules: 35 MiB and most
of a second. Here each of the three is put off until somebody asks it for a name, so other users of the
library in this process still get all of it. That leans on its layout, hence the pinned version.
"""

import importlib
import importlib.util
import sys
from typing import Any


def _defer(name: str) -> None:
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or spec.loader is None:
        return
    module, loader = importlib.util.module_from_spec(spec), spec.loader

    def load_on_demand(attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__all__", "__version__"):
            raise AttributeError(attribute)
        del vars(module)["__getattr__"]
        loader.exec_module(module)
        return getattr(module, attribute)

    vars(module)["__getattr__"] = load_on_demand
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


_CLIENT = "kubernetes_asyncio.client"
for _package in ("kubernetes_asyncio", _CLIENT, f"{_CLIENT}.models"):
    _defer(_package)
importlib.import_module(f"{_CLIENT}.rest")
for _module, _name in (("configuration", "Configuration"), ("api_client", "ApiClient")):
    setattr(sys.modules[_CLIENT], _name, getattr(importlib.import_module(f"{_CLIENT}.{_module}"), _name))

from kubernetes_asyncio.client import ApiClient, Configuration  # noqa: E402
from kubernetes_asyncio.config import ConfigException, load_incluster_config, load_kube_config  # noqa: E402
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger  # noqa: E402

__all__ = [
    "ApiClient",
    "ConfigException",
    "Configuration",
    "KubeConfigLoader",
    "KubeConfigMerger",
    "load_incluster_config",
    "load_kube_config",
]
