"""Runs one target: `python -m fuzz TARGET [libFuzzer's flags]`."""

import sys
from pathlib import Path

import atheris

from fuzz.mutation import mutate_json
from fuzz.targets import all_targets, find_target


def _mutate(data, longest, seed):
    return mutate_json(atheris.Mutate, data, longest, seed)  # atheris sets Mutate only once it runs


def main():
    name, *flags = sys.argv[1:] or [""]
    with atheris.instrument_imports(include=["hcp_controller", "cronsim", "tarfile"]):
        target = find_target(name)
    if target is None:
        names = " ".join(all_targets())
        sys.exit(f"usage: python -m fuzz TARGET [-max_total_time=SECONDS | FILE]\ntargets: {names}")
    corpus = Path(__file__).parent / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    replaying = any(not flag.startswith("-") for flag in flags)
    defaults = ["-max_total_time=15", "-timeout=5", "-print_final_stats=1", f"-artifact_prefix={corpus}-"]
    arguments = [sys.argv[0], *defaults, *flags, *([] if replaying else [str(corpus)])]
    options = {"custom_mutator": _mutate} if target.takes_json else {}
    atheris.Setup(arguments, target.check, **options)
    atheris.Fuzz()


main()
