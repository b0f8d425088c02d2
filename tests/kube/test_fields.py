"""Who wrote a field, by the API server's record."""

from hcp_controller.kube.client import FIELD_MANAGER
from hcp_controller.kube.fields import last_writer, other_managers


def test_the_last_writer_owns_the_field_or_else_wrote_its_section_last():
    entries = [
        {"manager": manager, "time": f"2030-01-0{day}T00:00:00Z", "fieldsV1": {section: {field: {}}}}
        for day, manager, section, field in (
            (1, "gitops", "f:spec", "f:release"),
            (2, "scaler", "f:spec", "f:replicas"),
            (3, "operator", "f:status", "f:version"),
            (4, FIELD_MANAGER, "f:spec", "f:release"),
        )
    ]
    obj = {"metadata": {"managedFields": entries}}
    assert other_managers(obj, [("spec", "release")]) == ["gitops"]
    assert last_writer(obj, "spec", ["release"]) == "gitops"
    assert last_writer(obj, "spec", ["taints"]) == "scaler"
    assert last_writer(obj, "data", []) == ""
