"""Keeps the modules and names that have moved importable at their old paths.

Nothing is imported until somebody asks for it, so the table costs the controller nothing.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_ROOT = "hcp_controller."
_REST = "*"

# For each old module: where its names are now, and which went there. `*` is all that are not listed, and
# `old=new` is a name that changed. A module that still exists lists only those that have left it.
FORWARDS: dict[str, dict[str, str]] = {
    "cli.reports": {},
    "cli.reports.base": {
        "report.base": "*",
        "cli.output": "add_output_flag console table run_against_cluster",
    },
    "cli.reports.fleet": {"report.fleet": "*", "nodepool.rollout.phase": "Phase"},
    "cli.reports.forecast": {"report.forecast": "*"},
    "cli.reports.overlay": {"report.overlay": "*"},
    "cli.reports.preview": {"report.preview": "*"},
    "cli.reports.rotation": {"report.rotation": "*", "nodepool.rollout.phase": "is_replacing_nodes"},
    "cli.reports.router": {"report.router": "*"},
    "nodepool.adoption": {
        "nodepool.manage.adoption": "*",
        "nodepool.capi.workload": "running_hash",
        "nodepool.inputs.apiproxy": "running_proxy",
        "nodepool.rollout.witnesses": "predates_bundle",
    },
    "nodepool.apiproxy": {"nodepool.inputs.apiproxy": "*"},
    "nodepool.assist.rollout": {"nodepool.assist.advance": "*"},
    "nodepool.bundles": {"nodepool.inputs.bundles": "*"},
    "nodepool.copies": {"nodepool.inputs.copies": "*"},
    "nodepool.decide": {"nodepool.manage.decide": "*", "nodepool.rollout.progress": "next_look"},
    "nodepool.deletion": {"nodepool.manage.deletion": "*"},
    "nodepool.egress": {"nodepool.inputs.egress": "*"},
    "nodepool.findings": {"nodepool.rollout.guards": "refused_guards"},
    "nodepool.fingerprint": {"nodepool.stored.fingerprint": "*"},
    "nodepool.handover": {
        "nodepool.manage.handover": "*",
        "nodepool.stored.names": "MANAGED OUR_FINALIZER",
        "nodepool.authority": (
            "POLICY_NAME POLICIES BINDINGS is_labelled is_handed_over label_ignored was_handed_over"
        ),
    },
    "nodepool.health": {"nodepool.manage.health": "*"},
    "nodepool.ignored": {"nodepool.manage.ignored": "*"},
    "nodepool.inputs": {"nodepool.wanted": "ProxyImage Inputs read_inputs describe"},
    "nodepool.machineconfig": {"nodepool.inputs.machineconfig": "*"},
    "nodepool.machines": {
        "nodepool.manage.machines": "*",
        "nodepool.manage.labels": "node_labels",
        "nodepool.capi.workload": "is_complete",
    },
    "nodepool.manifests": {"nodepool.inputs.manifests": "*"},
    "nodepool.mirrors": {"nodepool.manage.mirrors": "*"},
    "nodepool.names": {"nodepool.stored.names": "*"},
    "nodepool.pacing.ledger": {
        "fleet.board": "Ledger=Board turn_topic",
        "nodepool.pacing.entry": "Standing=Entry",
    },
    "nodepool.pacing.pace": {"fleet.waits": "INVALID_ANNOTATION"},
    "nodepool.pacing.policy": {"fleet.waits": "Policy=Restraints"},
    "nodepool.pacing.window": {"fleet.api.window": "*"},
    "nodepool.pacing.standing": {
        "nodepool.rollout.phase": "* stored_standing=stored_entry standing_of=entry_of"
    },
    "nodepool.prerequisites": {"nodepool.manage.prerequisites": "*"},
    "nodepool.progress": {"nodepool.rollout.progress": "*"},
    "nodepool.revision": {"nodepool.manage.revision": "*", "nodepool.rollout.progress": "Payload"},
    "nodepool.rollout": {
        "nodepool.rollout.gate": "PAUSED waiting_for_copy",
        "nodepool.manage.advance": "advance",
    },
    "nodepool.rotation": {"nodepool.rollout.rotation": "*"},
    "nodepool.secrets": {"nodepool.manage.secrets": "*"},
    "nodepool.snapshot": {"nodepool.snapshot": "roll_now_value=request_value is_new_roll_now=is_new_request"},
    "nodepool.state": {"nodepool.stored.state": "*", "nodepool.stored.record": "Stored"},
    "nodepool.status": {"nodepool.manage.status": "*"},
    "nodepool.templates": {},
    "nodepool.templates.agent": {"nodepool.platforms.agent": "*"},
    "nodepool.templates.aws": {"nodepool.platforms.aws": "*"},
    "nodepool.templates.azure": {"nodepool.platforms.azure": "*"},
    "nodepool.templates.boot_images": {"nodepool.platforms.boot_images": "*"},
    "nodepool.templates.wanted": {"nodepool.platforms.wanted": "*", "nodepool.capi.templates": "template_of"},
    "nodepool.tuning": {"nodepool.inputs.tuning": "*"},
    "nodepool.versions": {"nodepool.inputs.versions": "*"},
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder(MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        homes = FORWARDS.get(fullname.removeprefix(_ROOT)) if fullname.startswith(_ROOT) else None
        if homes is None:
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec is None or spec.loader is None:  # gone, or a folder that holds only old bytecode
            return ModuleSpec(fullname, _Forwarder(homes, None), is_package=not homes)
        spec.loader = _Forwarder(homes, spec.loader)
        return spec


class _Forwarder(Loader):
    """Loads what is left of a module, if anything, and looks its other names up where they are now."""

    def __init__(self, homes: dict[str, str], remainder: Loader | None) -> None:
        self._remainder = remainder
        self._moved: dict[str, tuple[str, str]] = {}
        for home, names in homes.items():
            for entry in names.split():
                old, _, new = entry.partition("=")
                self._moved[old] = _ROOT + home, new or old

    def exec_module(self, module: ModuleType) -> None:
        if self._remainder:
            self._remainder.exec_module(module)
        vars(module)["__getattr__"] = lambda name: self._look_up(module, name)

    def _look_up(self, module: ModuleType, name: str) -> object:
        if name == "__all__" and self._remainder is None:
            return self._public_names()
        if name in self._moved:
            home, new = self._moved[name]
            return getattr(import_module(home), new)
        if _REST in self._moved and not name.startswith("__"):
            return getattr(import_module(self._moved[_REST][0]), name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    def _public_names(self) -> list[str]:
        """For `from old import *`."""
        names = set(self._moved) - {_REST}
        if _REST in self._moved:
            names.update(vars(import_module(self._moved[_REST][0])))
        return sorted(name for name in names if not name.startswith("_"))
