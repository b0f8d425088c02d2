"""However a control plane's parts arrive, its router starts once, on a complete file."""

import random

import anyio

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, REPLICA_SET, SERVICE
from hcp_controller.kube.objects import version_of
from hcp_controller.sandbox.objects import ClusterBuilder, merged
from tests.controlplane.snapshots import EXPECTED, private_vault

GUID = "00000000-0000-4000-8000-000000000001"
NETWORK = "/subscriptions/s/resourceGroups/group/providers/Microsoft.Network"
IDENTITY = {"credentialsSecretName": "identity", "objectEncoding": "utf-8"}
OPERATORS = (
    "cloudProvider",
    "controlPlaneOperator",
    "disk",
    "file",
    "ingress",
    "network",
    "nodePoolManagement",
)
IDENTITIES = {
    "controlPlane": dict.fromkeys(OPERATORS, IDENTITY)
    | {"managedIdentitiesKeyVault": {"name": "identities", "tenantID": GUID}},
    "dataPlane": {f"{user}MSIClientID": GUID for user in ("disk", "file", "imageRegistry")},
}
AZURE = {
    "location": "westeurope",
    "resourceGroup": "group",
    "subscriptionID": GUID,
    "tenantID": GUID,
    "vnetID": f"{NETWORK}/virtualNetworks/vnet",
    "subnetID": f"{NETWORK}/virtualNetworks/vnet/subnets/nodes",
    "securityGroupID": f"{NETWORK}/networkSecurityGroups/nodes",
    "azureAuthenticationConfig": {"managedIdentities": IDENTITIES},
}
ROLES = (
    "controlPlaneOperator",
    "imageRegistry",
    "ingress",
    "kubeCloudController",
    "network",
    "nodePoolManagement",
    "storage",
)
AWS = {
    "region": "eu-west-1",
    "endpointAccess": "Private",
    "rolesRef": {f"{role}ARN": "arn:aws:iam::123456789012:role/r" for role in ROLES},
}


def aro(access, **azure):
    key = {"activeKey": {"keyName": "etcd", "keyVersion": "1"}, "keyVaultAccess": access, "kms": IDENTITY}
    spec = merged(
        private_vault(), {"secretEncryption": {"type": "kms", "kms": {"provider": "Azure", "azure": key}}}
    )
    return merged(spec, {"platform": {"azure": AZURE | azure}})


SWIFT_ROUTES = EXPECTED | {"oauth-internal"}
PRIVATE_ROUTES = SWIFT_ROUTES - {"kube-apiserver", "oauth"} | {"kube-apiserver-private"}
# The spec, and the Routes that the router must start with.
SCENARIOS = {
    "no-swift": (aro("Public", topology="Public", private=None), None),
    "public-vault": (aro("Public"), SWIFT_ROUTES | {"metrics-proxy"}),
    "private-vault": (aro("Private"), SWIFT_ROUTES),
    "aws": ({"platform": {"type": "AWS", "aws": AWS}}, PRIVATE_ROUTES | {"metrics-proxy"}),
    "agent": (
        {"platform": {"type": "Agent", "agent": {"agentNamespace": "a"}}},
        EXPECTED | {"metrics-proxy"},
    ),
}


async def arrive(api, guest, scenario, chance):
    namespace = guest.control_plane_namespace
    plane = guest.hosted_control_plane(forward_metrics=True, spec=SCENARIOS[scenario][0])
    plane["spec"]["services"][1]["servicePublishingStrategy"] = {"type": "Route"}  # OAuth's host comes late
    host = guest.host("oauth")
    assigned = chance.choice([{"spec": {"host": host}}, {"status": {"ingress": [{"host": host}]}}])
    address = {
        "loadBalancer": {"ingress": [chance.choice([{"ip": "192.0.2.9"}, {"hostname": guest.host("lb")}])]}
    }

    async def supply(obj, once_made=None):
        if once_made:
            await api.eventually(lambda: api.get(once_made, namespace, obj["metadata"]["name"]))
        await anyio.sleep(delays.pop())
        await api.apply(obj)

    late = [(plane,), (guest.route("metrics-proxy"),), (guest.service("metrics-proxy"),)]
    if scenario != "aws":
        late.append((ROUTE.new(namespace, "oauth", **assigned), ROUTE))
    if balancer := {"aws": "private-router", "agent": "router"}.get(scenario):
        late.append((SERVICE.new(namespace, balancer, status=address), SERVICE))
    delays = [chance.uniform(0, longest) for longest in (1, 1, 2.5, 2.5, 0.5)]
    await api.apply(guest.namespaces())
    async with anyio.create_task_group() as tasks:
        for arguments in late:
            tasks.start_soon(supply, *arguments)
    await api.condition(HOSTED_CONTROL_PLANE, namespace, guest.name, "InfrastructureReady", True)
    if SCENARIOS[scenario][1]:
        await api.eventually(lambda: api.list(REPLICA_SET, namespace))


async def test_any_order_of_arrival_makes_exactly_one_replica_set(api, controller):
    running = await controller()
    runs = [(ClusterBuilder(api.unique(), "one", "None"), name) for name in SCENARIOS for _ in range(2)]
    async with anyio.create_task_group() as tasks:
        for seed, (guest, scenario) in enumerate(runs):
            tasks.start_soon(arrive, api, guest, scenario, random.Random(seed))
    await running.idle()

    metrics = await running.metrics()
    for guest, scenario in runs:
        namespace, expected = guest.control_plane_namespace, SCENARIOS[scenario][1]
        if expected is None:
            assert await api.list(DEPLOYMENT, namespace) == []
            assert await api.get(CONFIG_MAP, namespace, "router") is None
            continue
        assert len(await api.list(REPLICA_SET, namespace)) == 1
        assert metrics.total("hcp_router_replicasets", namespace=namespace) == 1
        assert (await api.get(DEPLOYMENT, namespace, "router"))["metadata"]["generation"] == 1
        # The Event follows the Deployment in the same pass, so no write of the file can lie between them.
        (created,) = await api.events(namespace, reason="RouterCreated")
        timeline = running.logs("configmap event", namespace=namespace)
        before = [record for record in timeline if int(record["resource_version"]) < version_of(created)]
        assert {route for record in before for route in record["added"]} >= expected, scenario
        assert not any(record["removed"] for record in timeline)
        assert "metrics_proxy" in timeline[-1]["backends"]
        assert ("keyvault" in before[-1]["backends"]) == (scenario == "private-vault")
