"""Starts real controllers for a test, and tells what they asked of the API server."""

import itertools

from hcp_controller.sandbox.controller import ControllerProcess
from hcp_controller.sandbox.processes import LOOPBACK, free_port
from tests.support.audit import WRITE_VERBS, AuditReader
from tests.support.idle import until_idle
from tests.support.logcheck import log_problems

_serial = itertools.count(1)


class Controller(ControllerProcess):
    def __init__(self, cluster, api, nursery, user, kubeconfig, flags, env):
        super().__init__(cluster.workspace, kubeconfig, flags, env)
        self.user = user
        self.check_log = True
        # What `idle` is not to wait for: a resource whose watch the test holds back, or "releases".
        self.overlooked = set()
        self._api, self._nursery = api, nursery
        self._audit = AuditReader(cluster.audit_log, user)
        self._mark = 0

    def _spawn(self, arguments, env):
        return self._nursery.spawn(arguments, env, self.log_path)

    async def idle(self):
        """Wait until it has seen every write so far, and has done all that follows from them."""
        await until_idle(self._api, self, self.overlooked)

    def mark(self):
        """Make `requests` and `writes` start from here."""
        self._mark = len(self._audit.requests())

    def requests(self):
        return self._audit.requests()[self._mark :]

    def writes(self, resource=None, *, events=True):
        """Return the writes since `mark`, refused ones too. Leases count only when asked for by name."""
        writes = [request for request in self.requests() if request.verb in WRITE_VERBS]
        if resource is not None:
            return [write for write in writes if write.resource == resource]
        ignored = {"leases"} if events else {"leases", "events"}
        return [write for write in writes if write.resource not in ignored]


class Controllers:
    """What the `controller` fixture gives: await a call of it to start a controller."""

    def __init__(self, cluster, api, nursery, release_dir):
        self._cluster, self._api, self._nursery = cluster, api, nursery
        self._release_dir = release_dir
        self._closed_port = f"http://{LOOPBACK}:{free_port()}"
        self.started = []

    async def __call__(self, *flags, env=None, user=None, kubeconfig=None, wait=True, check_log=True):
        """Start one and wait until it is ready.

        A flag or variable replaces the default of the same name; `env={"HCP_RELEASE_DIR": None}` just
        drops it. With `kubeconfig`, name its `user` too, or the audit log will seem empty.
        """
        flags, env = [str(flag) for flag in flags], env or {}
        given = {flag.partition("=")[0].replace("--no-", "--") for flag in flags}
        given |= {"--" + name.removeprefix("HCP_").lower().replace("_", "-") for name in env}
        defaults = {
            "--log-level": "--log-level=debug",
            "--release-dir": f"--release-dir={self._release_dir}",
            "--leader-elect": "--no-leader-elect",
        }
        flags += [flag for name, flag in defaults.items() if name not in given]
        user = user or f"hcp-controller-{next(_serial)}"
        kubeconfig = kubeconfig or self._cluster.kubeconfig_for(user)
        # A release that the folder lacks is sought in its registry. Only loopback bypasses this dead end.
        exempt = env.get("NO_PROXY") or ""
        env = {"HTTPS_PROXY": self._closed_port, "NO_PROXY": exempt, "no_proxy": exempt} | env
        env = {name: value for name, value in env.items() if value is not None}
        controller = Controller(self._cluster, self._api, self._nursery, user, kubeconfig, flags, env)
        controller.check_log = check_log
        self.started.append(controller)
        await controller.start(wait=wait)
        return controller

    async def kill_all(self):
        for controller in self.started:
            if controller.running:
                await controller.kill()

    def log_problems(self, hosts):
        checked = [controller for controller in self.started if controller.check_log]
        return log_problems([line for c in checked for line in c.log_lines()], {LOOPBACK, *hosts})
