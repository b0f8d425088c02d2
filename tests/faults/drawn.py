"""Draws awkward values from a CRD's schema. CEL rules are not applied, so it admits more than a server."""

import copy
import re
from functools import cache

import yaml

from tests.support.paths import HYPERSHIFT

_STRINGS = (
    *(
        "",
        " ",
        "a",
        "0",
        "-1",
        "true",
        "é\n",
        "a.b/c",
        "a" * 63,
        "x" * 253,
        "*",
        "%",
        "{}",
        "[",
        "a,b",
        "a:b",
    ),
    *("100%", "0%", "1500ms", "0s", "-5m", "1d", "9999999999h", "1e999", "10Gi", "9" * 30, "²"),
    *("10.0.0.0/8", "10.0.0.1", "::/0", "fd00::1", "http://[", "https://u:p@h:99999", "http://h.example.com"),
    *(
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59-23:59",
        "0001-01-01T00:00:00+23:59",
        "2026-01-01T00:00:00",
    ),
    *("4.21.0", "5.0.0", "trust", "a-config", "subnet-0123abcd", "sg-0123abcd", "arn:aws:iam::1:role/a"),
)
_TIMES = ("0001-01-01T00:00:00Z", "2026-01-01T00:00:00.5+01:00", "9999-12-31T23:59:59Z")


@cache
def schema_of(plural):
    text = next((HYPERSHIFT / "crds").glob(f"{plural}-*.yaml")).read_text()
    crd = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return crd["spec"]["versions"][-1]["schema"]["openAPIV3Schema"]


@cache
def _strings(pattern, shortest, longest):
    try:
        admits = re.compile(pattern).search
    except re.error:
        admits = bool
    return [text for text in _STRINGS if shortest <= len(text) <= longest and admits(text[:64])] or ["a"]


def draw(schema, rng):
    if "enum" in schema:
        return rng.choice(schema["enum"])
    match schema.get("type") or rng.choice(("string", "integer")):
        case "object":
            return _draw_object(schema, rng)
        case "array":
            count = min(schema.get("minItems", 0) + rng.randrange(3), schema.get("maxItems", 99))
            return [draw(schema["items"], rng) for _ in range(count)]
        case "boolean":
            return rng.random() < 0.5
        case "integer" | "number":
            most = 2**63 - 1 if schema.get("format") == "int64" else 2**31 - 1
            low, high = schema.get("minimum", -most), schema.get("maximum", most)
            return rng.choice([each for each in (low, -1, 0, 1, 3, high) if low <= each <= high])
    if schema.get("format") == "date-time":
        return rng.choice(_TIMES)
    return rng.choice(
        _strings(schema.get("pattern", ""), schema.get("minLength", 0), schema.get("maxLength", 999))
    )


def _draw_object(schema, rng):
    if isinstance(values := schema.get("additionalProperties"), dict):
        return {rng.choice(_STRINGS): draw(values, rng) for _ in range(rng.randrange(3))}
    return {
        name: draw(field, rng)
        for name, field in schema.get("properties", {}).items()
        if name in schema.get("required", ()) or "default" in field or rng.random() < 0.5
    }


def mutated(obj, schema, rng, edits=4):
    """A working object with a few parts drawn anew, so that a pass gets far enough to read them."""
    obj = copy.deepcopy(obj)
    for _ in range(edits):
        name = rng.choice(("spec", "spec", "spec", "status"))
        parent, field = obj, schema["properties"][name]
        while field.get("properties") and (parent is obj or (name in parent and rng.random() < 0.6)):
            parent, fields = parent.setdefault(name, {}), field["properties"]
            name = rng.choice(sorted(fields))
            field = fields[name]
        parent[name] = draw(field, rng)
    return obj


def on_platform(obj, schema, platform, rng):
    fields = schema["properties"]["spec"]["properties"]["platform"]["properties"]
    section = {platform.lower(): draw(fields[platform.lower()], rng)} if platform.lower() in fields else {}
    return obj | {"spec": obj["spec"] | {"platform": {"type": platform} | section}}
