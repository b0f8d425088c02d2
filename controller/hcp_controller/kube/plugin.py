"""Runs a kubeconfig's exec plugin, which may have to ask its user to log in."""

import base64
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from subprocess import DEVNULL, PIPE
from typing import Any

import anyio

from hcp_controller.kube.objects import Obj, dig, parse_time

# Credentials are looked at once a minute, so these must last until the look after this one.
_MARGIN = timedelta(seconds=90)
_FIELDS = ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")


class Plugin:
    """Keeps the answer until it expires or is refused, so that nobody is asked twice."""

    def __init__(self, *, prompt: bool) -> None:
        self._prompt = prompt
        self._asked: Obj | None = None
        self._status: Obj = {}

    def forget(self) -> None:
        self._asked = None

    async def login(self, spec: Obj) -> Obj:
        """The fields that take the place of `exec` in the kubeconfig's user. Raises ValueError."""
        expiry = parse_time(self._status.get("expirationTimestamp"))
        if spec != self._asked or (expiry and expiry < datetime.now(UTC) + _MARGIN):
            self._status = _status_in(await self._run(spec), spec)
            self._asked = spec
        status = self._status
        fields = {"token": status["token"]} if status.get("token") else {}
        if status.get("clientCertificateData"):
            fields["client-certificate-data"] = _encoded(status["clientCertificateData"])
            fields["client-key-data"] = _encoded(status["clientKeyData"])
        return fields

    async def _run(self, spec: Obj) -> bytes:
        if not spec.get("command") or not spec.get("apiVersion"):
            raise ValueError("its exec plugin needs a command and an apiVersion")
        may_read = self._prompt and spec.get("interactiveMode") != "Never"
        interactive = may_read and sys.stdin is not None and sys.stdin.isatty()
        if spec.get("interactiveMode") == "Always" and not interactive:
            raise ValueError("its exec plugin needs a terminal")
        request = {
            "apiVersion": spec["apiVersion"],
            "kind": "ExecCredential",
            "spec": {"interactive": interactive},
        }
        variables = {item["name"]: str(item["value"]) for item in spec.get("env") or ()}
        async with await anyio.open_process(
            [str(word) for word in (spec["command"], *(spec.get("args") or ()))],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if may_read else DEVNULL,
            stdout=PIPE,
            stderr=None if self._prompt else DEVNULL,  # it could put a token into the log
        ) as process:
            output = b"".join([chunk async for chunk in process.stdout]) if process.stdout else b""
            if status := await process.wait():
                advice = "" if self._prompt else "; run `hcp-controller status` to see what it says"
                raise ValueError(f"its exec plugin exited with status {status}{advice}")
        return output


def _status_in(output: bytes, spec: Obj) -> Obj:
    """No complaint quotes the output."""
    try:
        answer: Any = json.loads(output)
    except (ValueError, RecursionError):
        raise ValueError("its exec plugin did not print JSON") from None
    if dig(answer, "apiVersion") != spec["apiVersion"]:
        raise ValueError("its exec plugin answered with another apiVersion")
    status: Obj = dig(answer, "status", default={})
    for field in _FIELDS:
        if not isinstance(dig(status, field, default=""), str):
            raise ValueError(f"its exec plugin gave no string for status.{field}")
    has_pair = dig(status, "clientCertificateData") and dig(status, "clientKeyData")
    if not has_pair and (dig(status, "clientCertificateData") or not dig(status, "token")):
        raise ValueError("its exec plugin gave neither a token nor a certificate with its key")
    return status


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
