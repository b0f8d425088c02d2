"""What `assist` leaves in a cluster, spelled out. A later release has to agree with every byte."""

from datetime import UTC, datetime

from hcp_controller.nodepool.assist.marker import marker_config, new_mark
from hcp_controller.nodepool.stored.state import Assist, read_state

MARK = "additionalTrustBundle=aa;proxyTrustedCA=bb;at=2026-01-02T03:04:05Z"
MARKER = f"""\
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  labels:
    machineconfiguration.openshift.io/role: worker
  name: "99-trust-marker"
spec:
  config:
    ignition:
      version: "3.2.0"
    storage:
      files:
      - contents:
          source: data:,{MARK}
        mode: 420
        overwrite: true
        path: /etc/hcp-controller/trust-marker
"""
STATE = (
    '{"version":1,"target":{"hash":"22222222","configHash":"","releaseVersion":"",'
    '"inputs":{"additionalTrustBundle":"aa","proxyTrustedCA":"bb"}},'
    '"rollout":{"since":"2026-01-02T03:04:05Z","reasons":["proxyTrustedCA"],"shared":true},'
    '"selections":{"additionalTrustBundle":"ca","proxyTrustedCA":"proxy-ca"},'
    '"pending":{"digest":"0badc0de","since":"2026-01-02T04:00:00Z","copied":true},'
    f'"assist":{{"mark":"{MARK}","wasListed":true,"removed":true,"leaving":"11111111","awaited":true}}}}'
)


def test_the_markers_text_never_changes_because_stock_would_roll_for_it():
    now = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert (
        marker_config(new_mark({"proxyTrustedCA": "bb", "additionalTrustBundle": "aa"}, now)).text == MARKER
    )


def test_an_assist_state_is_understood_and_written_back_as_it_was():
    state = read_state({"metadata": {"annotations": {"hcp-controller/state": STATE}}})
    assert state.assist == Assist(
        mark=MARK, was_listed=True, removed=True, replacing="11111111", awaited=True
    )
    assert (state.target.hash, state.rollout.shared, state.pending.copied) == ("22222222", True, True)
    assert state.dump() == STATE
