"""How much a registry may ask of us. The sizes are guesses, meant to be far above any real release."""

from dataclasses import dataclass

MIB = 1 << 20


@dataclass(frozen=True, slots=True)
class Limits:
    document: int = 4 * MIB  # a manifest or a token; the distribution spec's advice for manifests
    layers: int = 128  # about what overlayfs can mount
    layer: int = 1024 * MIB  # as downloaded
    unpacked_layer: int = 4096 * MIB
    file: int = 8 * MIB
    tar_header: int = 1 * MIB  # one entry's long names and PAX records
    zstd_window: int = 64 * MIB
    connect_seconds: float = 10
    silence_seconds: float = 30
    total_seconds: float = 600


def in_mib(size: int) -> str:
    return f"{size / MIB:g} MiB"
