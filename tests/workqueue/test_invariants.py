"""The queue against a naive model, under any order of operations and a virtual clock."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from hcp_queue import BACKLOG
from hcp_queue._observer import Unobserved
from hcp_queue._state import QueueState

KEYS = "abcd"


class Depths(Unobserved):
    def __init__(self):
        self.priorities = []

    def added(self, priority):
        self.priorities.append(priority)

    def reprioritized(self, old, new):
        self.priorities.remove(old)
        self.priorities.append(new)

    def started(self, key, priority, waited):
        assert waited >= 0
        self.priorities.remove(priority)


class QueueMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.depths = Depths()
        self.state = QueueState(self.depths)
        self.now = 0
        self.closed = False
        self.owed = {}  # key -> (due, priority), in the order in which keys took their place
        self.in_work = set()

    def waiting(self):
        return {key: priority for key, (due, priority) in self.owed.items() if due <= self.now}

    def ready(self):
        return {key: priority for key, priority in self.waiting().items() if key not in self.in_work}

    def to_back(self, key):
        self.owed[key] = self.owed.pop(key)

    @rule(
        key=st.sampled_from(KEYS),
        delay=st.sampled_from([-1, 0, 0, 1, 2, 5]),
        priority=st.sampled_from([BACKLOG, 0, 1]),
    )
    def add(self, key, delay, priority):
        self.state.add(key, delay, priority, self.now)
        if self.closed:
            return
        due = self.now + max(delay, 0)
        old_due, old_priority = self.owed.get(key, (due, priority))
        self.owed[key] = (min(due, old_due), max(priority, old_priority))
        if due < old_due or (priority > old_priority and old_due <= self.now):
            self.to_back(key)

    @rule(seconds=st.integers(1, 3))
    def pass_time(self, seconds):
        for key, (due, _) in sorted(self.owed.items(), key=lambda item: item[1][0]):
            if self.now < due <= self.now + seconds:
                self.to_back(key)
        self.now += seconds
        self.state.advance(self.now)

    @precondition(lambda self: self.ready())
    @rule()
    def take(self):
        key = self.state.take(self.now)
        assert key not in self.in_work
        assert key == max(self.ready(), key=self.ready().get)
        del self.owed[key]
        self.in_work.add(key)

    @precondition(lambda self: self.in_work)
    @rule(data=st.data())
    def done(self, data):
        key = data.draw(st.sampled_from(sorted(self.in_work)))
        self.state.done(key, self.now)
        self.in_work.remove(key)
        if key in self.waiting():
            self.to_back(key)

    @precondition(lambda self: self.now > 8)
    @rule()
    def close(self):
        self.state.close(self.now)
        self.closed = True
        self.owed = {key: self.owed[key] for key in self.waiting()}

    @invariant()
    def no_key_is_lost_early_or_doubled(self):
        assert {key for key in KEYS if key in self.state} == set(self.waiting())
        assert self.state.has_ready == bool(self.ready())
        assert self.state.idle == (not self.waiting() and not self.in_work)

    @invariant()
    def the_timer_is_for_the_earliest_delay(self):
        later = [due for due, _ in self.owed.values() if due > self.now]
        assert self.state.next_due == min(later, default=None)

    @invariant()
    def the_observer_knows_the_depth_of_each_priority(self):
        assert sorted(self.depths.priorities) == sorted(self.waiting().values())


TestQueueMachine = QueueMachine.TestCase
TestQueueMachine.settings = settings(derandomize=True, deadline=None, max_examples=100)


def test_superseded_delays_do_not_pile_up():
    state = QueueState(Unobserved())
    state.add("first", 1, 0, 0)  # stays on top of the heap, so dead entries cannot leave that way
    for delay in range(20_000, 1, -1):
        state.add("a", delay, 0, 0)
    assert len(state._delays._heap) < 100
    state.advance(2)
    assert [state.take(2), state.take(2), state.next_due] == ["first", "a", None]
