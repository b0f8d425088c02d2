"""The names that stock uses, spelled out again so that a slip in the controller's own shows."""

from hcp_controller.api.names import HYPERSHIFT

FINALIZER = HYPERSHIFT + "finalizer"
CURRENT_HASH = HYPERSHIFT + "nodePoolCurrentConfigVersion"
CURRENT_SHORT_HASH = HYPERSHIFT + "nodePoolCurrentConfig"
CURRENT_TEMPLATE = HYPERSHIFT + "nodePoolPlatformMachineTemplate"
TARGET_HASH = HYPERSHIFT + "nodePoolTargetConfigVersion"
CANONICAL_IMAGES = HYPERSHIFT + "canonical-data-plane-images"

IS_TOKEN = HYPERSHIFT + "ignition-config"
UPGRADE_TYPE = HYPERSHIFT + "node-pool-upgrade-type"
GENERATED_AT = HYPERSHIFT + "last-token-generation-time"
EXPIRES_AT = HYPERSHIFT + "ignition-token-expiration-timestamp"
REACHED = HYPERSHIFT + "ignition-reached"

BUNDLE_GUARD = "additional-trust-bundle-hash"
PULL_SECRET_GUARD = "pull-secret-hash"
CONFIGURATION_GUARD = "hc-configuration-hash"

CLUSTER_API = "cluster.x-k8s.io/"
CLUSTER_NAME = CLUSTER_API + "cluster-name"
PAUSED = CLUSTER_API + "paused"


def token(pool: str, hash_: str) -> str:
    return f"token-{pool}-{hash_}"


def user_data(pool: str, hash_: str) -> str:
    return f"user-data-{pool}-{hash_}"
