"""Each case has a process of its own, because configure() takes over process-wide hooks."""

import json
import subprocess
import sys
import textwrap

import pytest

from hcp_controller.telemetry.logs import configure

PRELUDE = """
import asyncio, logging, sys, threading, warnings, structlog
from hcp_controller.telemetry.logs import configure
log = structlog.get_logger()
HOST = "api.zq7.test"
def fail(*_): raise OSError(HOST)
"""


def run(code, level="debug", fmt="json"):
    script = f"{PRELUDE}configure({level!r}, {fmt!r})\n{textwrap.dedent(code)}"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "zq7" not in result.stdout + result.stderr
    return result


def events(result):
    return [json.loads(line) for line in result.stderr.splitlines()]


def test_a_line_is_one_json_object_and_disabled_levels_touch_nothing():
    code = """
        class Loud:
            def __repr__(self): print("touched")
        log.debug("hidden", value=Loud())
        logging.getLogger("x").debug("%r", Loud())
        log.info("two\\nlines", pool="a.b", nodes=3)
    """
    result = run(code, level="info")
    [event] = events(result)
    assert event.pop("timestamp").endswith("Z")
    assert event == {"level": "info", "event": "two\nlines", "pool": "a.b", "nodes": 3}
    assert result.stdout == ""


EVERY_WAY_OUT = """
    log.info("ours", peer=HOST)
    logging.getLogger("aiohttp.client").log(25, "100%% of %s", HOST)
    warnings.warn(HOST)
    thread = threading.Thread(target=fail); thread.start(); thread.join()
    type("Doomed", (), {"__del__": fail})()
    loop = asyncio.new_event_loop(); loop.call_soon(fail); loop.call_soon(loop.stop); loop.run_forever()
    loop.close()
    try:
        fail()
    except OSError as error:
        error.add_note(HOST)
        raise ExceptionGroup(HOST, [ValueError(HOST)]) from error
"""


def test_every_way_out_is_logged_and_redacted():
    result = run(EVERY_WAY_OUT, level="info")
    lines = events(result)
    token = lines[0]["peer"]
    assert [line["level"] for line in lines] == ["info", "info", "warning", *["error"] * 3, "critical"]
    assert all(token in json.dumps(line) for line in lines)
    assert f"in fail\nOSError: {token}" in lines[-1]["exception"]
    assert f"  | ValueError: {token}" in lines[-1]["exception"]
    assert result.returncode == 1


def test_the_console_format_is_redacted_too():
    assert "OSError: <host-" in run(EVERY_WAY_OUT, fmt="console").stderr


def test_a_handler_added_later_sees_only_redacted_records():
    code = """
        theirs = logging.getLogger("theirs"); theirs.propagate = False
        theirs.addHandler(logging.StreamHandler(sys.stdout))
        theirs.error("at %s", HOST, exc_info=OSError(HOST))
    """
    assert run(code).stdout.count("<host-") == 2


def test_response_bodies_and_malformed_calls_are_withheld():
    code = """
        logging.getLogger("kubernetes_asyncio.client.rest").debug("response body: %s", "zq7")
        logging.getLogger("x").error("%d", "zq7")
    """
    messages = [line["event"] for line in events(run(code))]
    assert messages == ["response body withheld", "log call with unusable arguments"]


@pytest.mark.parametrize(("level", "fmt"), [("loud", "json"), ("info", "loud")])
def test_a_bad_setting_is_named(level, fmt):
    with pytest.raises(ValueError, match="'loud'"):
        configure(level, fmt)


def test_the_console_format_spells_out_control_characters():
    code = r'log.error("a\x1b[2J", text="\u202e", items=["\x9b"], exc_info=ValueError("\x1b[H"))'
    shown = run(code, fmt="console").stderr
    assert shown.replace("\n", "").isprintable()
    assert all(each in shown for each in (r"a\x1b[2J", r"\u202e", r"\x9b", r"\x1b[H"))
