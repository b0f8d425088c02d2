"""The custom kinds of a HyperShift management cluster."""

from hcp_controller.kube.kinds import Kind

_HYPERSHIFT = "hypershift.openshift.io/v1beta1"
HOSTED_CLUSTER = Kind(_HYPERSHIFT, "HostedCluster", "hostedclusters")
HOSTED_CONTROL_PLANE = Kind(_HYPERSHIFT, "HostedControlPlane", "hostedcontrolplanes")
CONTROL_PLANE_COMPONENT = Kind(_HYPERSHIFT, "ControlPlaneComponent", "controlplanecomponents")
NODE_POOL = Kind(_HYPERSHIFT, "NodePool", "nodepools")

ROUTE = Kind("route.openshift.io/v1", "Route", "routes")

CLUSTER_API_V1BETA1 = "cluster.x-k8s.io/v1beta1"
CLUSTER_API_V1BETA2 = "cluster.x-k8s.io/v1beta2"  # used instead wherever it is served
MACHINE = Kind(CLUSTER_API_V1BETA1, "Machine", "machines")
MACHINE_DEPLOYMENT = Kind(CLUSTER_API_V1BETA1, "MachineDeployment", "machinedeployments")
MACHINE_HEALTH_CHECK = Kind(CLUSTER_API_V1BETA1, "MachineHealthCheck", "machinehealthchecks")
MACHINE_SET = Kind(CLUSTER_API_V1BETA1, "MachineSet", "machinesets")

AGENT_MACHINE_TEMPLATE = Kind(
    "capi-provider.agent-install.openshift.io/v1beta1", "AgentMachineTemplate", "agentmachinetemplates"
)
AWS_MACHINE_TEMPLATE = Kind(
    "infrastructure.cluster.x-k8s.io/v1beta2", "AWSMachineTemplate", "awsmachinetemplates"
)
AWS_MACHINE = Kind("infrastructure.cluster.x-k8s.io/v1beta2", "AWSMachine", "awsmachines")
AZURE_MACHINE_TEMPLATE = Kind(
    "infrastructure.cluster.x-k8s.io/v1beta1", "AzureMachineTemplate", "azuremachinetemplates"
)
