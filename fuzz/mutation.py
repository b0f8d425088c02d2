"""Changes one value of a JSON document. Changes of bytes would rarely get past its syntax."""

import json
from random import Random

_ODD_VALUES = (
    *(None, True, False, 0, -1, 1.5, 1e308, 2**63, [], {}, [None], [[]], [{}], {"a": None}, {"a": {}}),
    *("", " ", "0", "100%", "²", "\x1b[2J", "\ud800", "a/b", "2562047h", "x" * 400),
    *("0001-01-01T00:00:00+01:00", "0999-01-01T00:00:00Z", "2030-01-01T00:00:00"),
    *("9999-12-31T23:59:59Z", "9999-12-31T23:59:59-01:00"),
)


def mutate_json(mutate_bytes, data, longest, seed):
    random = Random(seed)
    try:
        root = [json.loads(data)]
        places = list(_places(root))
    except (ValueError, RecursionError):
        return mutate_bytes(data, longest)
    parent, key = random.choice(places)
    other_parent, other_key = random.choice(places)
    match random.choice(("text", "text", "text", "odd", "odd", "copy", "graft", "drop", "bytes")):
        case "text" if isinstance(parent[key], str):
            text = parent[key].encode(errors="ignore")
            parent[key] = mutate_bytes(text, len(text) + 32).decode(errors="ignore")
        case "copy":
            parent[key] = _copy(other_parent[other_key])
        case "graft" if isinstance(parent, dict):
            parent[str(other_key)] = _copy(other_parent[other_key])
        case "graft":
            parent.append(_copy(parent[key]))
        case "drop" if parent is not root:
            del parent[key]
        case "bytes":
            return mutate_bytes(data, longest)
        case _:
            parent[key] = random.choice(_ODD_VALUES)
    return json.dumps(root[0]).encode()[:longest]


def _places(parent):
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        yield parent, key
        if isinstance(value, dict | list):
            yield from _places(value)


def _copy(value):
    return json.loads(json.dumps(value))
