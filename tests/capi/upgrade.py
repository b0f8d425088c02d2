"""Takes a running cluster from Cluster API v1beta1 to v1beta2, as an upgrade of HyperShift does."""

import base64
import ssl
from contextlib import asynccontextmanager, suppress

import yaml
from aiohttp import web

from hcp_controller.api import kinds
from hcp_controller.kube.errors import ApiError
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import key_of
from hcp_controller.sandbox.conversion import to_v1beta1, to_v1beta2
from hcp_controller.sandbox.processes import LOOPBACK, free_port
from tests.support.crds import crds_with

CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
KINDS = (kinds.MACHINE, kinds.MACHINE_DEPLOYMENT, kinds.MACHINE_HEALTH_CHECK, kinds.MACHINE_SET)


@asynccontextmanager
async def conversion_webhook(cluster):
    """Yields the `conversion` of a CRD. Its port is closed afterwards."""

    async def convert(request):
        review = await request.json()
        asked = review.pop("request")
        to = to_v1beta2 if asked["desiredAPIVersion"] == kinds.CLUSTER_API_V1BETA2 else to_v1beta1
        converted = [to(obj) for obj in asked["objects"]]
        review["response"] = {
            "uid": asked["uid"],
            "result": {"status": "Success"},
            "convertedObjects": converted,
        }
        return web.json_response(review)

    app, port = web.Application(), free_port()
    app.router.add_post("/convert", convert)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(cluster.serving_cert, cluster.serving_key)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()
    config = {
        "url": f"https://{LOOPBACK}:{port}/convert",
        "caBundle": base64.b64encode(cluster.ca_file.read_bytes()).decode(),
    }
    try:
        yield {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}}
    finally:
        await runner.cleanup()


def _version(kind, name):
    [path] = [path for path in crds_with(name) if path.stem.rpartition("_")[2] == kind.plural]
    [version] = yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))["spec"]["versions"]
    return version


async def serve(api, stored, *others, conversion=None):
    for kind in KINDS:
        versions = [_version(kind, name) | {"storage": name == stored} for name in (stored, *others)]
        spec = {"versions": versions, "conversion": conversion or {"strategy": "None", "webhook": None}}
        await api.patch(CRD, "", kind.resource, {"spec": spec})
    api.rediscover()


async def migrate(api):
    """Store every object anew as v1beta2."""
    for kind in (each.at(kinds.CLUSTER_API_V1BETA2) for each in KINDS):

        async def rewritten(kind=kind):
            with suppress(ApiError):  # until the API server has taken in the new CRD
                for obj in await api.list(kind):
                    await api.patch(kind, *key_of(obj), {"metadata": {"labels": {"migrated": "true"}}})
                return True

        await api.eventually(rewritten)
