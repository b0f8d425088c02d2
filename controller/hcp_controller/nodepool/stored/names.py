"""The annotations and names that tie a pool to its objects."""

from hcp_controller.api.names import HYPERSHIFT, MARKER_SUFFIX, OURS

FINALIZER = HYPERSHIFT + "finalizer"

# On the NodePool. Stock sets the first three once a rollout has ended, and so do we.
CURRENT_HASH = HYPERSHIFT + "nodePoolCurrentConfigVersion"
CURRENT_CONFIG_HASH = HYPERSHIFT + "nodePoolCurrentConfig"
CURRENT_TEMPLATE = HYPERSHIFT + "nodePoolPlatformMachineTemplate"
CANONICAL_IMAGES = HYPERSHIFT + "canonical-data-plane-images"
HAPROXY_IMAGE = HYPERSHIFT + "haproxy-image"
STATE = OURS + "state"
ROLL_NOW = OURS + "roll-now"
ACKNOWLEDGE = OURS + "acknowledge"
NAMED_TEMPLATE = OURS + "machine-template"

# On a ConfigMap in which the node tuning operator has put a machine config for the pool.
GENERATED_CONFIG = HYPERSHIFT + "nto-generated-machine-config"
MARKER = OURS + "marker"  # a label of those that are markers of ours

TOKEN_PREFIX = "token-"  # of the name of a token Secret

# On a token Secret.
TOKEN_EXPIRY = HYPERSHIFT + "ignition-token-expiration-timestamp"
IGNITION_REACHED = HYPERSHIFT + "ignition-reached"
TOKEN_GENERATED = HYPERSHIFT + "last-token-generation-time"
MINTED = OURS + "minted"  # made by us, not adopted
RECEIPT = OURS + "receipt"

# On a workload that `manage` has rolled.
FENCE = OURS + "fence"

# On a MachineSet, for the in-place upgrader. It reports back in CURRENT_HASH.
TARGET_HASH = HYPERSHIFT + "nodePoolTargetConfigVersion"


def marker_name(pool: str) -> str:
    return pool + MARKER_SUFFIX


def token_name(pool: str, hash_: str) -> str:
    return f"{TOKEN_PREFIX}{pool}-{hash_}"


def user_data_name(pool: str, hash_: str) -> str:
    return f"user-data-{pool}-{hash_}"


MANAGED = OURS + "managed"

OUR_FINALIZER = OURS + "finalizer"
