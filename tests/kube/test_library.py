import subprocess
import sys

_PROBE = """
import sys
import hcp_controller.cli.run
print(sum(name.startswith("kubernetes_asyncio.client.") for name in sys.modules) < 20)
from kubernetes_asyncio import client, watch
print(client.CoreV1Api.__name__, client.models.V1Pod.__name__, watch.Watch.__name__)
"""


def test_the_generated_modules_load_only_for_those_who_ask():
    probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
    assert probe.stdout.split() == ["True", "CoreV1Api", "V1Pod", "Watch"], probe.stderr
