"""Two ways in which a real API server refuses the writes in one namespace."""

import base64
from contextlib import asynccontextmanager

from aiohttp import web

from hcp_controller.kube.errors import ApiError
from tests.support.registry import Pki, serving

_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
POLICY, WEBHOOK = "frozen.acme.policy", "secrets.example.com"
POLICY_MESSAGE = "machines are frozen here"


@asynccontextmanager
async def deployments_frozen(api, namespace, name):
    """A policy denies every change of the template of this MachineDeployment, but lets it scale."""
    rule = _rule("cluster.x-k8s.io", "machinedeployments", "UPDATE")
    policy = {
        "matchConstraints": {"namespaceSelector": _only(namespace), "resourceRules": [rule]},
        "validations": [
            {"expression": "object.spec.template == oldObject.spec.template", "message": POLICY_MESSAGE}
        ],
    }
    binding = {"policyName": POLICY, "validationActions": ["Deny"]}
    path = f"/apis/cluster.x-k8s.io/v1beta1/namespaces/{namespace}/machinedeployments/{name}"

    async def try_it():
        deployment = await api.request("GET", path)
        deployment["spec"]["template"]["spec"]["version"] = "v0.0.1"
        await api.request("PUT", f"{path}?dryRun=All", deployment)

    async with (
        _installed(api, "validatingadmissionpolicies", POLICY, {"spec": policy}),
        _installed(api, "validatingadmissionpolicybindings", POLICY, {"spec": binding}),
    ):
        await api.eventually(lambda: _fails(try_it(), POLICY_MESSAGE))
        yield


@asynccontextmanager
async def secrets_webhook_down(api, namespace, folder):
    """A webhook that must see every new Secret of this namespace answers 503."""

    async def unavailable(request):
        return web.Response(status=503)

    def try_it():
        secret = {"metadata": {"name": "probe"}}
        return api.request("POST", f"/api/v1/namespaces/{namespace}/secrets?dryRun=All", secret)

    pki = Pki(folder)
    async with serving(unavailable, pki.server) as host:
        webhook = {
            "name": WEBHOOK,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": _only(namespace),
            "rules": [_rule("", "secrets", "CREATE")],
            "clientConfig": {
                "url": f"https://{host}",
                "caBundle": base64.b64encode(pki.ca.pem.encode()).decode(),
            },
        }
        async with _installed(api, "validatingwebhookconfigurations", "down", {"webhooks": [webhook]}):
            await api.eventually(lambda: _fails(try_it(), "webhook"))
            yield


@asynccontextmanager
async def _installed(api, resource, name, body):
    await api.request("POST", f"{_ADMISSION}/{resource}", {"metadata": {"name": name}} | body)
    try:
        yield
    finally:
        await api.request("DELETE", f"{_ADMISSION}/{resource}/{name}")


async def _fails(request, saying):
    try:
        await request
    except ApiError as error:
        return saying in str(error)
    return False


def _rule(group, resource, operation):
    return {"apiGroups": [group], "apiVersions": ["*"], "operations": [operation], "resources": [resource]}


def _only(namespace):
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
