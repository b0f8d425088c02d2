"""The two CustomResourceDefinitions, made from the models, so that the API server refuses what we would."""

from typing import Any

from pydantic import BaseModel

from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, GROUP, ROLLOUT_POLICY
from hcp_controller.fleet.api.policy import REST, PolicySpec
from hcp_controller.fleet.api.rollout import FORBIDDEN_FIELDS, RolloutSpec
from hcp_controller.fleet.api.status import Status
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj

CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")

_TEXT = {"type": "string"}
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_CONDITIONS = {
    "type": "array",
    "description": "As kubectl wait and kstatus read them.",
    "items": {
        "type": "object",
        "required": ["type", "status"],
        "properties": {
            **dict.fromkeys(("type", "status", "reason", "message"), _TEXT),
            "observedGeneration": {"type": "integer"},
            "lastTransitionTime": {"type": "string", "format": "date-time"},
        },
    },
}
_CHANGES = ("nodePool", "hostedCluster", "trustBundle", "observed")
_WINDOW = r"^\\s*((CRON_)?TZ=\\S+\\s+)?(\\S+\\s+){4}\\S+(\\s+\\S+){0,2}\\s*$"

# By model: each CEL rule, and what is said when it does not hold.
_RULES = {
    "Requirement": {
        "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)": (
            "In and NotIn need values, and the others take none"
        )
    },
    "Wave": {
        "!has(self.checks) || self.checks.all(a, self.checks.exists_one(b, a.name == b.name))": (
            "two checks have the same name"
        ),
        f"!has(self.window) || self.window.matches('{_WINDOW}')": "a window is CRON [DURATION] [ZONE]",
    },
    "Budget": {
        "has(self.pools) || has(self.nodes)": "a budget needs pools or nodes",
        **{
            f"!has(self.{each}) || (type(self.{each}) == int ? self.{each} > 0 : self.{each} != '0%')": (
                f"{each} must be above zero"
            )
            for each in ("pools", "nodes")
        },
    },
    "Freeze": {"self.until > self.from": "until must be after from"},
    "PolicySpec": {
        "!has(self.waves) || self.waves.all(a, self.waves.exists_one(b, a.name == b.name))": (
            "two waves have the same name"
        ),
        f"!has(self.waves) || self.waves.all(a, a.name != '{REST}') || "
        f"self.waves[size(self.waves) - 1].name == '{REST}'": f"only the last wave may be called {REST}",
    },
    "BundleChange": {
        "(has(self.add) && self.add != '') || (has(self.remove) && size(self.remove) > 0)": (
            "give add or remove"
        ),
        "!has(self.add) || !self.add.contains('PRIVATE KEY-----')": (
            "add holds a private key; remove it, and replace the key"
        ),
    },
    "Change": {
        f"[{', '.join(f'has(self.{each})' for each in _CHANGES)}].exists_one(given, given)": (
            "give exactly one of nodePool, hostedCluster and trustBundle"
        ),
        "self == oldSelf": "a change cannot be edited; start another rollout",
    },
    "RolloutSpec": {
        "!has(oldSelf.undo) || !oldSelf.undo || (has(self.undo) && self.undo)": (
            "an undo cannot be taken back; start another rollout"
        )
    },
}


def crds() -> list[Obj]:
    policy = _crd(
        ROLLOUT_POLICY,
        "How changes spread over a fleet: waves, budgets, freezes, and what follows a failure.",
        {"spec": _schema_of(PolicySpec), "status": _status({"observedGeneration": {"type": "integer"}})},
        {"Ready": ".status.conditions[?(@.type=='Ready')].status", "On failure": ".spec.onFailure"},
    )
    counts = {each.title(): f".status.pools.{each}" for each in ("total", "done", "rolling", "failed")}
    rollout = _crd(
        FLEET_ROLLOUT,
        "One change to a fleet, and the record of how it spread.",
        {"spec": _rollout_spec(), "status": _status(_schema_of(Status, "serialization")["properties"])},
        {"Phase": ".status.phase", **counts, "Waiting for": ".status.reason"},
        required=["spec"],
    )
    return [policy, rollout]


def _rollout_spec() -> Obj:
    spec = _schema_of(RolloutSpec)
    changes = spec["properties"]["change"]["properties"]
    for name in ("nodePool", "hostedCluster"):
        changes[name] |= {
            "minProperties": 1,
            "properties": {field: _forbidden(field) for field in FORBIDDEN_FIELDS},
            "description": f"{changes[name]['description']} Never of {', '.join(FORBIDDEN_FIELDS)}.",
        }
    return spec


def _forbidden(field: str) -> Obj:
    """Takes no value. CEL cannot see a null and `not` names no field, so the message travels in an enum."""
    only = {"enum": [f"none, since a rollout may not patch {field}"]}
    return {
        "description": "A rollout may not patch it.",
        "x-kubernetes-preserve-unknown-fields": True,
        "nullable": True,
        **only,
        "not": only,
    }


def _status(properties: Obj) -> Obj:
    return {"type": "object", "properties": properties | {"conditions": _CONDITIONS}}


def _crd(kind: Kind, description: str, properties: Obj, columns: dict[str, str], **more: object) -> Obj:
    printed = [
        {"name": name, "type": "integer" if ".pools." in path else "string", "jsonPath": path}
        for name, path in columns.items()
    ]
    version = {
        "name": kind.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            *printed,
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
        "schema": {
            "openAPIV3Schema": {
                "type": "object",
                "description": description,
                "properties": properties,
                **more,
            }
        },
    }
    names = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()}
    return CRD.new(
        "", kind.resource, spec={"group": GROUP, "scope": "Cluster", "names": names, "versions": [version]}
    )


def _schema_of(model: type[BaseModel], mode: Any = "validation") -> Obj:
    schema = model.model_json_schema(by_alias=True, mode=mode)
    return _structural(schema, schema.get("$defs", {}))


def _structural(schema: Obj, definitions: Obj) -> Obj:
    """Kubernetes takes no references, unions with null or closed objects. Defaults are the models'."""
    if "anyOf" in schema:
        [inner] = [each for each in schema["anyOf"] if each.get("type") != "null"]
        return _structural(inner | _described(schema), definitions)
    if "$ref" in schema:
        return _structural(definitions[schema["$ref"].rpartition("/")[2]] | _described(schema), definitions)
    result = {
        key: each
        for key, each in schema.items()
        if key not in ("$defs", "title", "default", "additionalProperties")
    }
    if "properties" in schema:
        result["properties"] = {
            name: _structural(each, definitions) for name, each in schema["properties"].items()
        }
        if rules := _RULES.get(schema.get("title", "")):
            result["x-kubernetes-validations"] = [
                {"rule": rule, "message": said} for rule, said in rules.items()
            ]
    elif isinstance(values := schema.get("additionalProperties"), dict):
        result["additionalProperties"] = _structural(values, definitions)
    elif schema.get("type") == "object":
        result |= _ANYTHING
    if "items" in schema:
        result["items"] = _structural(schema["items"], definitions)
    return result


def _described(schema: Obj) -> Obj:
    return {key: schema[key] for key in ("description",) if key in schema}
