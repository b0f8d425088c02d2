import json

import pytest

from hcp_controller.kube import documents
from hcp_controller.kube.documents import MAX_DEPTH, Document, DocumentError, load_documents, load_objects

LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
DEEP_ALIASES = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[2024-01-02, 2024-01-02T03:04:05Z, 1:30, =]", ["2024-01-02", "2024-01-02T03:04:05Z", "1:30", "="]),
        ("[0644, 0o644, 0x1F, 1_000, 089, 1e3, 2.0, .5, -0]", [420, 420, 31, 1000, 89, 1000, 2, 0.5, 0]),
        ("[yes, n, Off, 'yes', ~, !!str 1, !!binary aGk=]", [True, False, False, "yes", None, "1", "hi"]),
        ("1: a\ntrue: b\n1.5: c", {"1": "a", "true": "b", "1.5": "c"}),
        ("- &a {x: 1, z: 1}\n- {<<: *a, z: 2}", [{"x": 1, "z": 1}, {"x": 1, "z": 2}]),
        ("- &a {x: 1}\n- {x: 2, <<: *a}", [{"x": 1}, {"x": 1}]),
        ("<<: [{x: 1}, {x: 2}]", {"x": 1}),
        ("\ufeffa: |\r\n  b\r\n", {"a": "b\n"}),
        ('\ufeff{\n\t"a": ["\\ud83d\\ude00", 1e2, "\\/"]\n}', {"a": ["\U0001f600", 100, "/"]}),
    ],
)
def test_values_are_what_kubernetes_would_read(text, value):
    [document] = load_documents(text)
    assert json.dumps(document.value, sort_keys=True) == json.dumps(value, sort_keys=True)


def test_empty_documents_are_skipped_but_counted():
    text = "a: 1\n---\n# nothing\n---\n\ufeffb: 2\n---\n"
    assert load_documents(text) == [Document(1, 1, {"a": 1}), Document(3, 5, {"b": 2})]


def test_json_values_may_follow_one_another():
    assert load_documents('{"a": 1}\n{"a": 2}') == [Document(1, 1, {"a": 1}), Document(2, 2, {"a": 2})]


def test_an_alias_is_a_copy():
    first, second = load_documents("- &a {x: 1}\n- *a")[0].value
    assert first == second
    assert first is not second


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n---\nsecret: 1\nsecret: 2", "document 2, line 4: duplicate key"),
        ("1: a\n'1': secret", "document 1, line 2: duplicate key"),
        ('{"secret": 1,\n"secre\\u0074": 2}', "document 1, line 2: duplicate key"),
        ("a: 1\nb: .inf", "line 2: infinity"),
        ('{"a":\nNaN}', "line 2: infinity"),
        ('["\\ud800"]', "surrogate"),
        ("a: 1\n\tb: secret", "line 2: not valid YAML.*not tabs"),
        ("```yaml\na: secret\n```", "line 1: .*Markdown fence"),
        ("a:\u00a0secret\nb: 1", "no-break spaces"),
        ('// secret\n{\n "a": 1\n}', "// comment"),
        ("a: 1\nb: secret\x00", "line 2: found a control character"),
        ("a: !!python/name:secret ''", "tag is unknown"),
        ("a: !!int secret", "does not fit"),
        ("a: &secret [*secret]", "refers to itself"),
        ("a: {{ secret }}", "template"),
        ("<<: secret", "takes a mapping"),
        pytest.param("[" * 100_000 + "]" * 100_000, "nested more than", id="deep json"),
        pytest.param("- " * 100_000, "nested more than", id="deep yaml"),
        pytest.param(DEEP_ALIASES, "nested more than", id="deep aliases"),
        pytest.param(LAUGHS, "aliases expand", id="alias bomb"),
    ],
)
def test_bad_text_is_located_and_never_quoted(text, message):
    with pytest.raises(DocumentError, match=message) as caught:
        load_documents(text)
    assert "secret" not in str(caught.value)


def test_the_stated_depth_is_allowed():
    text = "[" * MAX_DEPTH + "]" * MAX_DEPTH
    assert load_documents(text)[0].value == load_documents("--- " + text)[0].value == json.loads(text)


def test_oversized_input_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_CHARACTERS", 3)
    with pytest.raises(DocumentError, match="larger than"):
        load_documents("a: 1")


def test_lists_are_flattened():
    text = "kind: List\nitems: [{kind: A}, {kind: BList, apiVersion: v1, items: [{}]}]\n---\nkind: AllowList"
    assert load_objects(text) == [{"kind": "A"}, {"apiVersion": "v1", "kind": "B"}, {"kind": "AllowList"}]


def test_a_document_that_is_no_object_is_refused():
    with pytest.raises(DocumentError, match="document 2, line 3: expected a Kubernetes object"):
        load_objects("kind: A\n---\njust text")
