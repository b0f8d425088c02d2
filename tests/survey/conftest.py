import pytest

from tests.cli.commands import commands  # noqa: F401
from tests.modes.conftest import site  # noqa: F401

_RBAC = "/apis/rbac.authorization.k8s.io/v1"


def rule(verbs, resources="*", groups="*"):
    return {"apiGroups": groups.split(","), "resources": resources.split(), "verbs": verbs.split()}


@pytest.fixture
async def user_with(api, cluster):
    """The kubeconfig of a new user with these rules: everywhere, or only in some namespaces."""
    made = []

    async def make(*rules, namespaces=None):
        name = api.unique("user")
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "User", "name": name}],
        }
        paths = [f"namespaces/{each}/rolebindings" for each in namespaces or ()] or ["clusterrolebindings"]
        for path, body in (("clusterroles", {"rules": rules}), *((path, binding) for path in paths)):
            await api.request("POST", f"{_RBAC}/{path}", {"metadata": {"name": name}} | body)
            made.append(f"{_RBAC}/{path}/{name}")
        for namespace in namespaces or [""]:
            await api.granted(name, rules[0], namespace)
        return cluster.kubeconfig_for(name, groups=())

    yield make
    for path in made:
        await api.request("DELETE", path)
