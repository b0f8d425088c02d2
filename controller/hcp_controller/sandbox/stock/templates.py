"""Machine templates. Agent's is exact, AWS's has the common fields, and other platforms' are only named."""

import hashlib

from hcp_controller.api.kinds import AGENT_MACHINE_TEMPLATE, AWS_MACHINE_TEMPLATE
from hcp_controller.api.names import HYPERSHIFT, POOL, control_plane_namespace, fnv_of_decimals
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, dig, key_of, name_of
from hcp_controller.sandbox.releases import aws_image
from hcp_controller.sandbox.standins import gojson
from hcp_controller.sandbox.stock.hashes import release_version

TEMPLATE_KINDS = {"Agent": AGENT_MACHINE_TEMPLATE, "AWS": AWS_MACHINE_TEMPLATE}


def machine_template(pool: Obj, cluster: Obj) -> Obj:
    platform = pool["spec"]["platform"]
    type_ = platform["type"]
    if type_ == "Agent":
        machine = dig(platform, "agent", default={})
    elif type_ == "AWS":
        machine = _aws_machine(pool, cluster)
    else:
        machine = platform
    spec = {"template": {"spec": machine}}
    text = gojson.dumps(spec).encode()
    annotations = {
        POOL: str(key_of(pool)),
        HYPERSHIFT + "desired-state-hash": hashlib.sha256(text).hexdigest(),
    }
    kind = TEMPLATE_KINDS.get(
        type_, Kind("infrastructure.cluster.x-k8s.io/v1beta1", f"{type_}MachineTemplate", "")
    )
    plane, name = control_plane_namespace(*key_of(cluster)), f"{name_of(pool)}-{fnv_of_decimals(text)}"
    return kind.new(plane, name, {"annotations": annotations}, spec=spec)


def _aws_machine(pool: Obj, cluster: Obj) -> Obj:
    aws, infra_id = pool["spec"]["platform"]["aws"], cluster["spec"]["infraID"]
    region = cluster["spec"]["platform"]["aws"]["region"]
    group = dig(cluster, "status", "platform", "aws", "defaultWorkerSecurityGroupID")
    return {
        "ami": {"id": aws.get("ami") or aws_image(release_version(pool), region)},
        "instanceType": aws["instanceType"],
        "additionalTags": {f"kubernetes.io/cluster/{infra_id}": "owned"},
        "iamInstanceProfile": aws.get("instanceProfile") or f"{infra_id}-worker-profile",
        "additionalSecurityGroups": [*aws.get("securityGroups", ()), {"id": group}],
        "subnet": aws["subnet"],
        "rootVolume": {"size": 16} | aws.get("rootVolume", {}),
        "uncompressedUserData": True,
        "cloudInit": {"insecureSkipSecretsManager": True, "secureSecretsBackend": "secrets-manager"},
    }
