"""YAML and JSON as people write it, in the files that the commands read."""

import contextlib
import json

from fuzz.files import file_holding
from fuzz.targets import of_text
from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.manifests import read_manifests
from hcp_controller.cli.rollout.changes import read_patch
from hcp_controller.kube.documents import DocumentError, load_documents, load_objects
from hcp_controller.kube.objects import key_of
from hcp_controller.report import overlay


@of_text(
    "a: &x {b: [1, 0x1f, 1e3, ~, yes]}\nc:\n  <<: *x\n  d: !!binary aGk=\n---\n- |\n  text\n- !!int '1'\n",
    '{"kind": "PodList", "items": [{"a": "\\ud83d\\ude00", "b": 1.5e3}]} [null, true]',
)
def documents(text):
    with contextlib.suppress(DocumentError):
        for document in load_documents(text):
            (again,) = load_documents(json.dumps([document.value], allow_nan=False))
            assert again.value == [document.value]
        load_objects(text)


_POOL = {
    "apiVersion": "hypershift.openshift.io/v1beta1",
    "kind": "NodePool",
    "metadata": {"name": "a", "namespace": "n", "uid": "1", "labels": {"a": "b"}, "annotations": {"c": None}},
    "spec": {"release": {"image": "example.com/r:1"}, "config": [{"name": "c"}]},
}
_OTHERS = [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": "b"}},
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}},
    {"kind": "RolloutPolicy", "metadata": {"name": "p"}, "spec": {"deadline": "1h"}},
]


@of_text(
    _POOL,
    {"kind": "List", "items": [_POOL, *_OTHERS]},
    {"kind": "Kustomization", "namespace": "n", "resources": ["a.yaml", "../base"], "patches": [{}]},
    "kind: ConfigMap\nmetadata: {name: c}\n---\nreplicas: 2\n",
)
def plan_files(text):
    """What `plan` takes from a file or a folder can be laid over an object, and again to no effect."""
    paths = [file_holding(text.encode(), f"plan/{name}") for name in ("a.yaml", "kustomization.yaml")]
    for path in (*paths, paths[0].removesuffix("/a.yaml")):
        try:
            given = read_manifests([path], "n")
        except UsageError:
            continue
        for manifest in given.manifests:
            assert all(isinstance(part, str) for part in key_of(manifest))
            if kind := overlay.KINDS.get(manifest["kind"]):
                applied = overlay._apply(kind, kind.new(*key_of(manifest)), manifest)
                assert overlay._apply(kind, applied, manifest) == applied


@of_text(_POOL["spec"], {"kind": "NodePool", "spec": _POOL["spec"]}, "nodeDrainTimeout: 10m\n")
def patch_file(text):
    """A patch means the same under `spec`, and can be sent."""
    try:
        patch = read_patch(file_holding(text.encode()), NODE_POOL)
    except UsageError:
        return
    sent = json.dumps({"spec": patch}, allow_nan=False, ensure_ascii=False).encode()
    with contextlib.suppress(UsageError):  # it may now be one level too deep
        assert read_patch(file_holding(sent), NODE_POOL) == patch
