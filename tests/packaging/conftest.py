import json
import os
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from tests.support.paths import ROOT

CHART = ROOT / "chart"
NAME = "hcp-controller"


class Tools:
    """helm and kubectl, cut off from the user's own settings and clusters."""

    def __init__(self, binaries, home):
        self._binaries, self._home = binaries, home

    def run(self, program, *arguments, kubeconfig=os.devnull):
        command = [self._binaries / program, f"--kubeconfig={kubeconfig}", *arguments]
        return subprocess.run(command, env={"HOME": str(self._home)}, capture_output=True, text=True)

    def output(self, *command, **options):
        result = self.run(*command, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def template(self, *flags, **values):
        text = self.output("helm", "template", NAME, CHART, f"--namespace={NAME}", *flags, *as_flags(values))
        return by_identity(text)


def as_flags(values):
    return [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]


def by_identity(text):
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.safe_load_all(text) if obj}


def container_of(deployment):
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    return container


@contextmanager
def fleet_crds_as_found(tools, cluster):
    """Removes them afterwards unless they were there: the cluster is shared, and Helm leaves them behind."""
    arguments = f"--filename={CHART / 'crds'}", "--ignore-not-found", "--output=name"
    were_there = tools.output("kubectl", "get", *arguments, kubeconfig=cluster.kubeconfig)
    try:
        yield
    finally:
        if not were_there:
            tools.output("kubectl", "delete", *arguments, kubeconfig=cluster.kubeconfig)


@pytest.fixture(scope="session")
def tools(binaries, tmp_path_factory):
    return Tools(binaries, tmp_path_factory.mktemp("home"))
