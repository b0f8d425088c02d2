"""A script that cleans up after a parent that had no chance to, as after SIGKILL.

It makes a scratch folder and leads the process group that the parent's children join. Its standard
input ends when the parent does, however that happens. It imports only the standard library.
"""

import contextlib
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path


def main() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    folder = tempfile.mkdtemp(prefix="hcp-sandbox-")
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), os.fsencode(folder) + b"\n")
    sys.stdin.buffer.read()

    # A leader cannot leave its group, so a fork does the killing from outside.
    group = os.getpid()
    if os.fork():
        os.wait()
        return
    os.setsid()
    os.killpg(group, signal.SIGKILL)
    for _ in range(20):  # a dying process may still finish a write
        time.sleep(0.05)
        shutil.rmtree(folder, ignore_errors=True)
        if not Path(folder).exists():
            return


if __name__ == "__main__":
    main()
