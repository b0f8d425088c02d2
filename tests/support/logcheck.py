"""Holds the log of every controller that a test starts to the rules: JSON, no traceback, no host."""

import base64
import json
import re

_ADDRESS = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w])")
_URL_HOST = re.compile(r"\w://(?:[^/@\s\"']*@)?(\[[0-9a-fA-F:]+\]|[\w-]+(?:\.[\w-]+)+)")
_EXAMPLE_HOST = re.compile(
    r"(?:[a-z0-9-]+\.)+(?:example\.(?:com|net|org)|example|test|local|internal)\b(?![.\w-])"
)
_HOST_FIELDS = frozenset(
    {"address", "advertiseAddress", "clusterIP", "host", "hostname", "ignitionEndpoint", "ip"}
)


def hosts_in(value, field=""):
    """Collect the host names and IP addresses in an object, its Secret data included."""
    if isinstance(value, dict):
        # Object names are meant to stay readable, even ones that look like a host.
        children = [(key, child) for key, child in value.items() if key != "metadata"]
        if value.get("kind") == "Secret":
            decoded = (base64.b64decode(data) for data in (value.get("data") or {}).values())
            children += [("", data.decode(errors="replace")) for data in decoded]
        return {host for key, child in children for host in hosts_in(child, key)}
    if isinstance(value, list | tuple):
        return {host for child in value for host in hosts_in(child, field)}
    if not isinstance(value, str):
        return set()
    found = {*_ADDRESS.findall(value), *(host.strip("[]") for host in _URL_HOST.findall(value))}
    if field == "image" or field.endswith("Image"):
        found.update(_EXAMPLE_HOST.findall(value.partition("/")[0]))
    elif field != "name" and len(value) < 256:
        found.update(_EXAMPLE_HOST.findall(value))
    if field in _HOST_FIELDS and re.search(r"\w[.:]", value):
        found.add(value)
    return found


def log_problems(lines, hosts):
    problems = []
    for line in lines:
        faults = [f"holds {host}" for host in sorted(hosts) if host in line]
        # The API server hands out addresses too, so any at all counts.
        faults += [f"holds {address}" for address in _ADDRESS.findall(line) if address not in hosts]
        if "Traceback (most recent call last)" in line or _has_exception(line):
            faults.append("holds a traceback")
        if _record(line) is None:
            faults.append("is not a JSON object")
        if faults:
            problems.append(f"{', '.join(faults)}: {line}")
    return problems


def _record(line):
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def _has_exception(line):
    return bool((_record(line) or {}).keys() & {"exception", "traceback"})
