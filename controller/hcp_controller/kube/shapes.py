"""Which fields of listed objects become Python objects. The decoder passes over the rest, at no cost.

Building what a store then drops was the largest part of a start: a third of an object is its managedFields.
What is kept whole gets no shape: the general decoder shares equal strings, and this one does not.
A shape is a TypedDict. Its leaves are `Any`, so that judging a value stays the reader's business.
"""

from functools import cache
from typing import Any, TypedDict

import msgspec

from hcp_controller.kube.objects import Obj


class Metadata(TypedDict, total=False):
    """All of it but managedFields."""

    namespace: Any
    name: Any
    generateName: Any
    uid: Any
    resourceVersion: Any
    generation: Any
    creationTimestamp: Any
    deletionTimestamp: Any
    deletionGracePeriodSeconds: Any
    labels: Any
    annotations: Any
    ownerReferences: Any
    finalizers: Any


class SpecAndStatus(TypedDict, total=False):
    apiVersion: Any
    kind: Any
    metadata: Metadata
    spec: Any
    status: Any


def decode_page(data: bytes, shape: type) -> Obj | None:
    """None if it is no list of such objects."""
    try:
        page = _decoder(shape).decode(data)
    except (ValueError, RecursionError):
        return None
    return {"metadata": page.metadata, "items": page.items}


@cache
def _decoder(shape: type) -> "msgspec.json.Decoder[Any]":
    items: Any = list
    return msgspec.json.Decoder(msgspec.defstruct("Page", [("metadata", Any), ("items", items[shape])]))
