"""The fields of each kind that `spec.config` and `spec.tuningConfig` can hold, with their types."""

from hcp_controller.nodepool.inputs.decoding import (
    ANYTHING,
    BOOLEAN,
    BYTES,
    INT32,
    INT64,
    QUANTITY,
    STRING,
    TIME,
    MapOf,
    Shape,
)

Fields = dict[str, Shape]


def _each(shape: Shape, names: str) -> Fields:
    return dict.fromkeys(names.split(), shape)


_STRINGS: Shape = [STRING]
_LABELS = MapOf(STRING)
_METADATA: Fields = {
    **_each(STRING, "name generateName namespace selfLink uid resourceVersion"),
    **_each(INT64, "generation deletionGracePeriodSeconds"),
    **_each(TIME, "creationTimestamp deletionTimestamp"),
    **_each(_LABELS, "labels annotations"),
    "finalizers": _STRINGS,
    "ownerReferences": [
        _each(STRING, "apiVersion kind name uid") | _each(BOOLEAN, "controller blockOwnerDeletion")
    ],
    "managedFields": [
        _each(STRING, "manager operation apiVersion fieldsType subresource")
        | {"time": TIME, "fieldsV1": ANYTHING}
    ],
}
_CONDITION: Fields = _each(STRING, "type status reason message") | {"lastTransitionTime": TIME}
_STATUS: Fields = {"observedGeneration": INT64, "conditions": [_CONDITION]}
_SELECTOR: Fields = {
    "matchLabels": _LABELS,
    "matchExpressions": [{"key": STRING, "operator": STRING, "values": _STRINGS}],
}


def _object(spec: Fields, status: Shape = ANYTHING) -> Fields:
    return {"apiVersion": STRING, "kind": STRING, "metadata": _METADATA, "spec": spec, "status": status}


# Stock passes Ignition's and the kubelet's parts on unread. These few would fail the payload's build.
_IGNITION: Fields = {
    "ignition": {"version": STRING},
    "storage": {"files": [ANYTHING]},
    "systemd": {"units": [ANYTHING]},
}
_TLS_PROFILE: Fields = {
    "type": STRING,
    **_each({}, "old intermediate modern"),
    "custom": {"ciphers": _STRINGS, "groups": _STRINGS, "minTLSVersion": STRING},
}
_RUNTIME: Fields = {
    "pidsLimit": INT64,
    **_each(STRING, "logLevel defaultRuntime"),
    **_each(QUANTITY, "logSizeMax overlaySize"),
    **_each([{"path": STRING}], "additionalLayerStores additionalImageStores additionalArtifactStores"),
}
_ROOT_OF_TRUST: Fields = {
    "policyType": STRING,
    "publicKey": _each(BYTES, "keyData rekorKeyData"),
    "fulcioCAWithRekor": _each(BYTES, "fulcioCAData rekorKeyData")
    | {"fulcioSubject": _each(STRING, "oidcIssuer signedEmail")},
    "pki": _each(BYTES, "caRootsData caIntermediatesData")
    | {"pkiCertificateSubject": _each(STRING, "email hostname")},
}
_SIGNED_IDENTITY: Fields = {
    "matchPolicy": STRING,
    "exactRepository": {"repository": STRING},
    "remapIdentity": _each(STRING, "prefix signedPrefix"),
}

CONFIGS: dict[str, Fields] = {
    "MachineConfig": _object(
        {
            **_each(STRING, "osImageURL baseOSExtensionsContainerImage kernelType"),
            **_each(_STRINGS, "kernelArguments extensions"),
            "fips": BOOLEAN,
            "config": _IGNITION,
        }
    ),
    "KubeletConfig": _object(
        {
            "autoSizingReserved": BOOLEAN,
            "logLevel": INT32,
            "machineConfigPoolSelector": _SELECTOR,
            "kubeletConfig": {},
            "tlsSecurityProfile": _TLS_PROFILE,
        },
        _STATUS,
    ),
    "ContainerRuntimeConfig": _object(
        {"machineConfigPoolSelector": _SELECTOR, "containerRuntimeConfig": _RUNTIME}, _STATUS
    ),
    "ImageContentSourcePolicy": _object(
        {"repositoryDigestMirrors": [{"source": STRING, "mirrors": _STRINGS}]}
    ),
    "ImageDigestMirrorSet": _object(
        {"imageDigestMirrors": [{"source": STRING, "mirrors": _STRINGS, "mirrorSourcePolicy": STRING}]}, {}
    ),
    "ClusterImagePolicy": _object(
        {"scopes": _STRINGS, "policy": {"rootOfTrust": _ROOT_OF_TRUST, "signedIdentity": _SIGNED_IDENTITY}},
        {"conditions": [_CONDITION | {"observedGeneration": INT64}]},
    ),
}

_MATCH: Fields = _each(STRING, "label value type")
_MATCH["match"] = [_MATCH]
_RECOMMENDATION: Fields = {
    "profile": STRING,
    "priority": INT64,
    "match": [_MATCH],
    "machineConfigLabels": _LABELS,
    "operand": {"debug": BOOLEAN, "verbosity": INT64, "tunedConfig": {"reapply_sysctl": BOOLEAN}},
}
TUNED = _object(
    {"managementState": STRING, "profile": [_each(STRING, "name data")], "recommend": [_RECOMMENDATION]},
    {"conditions": [_CONDITION]},
)
PERFORMANCE_PROFILE = _object(
    {
        "cpu": _each(STRING, "reserved isolated offlined shared") | {"balanceIsolated": BOOLEAN},
        "hardwareTuning": _each(INT64, "isolatedCpuFreq reservedCpuFreq"),
        "hugepages": {
            "defaultHugepagesSize": STRING,
            "pages": [{"size": STRING, "count": INT32, "node": INT32}],
        },
        **_each(_LABELS, "machineConfigLabel machineConfigPoolSelector nodeSelector"),
        "realTimeKernel": {"enabled": BOOLEAN},
        "kernelPageSize": STRING,
        "additionalKernelArgs": _STRINGS,
        "numa": {"topologyPolicy": STRING},
        "net": {
            "userLevelNetworking": BOOLEAN,
            "devices": [_each(STRING, "interfaceName vendorID deviceID")],
        },
        "globallyDisableIrqLoadBalancing": BOOLEAN,
        "workloadHints": _each(BOOLEAN, "highPowerConsumption realTime perPodPowerManagement mixedCpus"),
    },
    _each(STRING, "tuned runtimeClass") | {"conditions": [_CONDITION | {"lastHeartbeatTime": TIME}]},
)
