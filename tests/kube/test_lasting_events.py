from hcp_controller.kube.events import Event, LastingEvents
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key


def test_a_state_that_ends_and_returns_is_a_new_occurrence():
    lasting, recorded = LastingEvents(), []
    event = Event(CONFIG_MAP, {}, "Missing", "it is gone", occurrence="")
    for holds in (True, True, False, True, True):
        record = lasting.recorder_for(Key("a", "b"), recorded.append)
        if holds:
            record(event)
    assert [each.occurrence for each in recorded] == ["", "", None, ""]
