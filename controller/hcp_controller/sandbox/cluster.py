"""The embedded cluster: a real etcd, kube-apiserver and kube-controller-manager on loopback.

Its methods block. From a coroutine, call the slow ones through `anyio.to_thread.run_sync`.
"""

import contextlib
import http.client
import itertools
import json
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.processes import LOOPBACK, Workspace, free_port

SERVICE_CIDR = "10.96.0.0/14"
_CONTROLLERS = "garbagecollector,namespace,serviceaccount"
_WORKLOAD_CONTROLLERS = "deployment,replicaset,statefulset"
_CONTROLLER_MANAGER = "system:kube-controller-manager"
# HyperShift's installer makes these. Without them, admission refuses control-plane Pods.
_PRIORITY_CLASSES = ("hypershift-api-critical", "hypershift-control-plane", "hypershift-etcd")
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver", _CONTROLLER_MANAGER]}, {"level": "Metadata"}],
}
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_START_SECONDS = 180  # seven are usual; the rest is for a starved CI machine


def bundled_crds(capi: str = "v1beta1") -> list[Path]:
    """Return our own small CRDs: from beside this module in a wheel, else from the checkout.

    Cluster API's serve the version `capi` alone.
    """
    here = Path(__file__).resolve().parent
    folder = here / "crds" if (here / "crds").is_dir() else here.parents[2] / "manifests" / "crds"
    by_name = {path.name: path for path in (*folder.glob("*.yaml"), *folder.glob(f"{capi}/*.yaml"))}
    return [by_name[name] for name in sorted(by_name)]


@contextlib.contextmanager
def embedded_cluster(
    binaries: Path, *, crds: Sequence[Path] | None = None, audit: bool = False, workloads: bool = True
) -> Iterator["Cluster"]:
    """Run a cluster for the length of the block. `crds` holds one CRD a file, and defaults to our own.

    Without `workloads`, nobody acts on a Deployment or StatefulSet, so its status is the caller's to write.
    """
    with Workspace() as workspace:
        cluster = Cluster(workspace, binaries, audit=audit)
        cluster.start(bundled_crds() if crds is None else crds, workloads=workloads)
        yield cluster


class Cluster:
    def __init__(self, workspace: Workspace, binaries: Path, *, audit: bool = False) -> None:
        self.workspace = workspace
        self.binaries = binaries
        self.folder = workspace.folder
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.audit_log = self.folder / "audit.jsonl" if audit else None
        self.ca = new_ca("sandbox")
        self.ca_file, _ = self.ca.write(self.folder, "ca")
        self.serving_cert, self.serving_key = self.ca.issue("apiserver", hosts=[LOOPBACK]).write(
            self.folder, "apiserver"
        )
        self._signing_cert, self._signing_key = new_ca("tokens").write(self.folder, "tokens")
        self.etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._serial = itertools.count(1)
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        self._tls.load_cert_chain(
            *self.ca.issue("sandbox", groups=["system:masters"]).write(self.folder, "sandbox")
        )
        self.kubeconfig = self.kubeconfig_for("admin").rename(self.folder / "kubeconfig")

    def start(self, crds: Sequence[Path], *, workloads: bool = True) -> None:
        self._start_etcd()
        self.start_api_server()
        self._install(crds)
        # Last, because the garbage collector looks for new kinds only every 30 seconds.
        self._start_controller_manager(
            f"{_WORKLOAD_CONTROLLERS},{_CONTROLLERS}" if workloads else _CONTROLLERS
        )

    def pid_of(self, program: str) -> int:
        """Of `etcd`, `kube-apiserver` or `kube-controller-manager`."""
        return self._processes[program].pid

    def kubeconfig_for(
        self,
        user: str,
        *,
        groups: Sequence[str] = ("system:masters",),
        token: str | None = None,
        server: str | None = None,
    ) -> Path:
        """Write a kubeconfig for `user`. With `groups=()` it may do only what RBAC grants it.

        A `token` replaces the client certificate, and `server` the address, as for a proxy.
        """
        name = f"user-{next(self._serial)}"
        if token is None:
            certificate, key = self.ca.issue(user, groups=groups).write(self.folder, name)
            credentials = {"client-certificate": str(certificate), "client-key": str(key)}
        else:
            credentials = {"token": token}
        endpoint = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
            "clusters": [{"name": "sandbox", "cluster": endpoint}],
            "users": [{"name": user, "user": credentials}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def service_account_token(self, namespace: str, name: str) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return str(self._create(path, b'{"spec": {}}')["status"]["token"])

    def start_api_server(self) -> None:
        """Start it, on the same port and data as before, unless it is running."""
        if "kube-apiserver" in self._processes:
            return
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",  # it would refuse a loopback address
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.serving_cert}",
            f"--tls-private-key-file={self.serving_key}",
            f"--client-ca-file={self.ca_file}",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",  # as on OpenShift
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._signing_cert}",
            f"--service-account-signing-key-file={self._signing_key}",
            f"--service-cluster-ip-range={SERVICE_CIDR}",
            *self._audit_flags(),
        )
        self._wait_for("the API server", lambda: self._request("GET", "/readyz")[0] == 200)

    def stop_api_server(self) -> None:
        """Kill it, as a crash would: a graceful stop waits a minute for open watches."""
        if process := self._processes.pop("kube-apiserver", None):
            process.kill()
            process.wait()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def _audit_flags(self) -> list[str]:
        if self.audit_log is None:
            return []
        policy = self.folder / "audit-policy.json"
        policy.write_text(json.dumps(_AUDIT_POLICY))
        # Readers follow one file, so the size in MiB is set out of reach of rotation.
        return [
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self.audit_log}",
            "--audit-log-maxsize=100000",
        ]

    def _start_etcd(self) -> None:
        peer = f"http://{LOOPBACK}:{free_port()}"
        self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )

    def _start_controller_manager(self, controllers: str) -> None:
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig_for(_CONTROLLER_MANAGER)}",
            f"--controllers={controllers}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self._wait_for("the controller manager", lambda: self._request("GET", account)[0] == 200)

    def _install(self, crds: Sequence[Path]) -> None:
        for crd in crds:
            self._create(_CRDS, crd.read_bytes())
        for name in _PRIORITY_CLASSES:
            body = json.dumps({"metadata": {"name": name}, "value": 1000}).encode()
            self._create("/apis/scheduling.k8s.io/v1/priorityclasses", body)
        self._wait_for("the CRDs", self._crds_established)

    def _crds_established(self) -> bool:
        return all(
            any(
                (condition["type"], condition["status"]) == ("Established", "True")
                for condition in crd["status"].get("conditions") or ()
            )
            for crd in json.loads(self._request("GET", _CRDS)[1])["items"]
        )

    def _spawn(self, program: str, *flags: str) -> None:
        # No inherited environment: etcd takes settings from it, and the others a proxy.
        # Without this setting, a watch on a quiet kind never gets a bookmark from etcd 3.4.
        env = {"ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL": "5s"}
        env |= {"GOGC": "400", "GOMEMLIMIT": "1GiB"}  # collecting garbage less often saves much of their CPU
        self._processes[program] = self.workspace.spawn(program, [self.binaries / program, *flags], env)

    def _wait_for(self, what: str, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            for name, process in self._processes.items():
                if process.poll() is not None:
                    tail = self.workspace.log_tail(name)
                    raise SandboxError(f"{name} exited with status {process.returncode}:\n{tail}")
            with contextlib.suppress(OSError, http.client.HTTPException):
                if ready():
                    return
            time.sleep(0.1)
        tail = self.workspace.log_tail("kube-apiserver")
        raise SandboxError(f"gave up waiting for {what} after {_START_SECONDS} seconds:\n{tail}")

    def _create(self, path: str, manifest: bytes) -> Any:
        status, body = self._request("POST", path, manifest)
        if status != http.HTTPStatus.CREATED:
            raise SandboxError(f"POST {path} answered {status}: {body[:500].decode(errors='replace')}")
        return json.loads(body)

    def _request(self, verb: str, path: str, manifest: bytes | None = None) -> tuple[int, bytes]:
        # Not the controller's client: start-up runs outside any event loop, and posts YAML unparsed.
        connection = http.client.HTTPSConnection(LOOPBACK, self.port, context=self._tls, timeout=60)
        with contextlib.closing(connection):
            connection.request(verb, path, manifest, {"Content-Type": "application/yaml"})
            response = connection.getresponse()
            return response.status, response.read()
