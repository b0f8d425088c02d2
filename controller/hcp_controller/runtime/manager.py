"""The life of the process: fill the stores, lead, work, and stop in good order."""

import signal
import socket
import sys
import uuid
from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup

from hcp_controller.api.scope import Mode
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials, pod_namespace
from hcp_controller.kube.errors import Forbidden, KubeError, NotFound
from hcp_controller.kube.events import Recorder
from hcp_controller.kube.leader import Elector
from hcp_controller.kube.objects import Key, Obj
from hcp_controller.runtime.access import Access
from hcp_controller.runtime.controller import Controller
from hcp_controller.runtime.endpoints import serve
from hcp_controller.runtime.errors import CannotRun, first_error
from hcp_controller.runtime.notice import Notice, signed
from hcp_controller.runtime.options import Options
from hcp_controller.runtime.watching import Watches
from hcp_controller.runtime.wiring import Parts, sources_for
from hcp_controller.telemetry.metrics import Metrics

log = structlog.get_logger()

_DRAIN_SECONDS = 20.0  # leaves time to release the Lease within a pod's default 30 s of grace


async def run(options: Options) -> None:
    """Run until SIGTERM or SIGINT. Raises CannotRun if that is not possible."""
    try:
        await _Manager(options).run()
    except* (CannotRun, KubeError) as group:
        error = first_error(group)
        raise CannotRun(str(error)) from error


class _Manager:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._metrics = Metrics()
        namespace = options.leader_election_namespace or pod_namespace() or "default"
        self._lease = Key(namespace, options.leader_election_id)
        self._elector: Elector | None = None
        self._notice = Notice.of(options)
        self._access = Access(options)
        self._ready = False
        self._stop = anyio.Event()
        # Covers the waits that a stop may simply cut short, because no work is under way.
        self._idle = anyio.CancelScope()
        self._term = anyio.CancelScope()

    async def run(self) -> None:
        options = self._options
        credentials = await Credentials.load(options.kubeconfig, options.context, prompt=sys.stderr.isatty())
        connect = partial(Client, credentials, on_response=self._saw_response)
        async with (
            serve(options.metrics_bind_address, self._metrics, lambda: self._ready),
            connect(may_write=self._may_write) as client,
            connect() as lease_client,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(self._stop_on_signal, name="signals")
            if options.leader_elect:
                identity = f"{socket.gethostname()}_{uuid.uuid4()}"
                self._elector = Elector(lease_client, self._lease, identity, sign=self._sign)
            try:
                await self._serve(client, tasks)
            finally:
                if self._elector:
                    await self._elector.release()
            tasks.cancel_scope.cancel()
        log.info("stopped")

    def _sign(self, lease: Obj) -> Obj:
        return signed(lease, self._notice.model_copy(update={"lacks": self._access.lacks}))

    def _saw_response(self, method: str, code: str) -> None:
        self._metrics.request(method, code)
        self._access.saw_response(method, code)

    def _may_write(self) -> bool:
        return self._options.mode is not Mode.OBSERVE and (
            self._elector is None or self._elector.is_leading()
        )

    async def _stop_on_signal(self) -> None:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            async for received in signals:
                if self._stop.is_set():
                    raise CannotRun("stopped at once by a second signal")
                log.info("stopping", signal=received.name)
                self._stop.set()
                self._idle.cancel()

    async def _serve(self, client: Client, tasks: TaskGroup) -> None:
        cache = Cache(client, sources_for(self._options))
        parts = Parts(self._options, cache, tasks, client)
        watches = Watches(client, cache, self._metrics.watch_contact, self._start_over)
        leading = partial(self._metrics.leading, self._options.leader_election_id)
        leading(False)
        log.info("starting", mode=self._options.mode.value)
        with self._idle:
            if self._elector:
                await self._elector.look()
            await watches.fill()
            watches.follow(tasks)
            await watches.confirm()
            self._ready = True
            log.info("stores are filled")
        while not self._stop.is_set():
            with anyio.CancelScope() as self._idle:
                if self._elector:
                    await self._acquire(self._elector)
            if self._stop.is_set():
                return
            leading(True)
            log.info("leading")
            await self._lead(client, cache, parts, watches)
            leading(False)
            self._metrics.objects.clear()

    def _start_over(self) -> None:
        """What the reconcilers remember is of a history that the server has lost, so their term ends."""
        self._term.cancel()

    async def _acquire(self, elector: Elector) -> None:
        namespace = self._lease.namespace
        log.info("waiting for the Lease", namespace=namespace, name=self._lease.name)
        try:
            await elector.acquire()
        except Forbidden as error:
            raise CannotRun(
                "forbidden: grant this user permission to get, create and update "
                f"leases.coordination.k8s.io in namespace {namespace}"
            ) from error
        except NotFound as error:
            raise CannotRun(
                f"the Lease's namespace {namespace} does not exist: set --leader-election-namespace"
            ) from error

    async def _lead(self, client: Client, cache: Cache, parts: Parts, watches: Watches) -> None:
        async with anyio.create_task_group() as term:
            self._term = term.cancel_scope
            if self._elector:
                term.start_soon(self._hold, self._elector, term.cancel_scope, name="Lease")
                term.start_soon(self._access.run, client, name="permissions")
            with anyio.CancelScope() as self._idle:
                await watches.recover()
                # Deciding from stores that lag the last leader's writes could undo a rollout.
                async with anyio.create_task_group() as lists:
                    if self._elector and self._elector.has_predecessor:
                        lists.start_soon(watches.catch_up)
                    await _preload(cache)
            if not self._stop.is_set():
                await self._work(client, cache, parts)
            term.cancel_scope.cancel()

    @staticmethod
    async def _hold(elector: Elector, term: anyio.CancelScope) -> None:
        await elector.hold()
        log.warning("lost the Lease; writing nothing until it is won again")
        term.cancel()

    async def _work(self, client: Client, cache: Cache, parts: Parts) -> None:
        options, recorder = self._options, Recorder(client)
        record = recorder.record if options.mode is not Mode.OBSERVE else lambda event: None
        with parts.reconcilers(self._metrics) as reconcilers:
            controllers = [
                Controller(reconciler, cache, client, record, self._metrics, options.workers)
                for reconciler in reconcilers
            ]
            try:
                async with anyio.create_task_group() as work:
                    work.start_soon(recorder.run, name="Events")
                    work.start_soon(parts.tidy, client, name="leftovers")
                    async with anyio.create_task_group() as workers:
                        for controller in controllers:
                            workers.start_soon(controller.run)
                        await self._stop.wait()
                        work.cancel_scope.deadline = anyio.current_time() + _DRAIN_SECONDS
                        for controller in controllers:
                            controller.stop()
                    recorder.close()
                    work.cancel_scope.deadline = min(work.cancel_scope.deadline, anyio.current_time() + 1)
            finally:
                for controller in controllers:
                    controller.stop()


async def _preload(cache: Cache) -> None:
    try:
        await cache.preload()
    except KubeError as error:  # it only saves requests: each body is also fetched when first used
        log.warning("could not preload", error=str(error))
