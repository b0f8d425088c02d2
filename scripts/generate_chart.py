"""Writes what follows from the chart and the options: the values' schema, CRDs and kustomize manifests."""

import argparse
import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

import yaml
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from hcp_controller.api.scope import Mode
from hcp_controller.cli.settings import choices_of
from hcp_controller.fleet.api.crds import crds
from hcp_controller.runtime.options import Options
from hcp_controller.sandbox.binaries import find_binaries

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
CHART, MANIFESTS = ROOT / "chart", ROOT / "manifests"
NAME = "hcp-controller"  # of the release and its namespace
HEADER = "# Generated from the chart by scripts/generate_chart.py.\n"
CRD_HEADER = "# Generated from the models in hcp_controller.fleet.api by scripts/generate_chart.py.\n"
HELM_LABELS = ("app.kubernetes.io/managed-by", "helm.sh/chart")

TEXT: Json = {"type": "string"}
SWITCH: Json = {"type": "boolean"}
LABELS: Json = {"type": "object", "additionalProperties": TEXT}
# Kubernetes' own types, which the API server checks.
OBJECT: Json = {"type": "object"}
OBJECTS: Json = {"type": "array", "items": OBJECT}
# `--set` makes a number of 0, the one duration that needs no unit.
DURATION: Json = {
    "type": ["string", "integer"],
    "pattern": r"^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$",
    "if": {"type": "integer"},
    "then": {"anyOf": [{"const": 0}, TEXT]},
}
# Narrower than the flag: the kubelet's probes come to the pod's address.
BIND_ADDRESS = TEXT | {"pattern": r"^(0\.0\.0\.0|\[::\])?:[1-9][0-9]{0,4}$"}
# Each alert appends its own fragment, and Prometheus would take braces for a template.
PAGE = TEXT | {"pattern": r"^(https?://[^\s#{}]+)?$"}
ALERT_LABELS = LABELS | {"propertyNames": {"pattern": "^[a-zA-Z_][a-zA-Z0-9_]*$"}}


def section(**properties: Json) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def flag_schema(name: str, field: FieldInfo) -> Json:
    if name == "metrics_bind_address":
        return BIND_ADDRESS
    if choices := choices_of(field):
        return {"enum": choices}
    if field.annotation is int:
        bounds = {"minimum": "ge", "maximum": "le"}.items()
        limits = {
            key: getattr(rule, own) for key, own in bounds for rule in field.metadata if hasattr(rule, own)
        }
        return {"type": "integer", **limits}
    return {bool: SWITCH, timedelta: DURATION}.get(field.annotation or str, TEXT)


def alerts_schema() -> Json:
    groups = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())["groups"]
    return {
        "type": "object",
        "propertyNames": {"enum": [rule["alert"] for group in groups for rule in group["rules"]]},
        "additionalProperties": section(enabled=SWITCH, labels=ALERT_LABELS),
    }


def schema() -> Json:
    flags = {
        to_camel(name): {"description": field.description} | flag_schema(name, field)
        for name, field in Options.model_fields.items()
    }
    fleet_edits = flags.pop("fleetEdits")  # beside the permission that it needs
    values = section(
        mode=flags.pop("mode"),  # at the top, because it also decides the permissions
        controller=section(**flags),
        image=section(
            repository=TEXT | {"minLength": 1},
            tag=TEXT,
            digest=TEXT | {"pattern": "^(sha256:[0-9a-f]{64})?$"},
            pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
        )
        | {"required": ["repository"]},
        imagePullSecrets={"type": "array", "items": section(name=TEXT)},
        replicas={"type": "integer", "minimum": 0},
        podDisruptionBudget=section(enabled=SWITCH),
        resources=section(requests=OBJECT, limits=OBJECT, claims=OBJECTS),
        nameOverride=TEXT,
        fullnameOverride=TEXT,
        podAnnotations=LABELS,
        podLabels=LABELS,
        nodeSelector=LABELS,
        tolerations=OBJECTS,
        affinity=OBJECT,
        priorityClassName=TEXT,
        extraEnv=OBJECTS,
        extraVolumes=OBJECTS,
        extraVolumeMounts=OBJECTS,
        serviceMonitor=section(enabled=SWITCH, interval=TEXT, labels=LABELS),
        prometheusRule=section(enabled=SWITCH, labels=LABELS, runbookUrl=PAGE, alerts=alerts_schema()),
        grafanaDashboard=section(enabled=SWITCH, labels=LABELS),
        networkPolicy=section(enabled=SWITCH, metricsFrom=OBJECTS, egress=OBJECTS),
        admissionPolicy=section(enabled=SWITCH, stockUser=TEXT | {"minLength": 1}),
        routerGate=section(enabled=SWITCH),
        fleet=section(edits=fleet_edits),
        **{"global": OBJECT},  # Helm adds it when this is a subchart
    )
    required = ["mode", "controller", "image", "replicas"]
    return {"$schema": "http://json-schema.org/draft-07/schema#", **values, "required": required}


def render(mode: Mode, *values: str) -> list[Json]:
    command = [
        find_binaries() / "helm",
        "template",
        NAME,
        CHART,
        f"--namespace={NAME}",
        f"--set=mode={mode.value}",
        *(f"--set={value}" for value in values),
    ]
    text = subprocess.run([*command, f"--kubeconfig={os.devnull}"], check=True, stdout=subprocess.PIPE).stdout
    objects = [obj for obj in yaml.safe_load_all(text) if obj]
    for obj in objects:
        for label in HELM_LABELS:
            obj["metadata"].get("labels", {}).pop(label, None)
    return objects


def documents(*objects: Json) -> str:
    return HEADER + yaml.safe_dump_all(objects, sort_keys=False)


def kustomization(**fields: Any) -> str:
    return documents({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", **fields})


def crd_files() -> dict[str, str]:
    """By file name. The round trip parts shared objects, for which YAML would use anchors."""
    return {
        f"{crd['spec']['names']['plural']}.yaml": CRD_HEADER + yaml.safe_dump(crd, sort_keys=False)
        for crd in json.loads(json.dumps(crds()))
    }


def chart() -> dict[Path, str]:
    files = {CHART / "crds" / name: text for name, text in crd_files().items()}
    return files | {CHART / "values.schema.json": json.dumps(schema(), indent=2) + "\n"}


def manifests() -> dict[Path, str]:
    """The base is `observe`. An overlay changes the mode's flag, and adds what the mode may write."""
    base = render(Mode.OBSERVE)
    groups: dict[str, list[Json]] = {}
    for obj in base:
        groups.setdefault("rbac.yaml" if "Role" in obj["kind"] else f"{obj['kind'].lower()}.yaml", []).append(
            obj
        )
    files = {MANIFESTS / "base" / name: documents(*objects) for name, objects in groups.items()}
    files |= {MANIFESTS / "base" / name: text for name, text in crd_files().items()}
    resources = sorted(path.name for path in files)
    files[MANIFESTS / "base" / "kustomization.yaml"] = kustomization(resources=resources)
    for mode in Mode:
        folder = MANIFESTS / "overlays" / mode.value
        fields: Json = {"resources": ["../../base"]}
        if mode is not Mode.OBSERVE:
            added = [obj for obj in render(mode) if obj not in base and obj["kind"] != "Deployment"]
            flag = {
                "op": "replace",
                "path": "/spec/template/spec/containers/0/args/1",
                "value": f"--mode={mode.value}",
            }
            files[folder / "rbac.yaml"] = documents(*added)
            files[folder / "mode.yaml"] = HEADER + yaml.safe_dump([flag])
            fields["resources"].append("rbac.yaml")
            fields["patches"] = [{"path": "mode.yaml", "target": {"kind": "Deployment", "name": NAME}}]
        files[folder / "kustomization.yaml"] = kustomization(**fields)
    return files


def router_gate() -> dict[Path, str]:
    """The policy alone, and an overlay with all of it, so that deleting the overlay opens every gate."""
    plain, folder = render(Mode.ASSIST), MANIFESTS / "overlays" / "assist-router-gate"
    gated = render(Mode.ASSIST, "routerGate.enabled=true")
    added = [obj for obj in gated if obj not in plain and obj["kind"] != "Deployment"]
    flag = {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--gate-routers"}
    return {
        MANIFESTS / "router-gate-policy.yaml": documents(
            *(obj for obj in added if "Role" not in obj["kind"])
        ),
        folder / "gate.yaml": documents(*added),
        folder / "flag.yaml": HEADER + yaml.safe_dump([flag]),
        folder / "kustomization.yaml": kustomization(
            resources=["../assist", "gate.yaml"],
            patches=[{"path": "flag.yaml", "target": {"kind": "Deployment", "name": NAME}}],
        ),
    }


def settle(files: dict[Path, str], *, check: bool) -> None:
    for path, text in files.items():
        if not check:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            sys.exit(f"{path.relative_to(ROOT)} is out of date: run make chart")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether the files are current")
    check = parser.parse_args().check
    # The schema comes first, because Helm checks the values against it.
    settle(chart(), check=check)
    settle(manifests() | router_gate(), check=check)


if __name__ == "__main__":
    main()
