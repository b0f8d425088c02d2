"""Routes everything the process may say through redaction: our logs, other libraries', warnings, crashes."""

import contextlib
import logging
import sys
import threading
from types import TracebackType
from typing import Any, Literal, TextIO

import structlog
from structlog.typing import EventDict, Processor

from hcp_controller.telemetry.redaction import redact_event
from hcp_controller.telemetry.terminal import visible

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

# It logs whole response bodies, Secrets among them, and no pattern can vouch for arbitrary content.
_BODY_LOGGER = "kubernetes_asyncio.client.rest"

log = structlog.get_logger()


def configure(level: str, fmt: Literal["json", "console"], stream: TextIO | None = None) -> None:
    """Take over the process's logging, writing to `stream` or else stderr. May be called again."""
    if level.lower() not in LEVELS:
        raise ValueError(f"unknown log level {level!r}: choose from {', '.join(LEVELS)}")
    threshold = LEVELS[level.lower()]
    stream = sys.stderr if stream is None else stream
    sink = _Sink(stream)
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            redact_event,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            _renderer(fmt, stream),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=lambda *_: sink,
        cache_logger_on_first_use=False,  # a cached logger would ignore a later configure()
    )
    _capture_stdlib(threshold)
    sys.excepthook = _log_uncaught
    sys.unraisablehook = _log_unraisable
    threading.excepthook = _log_thread_failure


def _renderer(fmt: str, stream: TextIO) -> Processor:
    if fmt == "json":
        return structlog.processors.JSONRenderer()
    if fmt == "console":
        render = structlog.dev.ConsoleRenderer(
            colors=stream.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
        return lambda logger, method, event: render(logger, method, _for_a_terminal(event))
    raise ValueError(f"unknown log format {fmt!r}: choose from json, console")


def _for_a_terminal(event: EventDict) -> EventDict:
    """What is not a string is shown by `repr`, which escapes as well."""
    return {key: visible(value) if isinstance(value, str) else value for key, value in event.items()}


class _Sink:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lock = threading.RLock()  # a finalizer may log in the middle of a write

    def msg(self, line: str) -> None:
        # A closed pipe must not fail the reconcile that happened to log.
        with self._lock, contextlib.suppress(OSError, ValueError):
            self._stream.write(line + "\n")
            self._stream.flush()

    debug = info = warning = error = critical = msg


class _RedactedRecord(logging.LogRecord):
    """Redacted from birth, so that a handler which some library adds later has nothing to leak."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        event = {"event": self._text(), "exc_info": self.exc_info, "stack": self.stack_info}
        clean = redact_event(None, "", event)
        self.msg, self.args = clean["event"], ()
        self.exc_info, self.exc_text, self.stack_info = None, clean.get("exception"), clean["stack"]

    def _text(self) -> str:
        if self.name == _BODY_LOGGER:
            return "response body withheld"
        try:
            return self.getMessage()
        except Exception:
            return "log call with unusable arguments"


class _ToStructlog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        known = (*LEVELS.values(), logging.CRITICAL)  # structlog refuses custom levels
        level = max((number for number in known if number <= record.levelno), default=logging.DEBUG)
        extras = {"exception": record.exc_text, "stack": record.stack_info}
        log.log(level, record.getMessage(), logger=record.name, **{k: v for k, v in extras.items() if v})


def _capture_stdlib(threshold: int) -> None:
    logging.setLogRecordFactory(_RedactedRecord)
    for logger in logging.root.manager.loggerDict.values():
        if isinstance(logger, logging.Logger):
            logger.handlers.clear()
            logger.propagate = True
    logging.root.handlers[:] = [_ToStructlog()]
    logging.root.setLevel(threshold)
    # Off first: capturing is a no-op if it was ever on, even when something has undone it since.
    logging.captureWarnings(False)
    logging.captureWarnings(True)


def _log_uncaught(_kind: type[BaseException], error: BaseException, _frames: TracebackType | None) -> None:
    log.critical("uncaught exception", exc_info=error)


def _log_unraisable(failure: "sys.UnraisableHookArgs") -> None:
    log.error("exception ignored", detail=failure.err_msg, exc_info=failure.exc_value)


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        log.error("uncaught exception in a thread", exc_info=failure.exc_value)
