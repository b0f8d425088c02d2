"""The one place that parses YAML or JSON that somebody else wrote.

Values come out as Kubernetes reads them, not as PyYAML would: dates and `1:30` stay strings, keys are
strings, and every value is a JSON type. They are built from the parser's events, so that limits apply
before anything deep or large exists. Errors never quote the text, which may be a Secret.
"""

import base64
import copy
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

# Room for `kubectl get -A -o yaml` on a large management cluster.
MAX_CHARACTERS = 64 * 1024 * 1024
# Far above any real object, and far below Python's recursion limit.
MAX_DEPTH = 100
# What aliases may add to one input. A value counts as its length, plus _VALUE_WEIGHT.
MAX_ALIAS_EXPANSION = 8 * 1024 * 1024
_VALUE_WEIGHT = 32
# For text inside an object, which any tenant can write. One ConfigMap can hold half a million values.
# A file in a MachineConfig takes about a dozen.
MAX_EMBEDDED_VALUES = 50_000
MAX_EMBEDDED_ALIAS_TEXT = 128 * 1024  # the characters that aliases may repeat

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{0,22}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
# Concatenating files saved on Windows leaves a byte-order mark at the start of each.
_DOCUMENT_BOM = re.compile(r"(\A|^---[ \t]*\r?\n)\ufeff+|^\ufeff(?=---)", re.MULTILINE)
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*+:)?|[\[\]{}]|[^\s"\[\]{},:]+', re.DOTALL)
_JSON_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_HINTS = (
    ("^```", "remove the Markdown fence"),
    ("^ *//", "remove the // comment"),
    ("\u00a0", "replace no-break spaces with plain ones"),
    ("^ *\t", "in YAML, indent with spaces and not tabs"),
)
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_NOT_JSON_NUMBER = "infinity and NaN are not JSON numbers; quote the value"


@dataclass(frozen=True, slots=True)
class Document:
    number: int  # from 1; empty documents count, though they are not returned
    line: int
    value: Any


class DocumentError(Exception):
    def __init__(self, number: int, line: int, problem: str) -> None:
        super().__init__(number, line, problem)
        self.number = number
        self.line = line
        self.problem = problem

    def __str__(self) -> str:
        return f"document {self.number}, line {self.line}: {self.problem}"


def load_documents(
    text: str, most_values: float = math.inf, most_alias_text: float = math.inf
) -> list[Document]:
    """Every document that is not empty, from a YAML stream or from JSON values that follow one another."""
    if len(text) > MAX_CHARACTERS:
        raise DocumentError(1, 1, f"the input is larger than {MAX_CHARACTERS >> 20} MiB; split it")
    if "\ufeff" in text:
        text = _DOCUMENT_BOM.sub(r"\1", text)
    documents = _load_json(text, most_values) or _YamlReader(text, most_values, most_alias_text).documents()
    return [document for document in documents if document.value is not None]


def load_embedded(text: str, most_values: int = MAX_EMBEDDED_VALUES) -> list[Document]:
    """As `load_documents`, for a value of a ConfigMap or Secret."""
    return load_documents(text, most_values, MAX_EMBEDDED_ALIAS_TEXT)


def load_objects(text: str) -> list[dict[str, Any]]:
    """The Kubernetes objects in `text`, with each list replaced by its items."""
    return [obj for document in load_documents(text) for obj in _flatten(document.value, document)]


def _flatten(value: Any, document: Document) -> Iterator[dict[str, Any]]:
    if not isinstance(value, dict):
        problem = "expected a Kubernetes object, a mapping with apiVersion and kind"
        raise DocumentError(document.number, document.line, problem)
    kind = value.get("kind")
    if not (isinstance(kind, str) and kind.endswith("List") and (kind == "List" or "items" in value)):
        yield value
        return
    items = value.get("items") or []
    if not isinstance(items, list):
        raise DocumentError(document.number, document.line, "the items of a List must be a sequence")
    for item in items:
        if kind != "List" and isinstance(item, dict):
            # The API server leaves the type out of the items of, say, a ConfigMapList.
            item = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")} | item
        yield from _flatten(item, document)


def _load_json(text: str, most_values: float) -> list[Document]:
    """Nothing, unless all of `text` is JSON. YAML parsers refuse some JSON: tabs, surrogate pairs."""
    if not text.lstrip().startswith(("{", "[")) or _json_over_limits(text, most_values):
        return []
    decoder = json.JSONDecoder(parse_float=lambda digits: _whole(float(digits)))
    spans = []
    start = _skip_space(text, 0)
    while start < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
        except ValueError:
            return []
        spans.append((start, end, value))
        start = _skip_space(text, end)
    documents, line, counted = [], 1, 0
    for number, (start, end, value) in enumerate(spans, start=1):
        _check_json(text, start, end, number)
        line, counted = line + text.count("\n", counted, start), start
        documents.append(Document(number, line, value))
    return documents


def _skip_space(text: str, position: int) -> int:
    match = _JSON_SPACE.match(text, position)
    return match.end() if match else position


def _json_over_limits(text: str, most_values: float) -> bool:
    """If so, the YAML reader will say where."""
    depth = values = 0
    for token in _JSON_TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        values += token[0] not in ("]", "}")
        if depth > MAX_DEPTH or values > most_values:
            return True
    return False


def _check_json(text: str, start: int, end: int, number: int) -> None:
    """Refuse what Python's decoder lets through. Its hooks are not told the position."""
    keys: list[set[str]] = []
    for token in _JSON_TOKEN.finditer(text, start, end):
        problem = None
        if token[0] in ("[", "{"):
            keys.append(set())
        elif token[0] in ("]", "}"):
            keys.pop()
        elif token[1]:
            problem = _json_string_problem(token[1], keys[-1] if token[2] else set())
        elif token[0] not in ("true", "false", "null") and not math.isfinite(float(token[0])):
            problem = _NOT_JSON_NUMBER
        if problem:
            raise DocumentError(number, text.count("\n", 0, token.start()) + 1, problem)


def _json_string_problem(literal: str, keys: set[str]) -> str | None:
    string = json.loads(literal) if "\\" in literal else literal[1:-1]
    if string in keys:
        return "duplicate key; keep one"
    keys.add(string)
    return "a string holds half a surrogate pair" if re.search("[\ud800-\udfff]", string) else None


def _whole(number: float) -> int | float:
    """Go writes 2.0 as 2 in JSON, so the API server sees an integer."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(_NOT_JSON_NUMBER)
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return _whole(float(digits))
    return text


def _scalar(event: yaml.ScalarEvent) -> Any:
    if event.tag is None:
        return event.value if event.style else _plain_scalar(event.value)
    tag = event.tag.removeprefix(_TAG)
    if tag in ("!", "str", "timestamp"):
        return event.value
    if tag == "binary":
        try:
            return base64.b64decode("".join(event.value.split()), validate=True).decode()
        except ValueError:
            raise ValueError("a !!binary value is not base64 of UTF-8 text") from None
    value = _plain_scalar(event.value)
    if (tag, type(value).__name__) in {
        ("int", "int"),
        ("float", "int"),
        ("float", "float"),
        ("bool", "bool"),
        ("null", "NoneType"),
    }:
        return value
    raise ValueError("a tag is unknown or does not fit its value; remove it, or quote the value")


@dataclass(frozen=True, slots=True)
class _Node:
    value: Any
    weight: int
    height: int = 0
    count: int = 1  # of values, this one included


class _YamlReader:
    """Recursive descent over events; the depth is checked on the way down."""

    def __init__(self, text: str, most_values: float, most_alias_text: float) -> None:
        self._text = text
        self._most_values = most_values
        self._most_alias_text = most_alias_text
        self._values = 0
        self._alias_text = 0
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str, _Node] = {}
        self._number = 1
        self._expansion = 0

    def documents(self) -> list[Document]:
        try:
            return list(self._documents())
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            # libyaml's messages are constants; the pure-Python parser's quote the text.
            detail = f": {error.problem}" if _LOADER is not yaml.SafeLoader else ""
            # Newer libyaml, which reads ahead, reaches its own limit before we see the events.
            problem = _TOO_DEEP if "nesting depth" in detail else f"not valid YAML or JSON{detail}"
            problem += _hint(self._text, line)
        except (yaml.YAMLError, UnicodeError):
            match = yaml.reader.Reader.NON_PRINTABLE.search(self._text)
            line = self._text.count("\n", 0, match.start() if match else 0) + 1
            problem = "found a control character or binary data; save the file as UTF-8 text"
        # Raised out here so that the parser's error, which holds the text, is not attached.
        raise DocumentError(self._number, line, problem)

    def _documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                first = next(self._events)
                yield Document(self._number, first.start_mark.line + 1, self._node(first, 0).value)
            elif isinstance(event, yaml.DocumentEndEvent):
                self._number += 1

    def _error(self, event: Any, problem: str) -> DocumentError:
        return DocumentError(self._number, event.start_mark.line + 1, problem)

    def _count(self, event: Any, values: int) -> None:
        self._values += values
        if self._values > self._most_values:
            raise self._error(
                event, f"more than {self._most_values:,} keys and values, with aliases expanded"
            )

    def _node(self, event: Any, depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        self._count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            try:
                node = _Node(_scalar(event), _VALUE_WEIGHT + len(event.value))
            except ValueError as error:
                raise self._error(event, str(error)) from None
        elif depth >= MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        elif event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
            raise self._error(event, "a tag is unknown; remove it")
        elif isinstance(event, yaml.SequenceStartEvent):
            items = [self._node(item, depth + 1) for item in self._until_end()]
            node = _collection([item.value for item in items], items)
        else:
            node = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, event: Any, depth: int) -> _Node:
        node = self._anchors.get(event.anchor)
        if node is None:
            raise self._error(
                event, "an alias refers to itself or to no anchor; quote a value that starts with *"
            )
        if depth + node.height > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        self._expansion += node.weight
        if self._expansion > MAX_ALIAS_EXPANSION:
            raise self._error(event, f"aliases expand to more than {MAX_ALIAS_EXPANSION >> 20} MiB")
        self._count(event, node.count)
        self._alias_text += node.weight - node.count * _VALUE_WEIGHT
        if self._alias_text > self._most_alias_text:
            raise self._error(
                event, f"aliases repeat more than {self._most_alias_text // 1024:.0f} KiB of text"
            )
        # A copy, so that changing one place in a document never changes another.
        return _Node(copy.deepcopy(node.value), node.weight, node.height, node.count)

    def _mapping(self, depth: int) -> _Node:
        value: dict[str, Any] = {}
        written: set[str] = set()
        children = []
        for event in self._until_end():
            key = self._node(event, depth)
            child = self._node(next(self._events), depth)
            children += [key, child]
            if key.value == "<<" and isinstance(event, yaml.ScalarEvent) and not event.style:
                # Unlike the YAML specification, Kubernetes lets a merge replace the keys above it.
                value |= self._merged(event, child.value)
                continue
            name = self._key(event, key.value)
            if name in written:
                raise self._error(event, "duplicate key; keep one, or separate documents with ---")
            written.add(name)
            value[name] = child.value
        return _collection(value, children)

    def _key(self, event: Any, key: Any) -> str:
        if key is None or isinstance(key, dict | list):
            raise self._error(event, "a key must be a string; is this a template that was not rendered?")
        return key if isinstance(key, str) else json.dumps(key)

    def _merged(self, event: Any, sources: Any) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for source in reversed(sources) if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self._error(event, "<< takes a mapping or a sequence of mappings")
            merged |= source
        return merged


def _hint(text: str, line: int) -> str:
    """Name the usual accidents of pasting. The parser often notices them a line or two late."""
    nearby = "\n".join(text.split("\n", line)[max(line - 3, 0) : line])
    return next((f"; {hint}" for sign, hint in _HINTS if re.search(sign, nearby, re.MULTILINE)), "")


def _collection(value: Any, children: list[_Node]) -> _Node:
    weight = _VALUE_WEIGHT + sum(child.weight for child in children)
    height = 1 + max((child.height for child in children), default=0)
    return _Node(value, weight, height, 1 + sum(child.count for child in children))
