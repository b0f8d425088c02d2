"""Runs one target: `python -m fuzz TARGET [libFuzzer's flags]`."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["hcp_controller", "cronsim", "tarfile"]):
    from fuzz.targets import TARGETS


def main():
    name, *flags = sys.argv[1:] or [""]
    if name not in TARGETS:
        sys.exit(f"usage: python -m fuzz {{{','.join(TARGETS)}}} [-max_total_time=SECONDS | FILE]")
    corpus = Path(__file__).parent / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[name].seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    replaying = any(not flag.startswith("-") for flag in flags)
    defaults = ["-max_total_time=15", "-timeout=5", "-print_final_stats=1", f"-artifact_prefix={corpus}-"]
    atheris.Setup(
        [sys.argv[0], *defaults, *flags, *([] if replaying else [str(corpus)])], TARGETS[name].check
    )
    atheris.Fuzz()


main()
