import argparse
import logging
import sys
from pathlib import Path

import anyio
import structlog

from hcp_controller.sandbox.binaries import find_binaries
from hcp_controller.sandbox.cluster import embedded_cluster
from hcp_controller.sandbox.errors import SandboxError
from soak.journal import Journal
from soak.run import soak

_INTERRUPTED = 130


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m soak", description="Soak the controller.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=_positive, default=30, help="The last rest comes on top.")
    parser.add_argument("--pause", type=_positive, default=5, help="Seconds between two steps, on average.")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "runs", help="For the evidence.")
    args = parser.parse_args()
    # The faults trouble the soak's own watches too, which is no news.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))

    journal = Journal(args.out, args.seed)
    print(f"Soaking for {args.minutes:g} minutes. The steps go to {journal.steps}", flush=True)
    try:
        with embedded_cluster(find_binaries(), workloads=False) as cluster:
            anyio.run(soak, cluster, journal, args.minutes * 60, args.pause)
    except SandboxError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"Interrupted, so there is no verdict. See {journal.steps}", file=sys.stderr)
        return _INTERRUPTED
    print(journal.verdict())
    return 1 if journal.findings else 0


if __name__ == "__main__":
    sys.exit(main())
