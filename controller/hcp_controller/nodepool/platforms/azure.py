"""AzureMachineTemplate."""

import base64

from hcp_controller.kube.objects import Obj, dig
from hcp_controller.nodepool.platforms.boot_images import WAITING_FOR_RELEASE, from_stream
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import Unusable, without_empties
from hcp_controller.release.model import Release

# Azure insists on a key, though the nodes take theirs from Ignition. Its private half was never kept.
_PLACEHOLDER_KEY = (
    b"ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQDaciI5blG2BF7X4V5l9m5BKMrCpSLsekZ+zj/IX6fcpMb0LZavbzXgR1Jq"
    b"VZeGe9LUuk/JxRRAtybKfx9uUdQKgRid3MLHYkUU4K5WJnTrKHGY35HgXgra3l3NVUUpuvk5zN4aHZSC+5zCvAvUiBD/IsuR"
    b"pXeJXFTxt9DE1IzRkApb29EMANAEeVHU6E5MyBK58lBD0oFdWVTO5W8G8UwsI+xyLGxK4m3ad+w/QdMF2Jwoh/4o/norRLXj"
    b"xVhFKggQZ94V3Ru+5+AmgWcnpgqh0A5L/Po+zApn/AadAzduDeMBgWJwjbjQs82sRl0FfXJjTt9s19sLm05Y+UsmnvSn"
)
_MARKETPLACE = ("publisher", "offer", "sku", "version")


def build(snapshot: Snapshot, release: Release | None) -> Obj | Unusable:
    azure = snapshot.pool.spec.platform.azure
    image = _image(snapshot, release)
    if isinstance(image, Unusable):
        return image
    disk = dig(azure, "osDisk", default={})
    ephemeral = disk.get("persistence") == "Ephemeral"
    spec: Obj = without_empties(
        {
            "vmSize": azure.get("vmSize"),
            "image": image,
            "failureDomain": azure.get("availabilityZone"),
            "networkInterfaces": [{"subnetName": azure.get("subnetID", "").rstrip("/").rpartition("/")[2]}],
            "osDisk": {
                "diskSizeGB": disk.get("sizeGiB") or None,
                "managedDisk": {
                    "storageAccountType": disk.get("diskStorageAccountType"),
                    "diskEncryptionSet": {"id": disk.get("encryptionSetID")},
                },
                # Azure allows an ephemeral disk no other kind of caching.
                "cachingType": "ReadOnly" if ephemeral else "None",
                "diffDiskSettings": {"option": "Local"} if ephemeral else None,
            },
            "securityProfile": {
                "encryptionAtHost": azure.get("encryptionAtHost", "Enabled") == "Enabled" or None
            },
            "diagnostics": {"boot": azure.get("diagnostics")},
            "sshPublicKey": base64.b64encode(_PLACEHOLDER_KEY).decode(),
        }
    )
    spec["osDisk"]["osType"] = ""  # as stock leaves it, for Azure to take from the image
    return spec


def meaning(spec: Obj) -> Obj:
    disk = dig(spec, "osDisk", default={})
    result: Obj = without_empties(
        {
            "size": spec.get("vmSize"),
            "image": [
                dig(spec, "image", "id"),
                *(dig(spec, "image", "marketplace", field) for field in _MARKETPLACE),
            ],
            "zone": spec.get("failureDomain"),
            "subnets": [interface.get("subnetName") for interface in spec.get("networkInterfaces", ())],
            "disk": {
                field: disk.get(field) or None for field in ("diskSizeGB", "managedDisk", "diffDiskSettings")
            },
            "encrypted": bool(dig(spec, "securityProfile", "encryptionAtHost")),
            "diagnostics": spec.get("diagnostics"),
        }
    )
    return result


def _image(snapshot: Snapshot, release: Release | None) -> Obj | Unusable:
    """Stock writes the release's image into the pool's spec. We leave the spec to its owner."""
    pool = snapshot.pool
    image = dig(pool.spec.platform.azure, "image", default={})
    if image.get("imageID"):
        return {"id": image["imageID"]}
    listing = dig(image, "azureMarketplace", default={})
    if not any(listing.get(field) for field in _MARKETPLACE):
        if release is None:
            return WAITING_FOR_RELEASE
        generation = "hyperV" + listing.get("imageGeneration", "Gen2")
        path = ("rhel-coreos-extensions", "marketplace", "azure", "no-purchase-plan", generation)
        listing = from_stream(release, pool, *path) or {}
    if not all(listing.get(field) for field in _MARKETPLACE):
        return Unusable("neither the pool nor its release names a whole image; set spec.platform.azure.image")
    return {"marketplace": {field: listing[field] for field in _MARKETPLACE}}
