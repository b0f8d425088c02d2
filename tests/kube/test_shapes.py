"""A list that is decoded by its shape leaves the same in a store as one that is decoded whole."""

import json

import pytest

from hcp_controller.api.sources import SECRETS
from hcp_controller.kube.shapes import decode_page
from hcp_controller.kube.store import Store
from hcp_controller.nodepool.sources import AWS_MACHINES, MACHINES

METADATA = {
    "namespace": "n",
    "name": "a",
    "uid": "1",
    "resourceVersion": "7",
    "generation": 2,
    "creationTimestamp": "2026-01-01T00:00:00Z",
    "deletionTimestamp": "2026-01-02T00:00:00Z",
    "labels": {"a": "b"},
    "annotations": {"c": "d"},
    "finalizers": ["e"],
    "ownerReferences": [{"name": "f"}],
    "managedFields": [{"manager": "g"}],
}
SPEC = {"bootstrap": {"dataSecretName": "u"}, "infrastructureRef": {"kind": "AWSMachine"}, "version": "4"}
OLDER = {"failureMessage": "no disk", "conditions": [{"type": "DrainingSucceeded", "status": "False"}]}
NEWER = {"conditions": [{"type": "Deleting", "status": "True"}, {"type": "Ready", "status": "True"}]}
STATUSES = {
    "v1beta1": OLDER | {"v1beta2": NEWER, "nodeRef": {"name": "h"}},
    "v1beta2": NEWER | {"deprecated": {"v1beta1": OLDER}, "phase": "Failed"},
}


@pytest.mark.parametrize("source", [MACHINES, AWS_MACHINES, SECRETS], ids=str)
@pytest.mark.parametrize("version", STATUSES)
def test_a_shape_loses_nothing_that_the_store_keeps(source, version):
    item = {"apiVersion": f"cluster.x-k8s.io/{version}", "metadata": METADATA, "spec": SPEC}
    data = json.dumps({"metadata": {}, "items": [item | {"status": STATUSES[version]}]}).encode()
    [shaped], [whole] = decode_page(data, source.listed_shape)["items"], json.loads(data)["items"]
    assert "managedFields" not in shaped["metadata"]
    assert Store(source).slim(shaped) == Store(source).slim(whole)


@pytest.mark.parametrize("data", [b"<html>", b"[]", b'{"metadata": {}, "items": [{"status": 3}]}', b"\xff"])
def test_what_does_not_fit_is_left_to_the_general_decoder(data):
    assert decode_page(data, MACHINES.shape) is None
