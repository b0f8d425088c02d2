"""AWSMachineTemplate, and the tags that reach running machines without replacing them."""

from collections.abc import Iterator

from hcp_controller.api.kinds import AWS_MACHINE, AWS_MACHINE_TEMPLATE
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.kube.apply import Ensure, Step
from hcp_controller.kube.conditions import Condition
from hcp_controller.kube.diff import Exactly
from hcp_controller.kube.objects import Obj, dig, is_deleting, key_of
from hcp_controller.nodepool.platforms.boot_images import WAITING_FOR_RELEASE, from_stream
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import Unusable, without_empties
from hcp_controller.release.model import Release

_HTTP_TOKENS = HYPERSHIFT + "ec2-instance-metadata-http-tokens"
_NO_GROUP = Unusable("waiting for the HostedCluster's default worker security group", "DefaultSGNotReady")


def build(snapshot: Snapshot, release: Release | None) -> Obj | Unusable:
    pool, cluster, aws = snapshot.pool, snapshot.cluster, snapshot.pool.spec.platform.aws
    ami = _ami(snapshot, release)
    if isinstance(ami, Unusable):
        return ami
    default_group = cluster.status.platform.aws.default_worker_security_group_id
    if not default_group:
        return _NO_GROUP
    volume = aws.get("rootVolume")
    spec: Obj = without_empties(
        {
            "ami": {"id": ami},
            "instanceType": aws.get("instanceType"),
            "iamInstanceProfile": aws.get("instanceProfile") or f"{cluster.spec.infra_id}-worker-profile",
            "subnet": aws.get("subnet"),
            "additionalSecurityGroups": [*aws.get("securityGroups", ()), {"id": default_group}],
            "rootVolume": {"size": 16} | ({"type": "gp3"} | without_empties(volume) if volume else {}),
            "instanceMetadataOptions": {
                "httpEndpoint": "enabled",
                "httpPutResponseHopLimit": 2,  # pods are one hop further than the host
                "httpTokens": "required"
                if pool.metadata.annotations.get(_HTTP_TOKENS) == "required"
                else "optional",
                "instanceMetadataTags": "disabled",
            },
            # Ignition must get the user data as it is, not by way of Secrets Manager.
            "cloudInit": {"insecureSkipSecretsManager": True, "secureSecretsBackend": "secrets-manager"},
            "uncompressedUserData": True,
        }
    )
    return spec | {"additionalTags": tags(snapshot)}


def meaning(spec: Obj) -> Obj:
    fields = ("ami", "instanceType", "iamInstanceProfile", "subnet", "rootVolume")
    groups = sorted(spec.get("additionalSecurityGroups", ()), key=lambda group: group.get("id") or "")
    tokens = dig(spec, "instanceMetadataOptions", "httpTokens", default="optional")
    result: Obj = without_empties(
        {field: spec.get(field) for field in fields} | {"groups": groups, "tokens": tokens}
    )
    return result


def _ami(snapshot: Snapshot, release: Release | None) -> str | Unusable:
    pool, region = snapshot.pool, snapshot.cluster.spec.platform.aws.region
    if named := pool.spec.platform.aws.get("ami"):
        return str(named)
    if pool.spec.platform.aws.get("imageType") == "Windows":
        return Unusable("Windows images are not looked up; set spec.platform.aws.ami")
    if release is None:
        return WAITING_FOR_RELEASE
    found = from_stream(release, pool, "images", "aws", "regions", region, "image")
    missing = f"release {release.version} has no {pool.spec.arch} AMI in {region}; set spec.platform.aws.ami"
    return str(found) if found else Unusable(missing)


def _pool_tags(snapshot: Snapshot) -> dict[str, str]:
    return {tag["key"]: tag["value"] for tag in snapshot.pool.spec.platform.aws.get("resourceTags", ())}


def tags(snapshot: Snapshot) -> dict[str, str]:
    spec = snapshot.cluster.spec
    allowed = {
        tag.key: tag.value for tag in spec.platform.aws.resource_tags if tag.override_policy == "Allow"
    }
    fixed = {tag.key: tag.value for tag in spec.platform.aws.resource_tags if tag.key not in allowed}
    return allowed | _pool_tags(snapshot) | fixed | {f"kubernetes.io/cluster/{spec.infra_id}": "owned"}


def tag_steps(snapshot: Snapshot, template: Obj | None) -> Iterator[Step]:
    wanted = {"additionalTags": Exactly(tags(snapshot))}
    if template:
        kind = AWS_MACHINE_TEMPLATE
        yield Ensure(kind, kind.new(*key_of(template), spec={"template": {"spec": wanted}}), template)
    for machine in snapshot.owned.aws_machines:
        if not is_deleting(machine):
            yield Ensure(AWS_MACHINE, AWS_MACHINE.new(*key_of(machine), spec=wanted), machine)


def conditions(snapshot: Snapshot, release: Release | None) -> Iterator[Condition]:
    ami = _ami(snapshot, release)
    if isinstance(ami, str):
        yield Condition("ValidPlatformImage", True, message=f"the AMI is {ami}")
    elif ami is not WAITING_FOR_RELEASE:
        yield Condition("ValidPlatformImage", False, ami.reason, ami.message)
    if snapshot.cluster.status.platform.aws.default_worker_security_group_id:
        yield Condition("AWSSecurityGroupAvailable", True)
    else:
        yield Condition("AWSSecurityGroupAvailable", False, _NO_GROUP.reason, _NO_GROUP.message)
    applied = tags(snapshot)
    if overruled := sorted(key for key, value in _pool_tags(snapshot).items() if applied[key] != value):
        message = f"the HostedCluster's value is used for these tags: {', '.join(overruled)}"
        yield Condition("AWSResourceTagConflict", True, "TagConflictDetected", message)
    else:
        yield Condition("AWSResourceTagConflict", False, "NoTagConflict")
