"""The API server's words for a write that admission refused."""

import pytest

from hcp_controller.telemetry.redaction import redact, redact_event


@pytest.mark.parametrize(
    "refusal",
    [
        "ValidatingAdmissionPolicy 'no-scaling.corp.example' with binding 'prod.corp.example' denied request",
        "ValidatingAdmissionPolicy 'same.corp.example' with binding 'same.corp.example' denied request",
        "ValidatingAdmissionPolicy 'hcp-controller-managed-pools' with binding 'plain' denied request",
        'admission webhook "validate.kyverno.svc-fail" denied the request',
        'Internal error occurred: failed calling webhook "default.machinedeployment.cluster.x-k8s.io"',
    ],
)
def test_the_name_stays_and_the_hosts_around_it_go(refusal):
    line = redact(f'{refusal}: ask db.corp.example or 10.1.2.3: Post "https://hook.ns.svc:443/check"')
    assert line.startswith(refusal)
    assert not any(host in line for host in ("db.corp", "10.1.2.3", "hook.ns"))


@pytest.mark.parametrize(
    "text",
    [
        'nodepools.hypershift.openshift.io "web.eu" is forbidden: exceeded quota: team.a, used',
        'NodePool.hypershift.openshift.io "web.eu" is invalid',
        'configmaps "corp.example.com" not found',
        'fleetrollouts.fleet.hcp-controller.io "to-4.19.z" already exists',
        "our write of Secret clusters/pull.example.com keeps being undone",
        "FleetRollout upgrade.eu is changing ConfigMap corp.ca.",
    ],
)
def test_the_names_of_objects_stay(text):
    line = redact(f"{text} Ask db.corp.example")
    assert line.startswith(text)
    assert "db.corp" not in line


def test_the_target_of_an_edit_stays():
    assert redact_event(None, "", {"target": "clusters/corp.ca"}) == {"target": "clusters/corp.ca"}


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ('failed calling webhook "hook.corp.example": Post "https://hook.corp.example/x"', "hook.corp"),
        ('admission webhook "10.1.2.3" denied the request', "10.1.2.3"),
        ('admission webhook "https://hook.corp.example" denied the request', "hook.corp"),
        ('nodes "worker.corp.example" not found', "worker.corp"),
        ("Machine clusters/worker.corp.example failed", "worker.corp"),
        ("ConfigMap db.corp.example:5432", "db.corp"),
        ("Secret db.corp.example is for https://db.corp.example", "db.corp"),
    ],
)
def test_a_name_that_is_plainly_a_host_goes(text, hidden):
    assert hidden not in redact(text)
