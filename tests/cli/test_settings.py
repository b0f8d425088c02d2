"""Flags and variables: which wins, and what is refused."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hcp_controller.api.scope import Mode
from hcp_controller.cli.settings import STOCK_VARIABLES, add_flags, read_options
from hcp_controller.report.errors import UsageError
from hcp_controller.runtime.options import Address, Options

ROOT = Path(__file__).parents[2]


@pytest.fixture
def read(monkeypatch):
    for variable in list(os.environ):
        if variable.startswith("HCP_") or variable in STOCK_VARIABLES.values():
            monkeypatch.delenv(variable)

    def read(*flags, **variables):
        parser = argparse.ArgumentParser()
        add_flags(parser, Options)
        with monkeypatch.context() as patch:
            for variable, value in variables.items():
                patch.setenv(variable, value)
            return read_options(Options, parser.parse_args(flags))

    return read


def test_the_defaults(read):
    options = read()
    assert (options.mode, options.leader_elect) == (Mode.MANAGE, True)
    assert (options.log_level, options.log_format) == ("info", "json")
    assert options.metrics_bind_address == Address(None, 8080)
    assert not options.cluster_selector


def test_a_flag_beats_a_variable_even_a_bad_one(read):
    variables = {"HCP_MODE": "assist", "HCP_WORKERS": "many", "HCP_LEADER_ELECT": "true"}
    options = read("--workers=3", "--no-leader-elect", **variables)
    assert (options.mode, options.workers, options.leader_elect) == (Mode.ASSIST, 3, False)


def test_variables_are_parsed_like_flags(read):
    values = {
        "cluster-selector": "shard in (a,b),!legacy",
        "registry-overrides": "a.example/x=b.example/y",
        "metrics-bind-address": "[::1]:9090",
        "log-level": "DEBUG",
    }
    from_flags = read("--no-leader-elect", *(f"--{name}={value}" for name, value in values.items()))
    variables = {"HCP_" + name.upper().replace("-", "_"): value for name, value in values.items()}
    assert dict(read(HCP_LEADER_ELECT="false", **variables)) == dict(from_flags)
    assert (from_flags.metrics_bind_address, from_flags.log_level) == (Address("::1", 9090), "debug")


def test_an_empty_value_means_the_default(read):
    options = read("--managed-service=", "--kubeconfig=", HCP_WORKERS="", HCP_MANAGED_SERVICE="ARO-HCP")
    assert dict(options) == dict(read())


def test_stocks_variables_count_where_ours_are_not_set(read):
    stock = {
        "MANAGED_SERVICE": "ARO-HCP",
        "DEFAULT_INGRESS_DOMAIN": "stock.example",
        "IMAGE_SHARED_INGRESS_HAPROXY": "stock/haproxy",
    }

    def values(options):
        return options.managed_service, options.default_ingress_domain, options.shared_ingress_image

    assert values(read(**stock)) == tuple(stock.values())
    ours = read("--shared-ingress-image=our/haproxy", HCP_DEFAULT_INGRESS_DOMAIN="our.example", **stock)
    assert values(ours) == ("ARO-HCP", "our.example", "our/haproxy")
    assert read(MANAGED_SERVICE="ROSA-HCP").managed_service is None


@pytest.mark.parametrize("service", ["HCP", "HCP_CONTROLLER", "HCP_CONTROLLER_METRICS"])
def test_the_variables_that_kubernetes_injects_are_accepted(read, service):
    injected = {
        "SERVICE_HOST": "192.0.2.1",
        "SERVICE_PORT": "8080",
        "SERVICE_PORT_HTTP_METRICS": "8080",
        "PORT": "tcp://192.0.2.1:8080",
        "PORT_8080_TCP": "tcp://192.0.2.1:8080",
        "PORT_8080_TCP_PROTO": "tcp",
        "PORT_8080_TCP_PORT": "8080",
        "PORT_8080_TCP_ADDR": "192.0.2.1",
    }
    assert dict(read(**{f"{service}_{name}": value for name, value in injected.items()})) == dict(read())


def test_a_variable_that_only_looks_injected_is_refused(read):
    with pytest.raises(UsageError, match="unknown environment variable HCP_METRICS_PORT"):
        read(HCP_METRICS_PORT="9090")


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("mode", "manager", "'manage', 'assist' or 'observe'"),
        ("workers", "0", "greater than or equal to 1"),
        ("cluster-selector", "a: b", "is not like key=value"),
        ("registry-overrides", "mirror", "source=mirror"),
        ("metrics-bind-address", "8080", "expected HOST:PORT"),
        ("metrics-bind-address", ":65536", "expected HOST:PORT"),
        ("managed-service", "aro", "'ARO-HCP'"),
        ("leader-election-id", "My_Lease", "expected a DNS name"),
        ("default-ingress-domain", "apps..example", "expected a DNS name"),
        ("kubeconfig", "absent", "no such file"),
        ("release-dir", "absent", ""),
    ],
)
def test_a_bad_value_is_named_as_it_was_given(read, name, value, hint):
    variable = "HCP_" + name.upper().replace("-", "_")
    with pytest.raises(UsageError, match=f"^bad value for --{name}: .*{hint}"):
        read(f"--{name}={value}")
    with pytest.raises(UsageError, match=f"^bad value for {variable}: .*{hint}"):
        read(**{variable: value})


def test_a_bad_value_in_stocks_variable_names_that_variable(read):
    with pytest.raises(UsageError, match="bad value for DEFAULT_INGRESS_DOMAIN"):
        read(DEFAULT_INGRESS_DOMAIN="*.apps.example")


@pytest.mark.parametrize(
    ("variable", "line"),
    [
        ("HCP_WORKER", "unknown environment variable HCP_WORKER; did you mean HCP_WORKERS?"),
        ("HCP_LOG_FORMAT", "bad value for HCP_LOG_FORMAT: Input should be 'json' or 'console'"),
    ],
)
def test_the_command_exits_2_with_one_line(tmp_path, variable, line):
    (tmp_path / "kubeconfig").touch()
    command = [sys.executable, "-m", "hcp_controller", "run", f"--kubeconfig={tmp_path / 'kubeconfig'}"]
    result = subprocess.run(command, env={variable: "4"}, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (2, f"hcp-controller: {line}\n")


def test_the_generated_reference_is_current():
    command = [sys.executable, ROOT / "scripts" / "generate_docs.py", "--check"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
