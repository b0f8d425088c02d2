"""What stands between other people's text and a log, a status or a terminal."""

import json
import unicodedata

from fuzz.targets import of_text
from hcp_controller.fleet.logins import without_logins
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.telemetry.redaction import redact
from hcp_controller.telemetry.terminal import visible, visible_json, visible_line


@of_text("GET https://u:p@a.example.com:443/x?y failed: [2001:db8::1]:80 Bearer abc.def", new_ca().pem)
def redaction(text):
    """No text, however odd, shields a host or an address that follows it."""
    redacted = redact(f"{text} api.canary.example.com 203.0.113.77")
    assert "api.canary.example.com" not in redacted
    assert "203.0.113.77" not in redacted


@of_text(
    'admission webhook "HOST" denied the request: configmaps "a.b" is forbidden|',
    'failed calling webhook "HOST": Post "|": EOF',
    "ValidatingAdmissionPolicy 'a.b' with binding 'HOST' denied request|: exceeded quota: HOST",
)
def admission(text):
    """A name stays readable only where it is not also a host, such as that of the URL put at the `|`."""
    host = "hook.canary.example.com"
    before, _, after = text.replace(host, "").replace("HOST", host).partition("|")
    for use in (f"https://{host}/validate", f"dial tcp {host}:443"):
        redacted = redact(f"{before} {use} {after}")
        assert f"//{host}/" not in redacted
        assert f" {host}:443" not in redacted
        assert f'"{host}"' not in redacted


@of_text("refused |a b'c|: invalid", 'Invalid value: "|p@ss/w:rd|"', "x@sha256:1 |\\\n\u00e9<|")
def logins(text):
    """No password shows, whatever it holds, whatever is around it, and however its URL is quoted."""
    before, password, after = [*text.replace("canary", "").split("|"), "", ""][:3]
    url = f"http://me:canary{password}canary@proxy.example.com"
    patch = {"configuration": {"proxy": {"httpProxy": url}}}
    for quoted in (url, json.dumps(url, ensure_ascii=False), json.dumps(url), repr(url)):
        assert "canary" not in without_logins(f"{before}{quoted}{after}", patch)
    if "\n" not in password and len(password) < 280:  # as far as the pattern alone reaches
        assert "canary" not in without_logins(f"refused {url} {after}")
    token = "canary" * (1 + len(password))
    assert "canary" not in without_logins(f"{before} http://me:{token}@proxy.example.com {after}")


@of_text("plain\ttext\n", "\x1b]0;title\x07\x9b2J\r\u202e\u2028\U000e0041 \u00e9\\x1b")
def terminal(text):
    """Nothing is left that acts on a terminal, and JSON keeps its meaning."""
    document = visible_json(json.dumps({text: text}, ensure_ascii=False))
    assert json.loads(document) == {text: text}
    assert visible(visible(text)) == visible(text)
    assert not text.isprintable() or visible_line(text) == text
    for shown in (document, visible_line(text), visible(text).replace("\n", "").replace("\t", "")):
        assert len(shown.splitlines()) <= 1
        assert {unicodedata.category(each) for each in shown}.isdisjoint(("Cc", "Cf", "Cs"))
