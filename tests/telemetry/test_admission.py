"""The API server's words for a write that admission refused."""

import pytest

from hcp_controller.telemetry.redaction import redact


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
    ("text", "hidden"),
    [
        ('failed calling webhook "hook.corp.example": Post "https://hook.corp.example/x"', "hook.corp"),
        ('admission webhook "10.1.2.3" denied the request', "10.1.2.3"),
        ('admission webhook "https://hook.corp.example" denied the request', "hook.corp"),
    ],
)
def test_a_name_that_is_plainly_a_host_goes(text, hidden):
    assert hidden not in redact(text)
