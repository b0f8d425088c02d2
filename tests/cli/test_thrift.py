import subprocess
import sys

_PROBE = """
import contextlib, io, sys
from hcp_controller.cli.main import main
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
    main(["run", "--help"])
import hcp_controller.runtime.manager
print([name in sys.modules for name in ("structlog", "rich", "pygments")])
import rich.console
"""


def test_the_controller_loads_no_rich_and_leaves_it_importable():
    probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
    assert (probe.returncode, probe.stdout) == (0, "[True, False, False]\n"), probe.stderr
