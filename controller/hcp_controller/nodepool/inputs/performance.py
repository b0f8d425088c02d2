"""The checks that stock makes of a PerformanceProfile: all of the tuning operator's that need no node."""

import re
from collections.abc import Iterator
from itertools import pairwise

from hcp_controller.kube.objects import Obj, dig

_CPU_RANGE = re.compile(r"\+?([0-9]{1,18})(?:-\+?([0-9]{1,18}))?")
_PAGE_SIZES = ("64k", "2M", "32M", "512M", "1G", "16G")
_TOPOLOGY_POLICIES = ("none", "best-effort", "restricted", "single-numa-node")
_PCI_ID = re.compile(r"0x[0-9a-fA-F]{1,4}")


def profile_problem(profile: Obj) -> str | None:
    """For a profile whose fields have the right types."""
    spec = dig(profile, "spec", default={})
    checks = (_cpus, _selectors, _huge_pages, _numa, _devices, _hints, _frequencies)
    return next((problem for check in checks for problem in check(spec)), None)


def _cpus(spec: Obj) -> Iterator[str]:
    ranges = []  # never expanded, since one can name billions of CPUs
    for role in ("reserved", "isolated", "offlined", "shared"):
        text = dig(spec, "cpu", role, default="")
        if not text and role in ("reserved", "isolated"):
            yield f"spec.cpu.{role} must name at least one CPU"
        for part in text.split(",") if text else ():
            match = _CPU_RANGE.fullmatch(part)
            if match is None or int(match[1]) > int(match[2] or match[1]):
                yield f"spec.cpu.{role} must be a list of CPUs without spaces, such as 0-3,8"
                return
            ranges.append((int(match[1]), int(match[2] or match[1]), role))
    for (_, last, role), (first, _, other) in pairwise(_joined(ranges)):
        if first <= last:
            yield f"spec.cpu.{role} and spec.cpu.{other} overlap: both have CPU {first}"


def _joined(ranges: list[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    """In order, with the overlapping neighbours of one role made one."""
    joined: list[tuple[int, int, str]] = []
    for first, last, role in sorted(ranges):
        if joined and joined[-1][2] == role and first <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], last), role)
        else:
            joined.append((first, last, role))
    return joined


def _selectors(spec: Obj) -> Iterator[str]:
    for field in ("machineConfigLabel", "machineConfigPoolSelector", "nodeSelector"):
        if len(dig(spec, field, default={})) > 1:
            yield f"spec.{field} can have only one label"
    if spec.get("nodeSelector") is None:
        yield "spec.nodeSelector is required"
    elif None in (spec.get("machineConfigLabel"), spec.get("machineConfigPoolSelector")):
        key = next(iter(spec["nodeSelector"]), "")
        if key.count("/") != 1:
            yield "spec.nodeSelector needs a key of the form domain/role"


def _huge_pages(spec: Obj) -> Iterator[str]:
    default = dig(spec, "hugepages", "defaultHugepagesSize")
    pages = [(dig(page, "size"), dig(page, "node")) for page in dig(spec, "hugepages", "pages", default=[])]
    sizes = ", ".join(_PAGE_SIZES)
    if (pages or default is not None) and default not in _PAGE_SIZES:
        yield f"spec.hugepages.defaultHugepagesSize must be one of {sizes}"
    if any(size not in _PAGE_SIZES for size, _ in pages):
        yield f"each size in spec.hugepages.pages must be one of {sizes}"
    if len(set(pages)) < len(pages):
        yield "spec.hugepages.pages has one size twice for the same NUMA node"


def _numa(spec: Obj) -> Iterator[str]:
    if dig(spec, "numa", "topologyPolicy") not in (None, *_TOPOLOGY_POLICIES):
        yield f"spec.numa.topologyPolicy must be one of {', '.join(_TOPOLOGY_POLICIES)}"


def _devices(spec: Obj) -> Iterator[str]:
    for index, device in enumerate(dig(spec, "net", "devices", default=[])):
        place = f"spec.net.devices[{index}]"
        if dig(device, "interfaceName") == "":
            yield f"{place}.interfaceName is empty"
        for field in ("vendorID", "deviceID"):
            if not _PCI_ID.fullmatch(dig(device, field, default="0x0")):
                yield f"{place}.{field} must be 0x and up to four hexadecimal digits"
        if dig(device, "deviceID") and not dig(device, "vendorID"):
            yield f"{place}.deviceID needs a vendorID"


def _hints(spec: Obj) -> Iterator[str]:
    hints = dig(spec, "workloadHints", default={})
    if dig(spec, "realTimeKernel", "enabled") and hints.get("realTime") is False:
        yield "spec.workloadHints.realTime cannot be false with a real-time kernel"
    if hints.get("highPowerConsumption") and hints.get("perPodPowerManagement"):
        yield "spec.workloadHints can have highPowerConsumption or perPodPowerManagement, not both"
    if hints.get("mixedCpus") and not dig(spec, "cpu", "shared"):
        yield "spec.workloadHints.mixedCpus needs spec.cpu.shared"


def _frequencies(spec: Obj) -> Iterator[str]:
    tuning = spec.get("hardwareTuning")
    if tuning is not None and not (tuning.get("isolatedCpuFreq") and tuning.get("reservedCpuFreq")):
        yield "spec.hardwareTuning needs both isolatedCpuFreq and reservedCpuFreq, and neither can be 0"
