"""Coverage-guided fuzzing of our own parsers. CI runs only the targets' seeds. From the root of a checkout:

    pip install atheris
    python -m fuzz trust.bundle                           # 15 seconds; without a target, it lists them
    python -m fuzz releases.layer -max_total_time=3600    # any flag of libFuzzer

A failing input is saved as `fuzz/corpus/TARGET-crash-HASH`, and `python -m fuzz TARGET FILE` replays it.
Keep each finding as a test in `tests/faults/test_fuzz_findings.py`.
"""
