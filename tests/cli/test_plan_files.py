"""What `plan` makes of the files and directories of a GitOps repository."""

import json
import os
from pathlib import Path

import pytest
import yaml

from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.manifests import read_manifests


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def thing(name, kind="ConfigMap", **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "space"}} | fields


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def read(*paths, namespace=None, ignored=(), recursive=False):
    given = read_manifests(paths, namespace, ignored, recursive=recursive)
    return [each["metadata"]["name"] for each in given.manifests], given.warnings, given.notes


def test_a_repository_gives_its_manifests_in_order_and_no_warning():
    write(
        {
            "repo/b.yml": thing("b"),
            "repo/a.yaml": thing("a"),
            "repo/c.JSON": json.dumps({"kind": "List", "items": [thing("c"), thing("pull", "Secret")]}),
            "repo/empty.yaml": "",
            "repo/off.yaml": "# kind: ConfigMap\n---\n",
            "repo/README.md": "# Fleet: all: of it",
            "repo/a.yaml.orig": thing("old"),
            "repo/renovate.json": '{"extends": []}',
            "repo/patch.yaml": [{"op": "remove", "path": "/spec"}],
            "repo/.github/ci.yaml": "run: ${{ a }}: b",
            "repo/sub/d.yaml": thing("d"),
            "repo/sub/kustomization.yaml": {"kind": "Kustomization", "resources": ["d.yaml"]},
        }
    )
    os.mkfifo("repo/pipe.yaml")
    notes = [
        "not looked at: objects of kind Secret",
        "no Kubernetes manifests: repo/patch.yaml; repo/renovate.json",
    ]
    assert read("repo") == (["a", "b", "c"], [], [*notes, "not read without -R: repo/sub"])
    assert read("repo", recursive=True) == (["a", "b", "c", "d"], [], notes)


def test_links_are_followed_and_each_file_is_read_once():
    write({"repo/a.yaml": thing("a"), "base/b.yaml": thing("b")})
    for link, target in {"loop": ".", "base": "../base", "same.yaml": "a.yaml", "knot": "knot"}.items():
        Path("repo", link).symlink_to(target)
    assert read("repo", "./repo/a.yaml", "base", recursive=True) == (["a", "b"], [], [])
    Path("repo/gone.yaml").symlink_to("nowhere")
    with pytest.raises(UsageError, match=r"cannot read repo/gone\.yaml"):
        read("repo")


def test_an_object_that_is_given_twice_is_a_warning_only_if_the_two_differ():
    write({"a.yaml": thing("ca"), "b.yaml": thing("ca"), "c.yaml": thing("ca", data={"k": "v"})})
    assert read("a.yaml", "b.yaml") == (["ca"], [], [])
    [warning] = read("a.yaml", "c.yaml")[1]
    assert warning.startswith("ConfigMap space/ca is given twice, in a.yaml and then in c.yaml")


@pytest.mark.parametrize(
    ("kustomization", "lacking"),
    [
        ({"configMapGenerator": [{"name": "ca"}], "patches": []}, "configMapGenerator"),
        ({"resources": ["a.yaml", "../base"]}, "resource ../base"),
        ({"namespace": "other"}, "namespace"),
    ],
)
def test_a_kustomization_that_changes_the_objects_is_a_warning(kustomization, lacking):
    write({"repo/a.yaml": thing("a"), "repo/kustomization.yaml": kustomization})
    for paths in (["repo"], ["repo/a.yaml", "repo/kustomization.yaml"]):
        assert read(*paths)[1] == [
            f"repo/kustomization.yaml is not built, so this plan lacks its {lacking}; "
            "run `kubectl kustomize repo | hcp-controller plan -f -`"
        ]


def test_other_kinds_are_a_warning_where_somebody_may_think_that_they_were_checked():
    write(
        {"repo/a.yaml": thing("a"), "repo/b.yaml": thing("b", "NodePol"), "rest/c.yaml": thing("c", "Secret")}
    )
    secret = ["not looked at: objects of kind Secret"]
    assert read("repo", "rest")[1:] == (["not looked at: objects of kind NodePol"], secret)
    assert read("rest")[1:] == (secret, [])
    assert read("repo/a.yaml", "rest/c.yaml")[1:] == (secret, [])
    assert read("repo/a.yaml", "rest/c.yaml", ignored=["secret"])[1:] == ([], secret)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"repo/README.md": "x"}, r"repo holds no \.yaml, \.yml or \.json file$"),
        ({"repo/sub/a.yaml": thing("a")}, "add -R"),
        ({"repo/a.yaml": "", "repo/sub/a.yaml": thing("a")}, "holds no manifest; add -R to read repo/sub"),
        ({"repo/kustomization.yaml": {"resources": ["../base"]}}, "holds no manifest; .*kubectl kustomize"),
        ({"repo/a.yaml": {"metadata": {"name": "ca"}}}, r"repo/a\.yaml: a document has no kind"),
        ({"repo/a.yaml": thing("a", "\uff2eodePool")}, r"repo/a\.yaml: '.uff2eodePool' is no kind"),
        ({"repo/a.yaml": thing("Workers ")}, "'Workers ': a name has only lower-case"),
        (
            {"repo/a.yaml": "kind: NodePool\nmetadata: {name: a, namespace: b.}"},
            "namespace 'b.' may have only",
        ),
        ({"repo/a.yaml": [thing("a")]}, r"repo/a\.yaml: document 1, line 1: expected a Kubernetes object"),
        ({"repo/a.yaml": "name: {{ .Values.name }}"}, r"repo/a\.yaml: .* template that was not rendered"),
    ],
)
def test_what_cannot_be_checked_is_refused(files, message):
    write(files)
    with pytest.raises(UsageError, match=message):
        read("repo")


def test_an_empty_name_is_not_the_working_directory():
    write({"a.yaml": thing("a")})
    with pytest.raises(UsageError, match="is empty"):
        read("")
