"""The store against every order in which events, lists and the replies to our requests can arrive."""

import copy

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key, key_of, version_of
from hcp_controller.kube.source import Source
from hcp_controller.kube.store import Store

KEYS = st.sampled_from([Key("ns", "a"), Key("ns", "a"), Key("ns", "b")])
COLOURS = ("red", "green")


def thing(version, name="a", uid="u", **fields):
    return CONFIG_MAP.new("ns", name, {"uid": uid, "resourceVersion": str(version)}, **fields)


class Interleavings(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.store = Store(Source(CONFIG_MAP, indexes={"colour": lambda obj: obj["colours"]}))
        self.version = 0
        self.server = {}
        self.events = []  # not yet delivered
        self.replies = []  # not yet received
        self.listing = None
        self.newest = {}  # by key, the highest version that the store has held
        self.buried = set()  # uids that have left the store
        self.ended = set()  # uids that have left the server
        self.store.subscribe(self.check_change)

    def check_change(self, old, new):
        if old and (not new or new["metadata"]["uid"] != old["metadata"]["uid"]):
            assert old["metadata"]["uid"] in self.ended, "lost"
            self.buried.add(old["metadata"]["uid"])
        if new:
            assert new["metadata"]["uid"] not in self.buried, "resurrected"
            assert version_of(new) > self.newest.get(key_of(new), 0), "moved backwards"
            self.newest[key_of(new)] = version_of(new)

    @rule(key=KEYS, colours=st.lists(st.sampled_from(COLOURS), max_size=2), by=st.sampled_from("tos"))
    def write(self, key, colours, by):
        """By them, by ourselves, or by ourselves with a slow reply."""
        self.version += 1
        old = self.server.get(key)
        uid = old["metadata"]["uid"] if old else f"u{self.version}"
        self.server[key] = obj = thing(self.version, key.name, uid, colours=colours)
        self.events.append(("MODIFIED" if old else "ADDED", obj))
        if by == "s":
            self.replies.append(lambda: self.store.wrote(copy.deepcopy(obj)))
        elif by == "o":
            self.store.wrote(copy.deepcopy(obj))
            assert self.store.get(key) == obj

    @rule(key=KEYS, by=st.sampled_from("tos"))
    def delete(self, key, by):
        if (old := self.server.pop(key, None)) is None:
            return
        self.version += 1
        uid = old["metadata"]["uid"]
        self.ended.add(uid)
        self.events.append(("DELETED", thing(self.version, key.name, uid, colours=old["colours"])))
        if by == "s":
            self.replies.append(lambda: self.store.deleted(key, uid))
        elif by == "o":
            self.store.deleted(key, uid)

    @precondition(lambda self: self.replies)
    @rule(last=st.booleans())
    def receive_reply(self, last):
        self.replies.pop(-1 if last else 0)()

    @precondition(lambda self: self.events and not self.listing)
    @rule()
    def deliver_event(self):
        self.store.observe(*copy.deepcopy(self.events.pop(0)))

    @rule()
    def begin_or_end_list(self):
        if self.listing:
            self.store.replace(*self.listing)
            self.listing = None
        else:
            self.listing = (copy.deepcopy(list(self.server.values())), self.version)
            self.events.clear()

    @invariant()
    def indexes_equal_a_scan(self):
        objects = [self.store.get(key) for key in sorted(self.store)]
        for colour in COLOURS:
            assert self.store.find("colour", colour) == [obj for obj in objects if colour in obj["colours"]]

    def teardown(self):
        if self.listing:
            self.begin_or_end_list()
        while self.events:
            self.deliver_event()
        while self.replies:
            self.receive_reply(last=False)
        assert {key: self.store.get(key) for key in self.store} == self.server
        assert not self.store.is_ahead


TestNothingMovesBackwardsReturnsOrIsLost = Interleavings.TestCase
TestNothingMovesBackwardsReturnsOrIsLost.settings = settings(
    derandomize=True, max_examples=300, stateful_step_count=30, deadline=None, database=None
)


def watched(**options):
    store, changes = Store(Source(CONFIG_MAP, **options)), []
    store.subscribe(lambda old, new: changes.append(new))
    return store, changes


def test_a_list_from_before_our_deletion_does_not_bring_the_object_back():
    store, _ = watched()
    store.replace([thing(1)], 1)
    store.deleted(Key("ns", "a"), "u")
    store.replace([thing(1)], 2)
    assert len(store) == 0


def test_a_server_restored_from_a_backup_is_believed():
    store, _ = watched()
    store.replace([thing(90), thing(91, "b")], 100)
    store.replace([thing(5)], 10)
    assert [store.get(key) for key in store] == [thing(5)]


def test_a_change_to_trimmed_fields_alone_wakes_nobody():
    store, changes = watched(trim=lambda obj: obj | {"noise": None})
    for version, signal in ((1, "x"), (2, "x"), (3, "y")):
        store.observe("MODIFIED", thing(version, noise=version, signal=signal))
    assert [version_of(obj) for obj in changes] == [1, 3]


def test_a_write_that_the_watch_would_not_select_is_not_stored():
    for options in ({"name": "other"}, {"labels": "ours"}, {"fields": "type=x"}):
        store, _ = watched(**options)
        store.wrote(thing(1))
        assert len(store) == 0
        assert not store.is_ahead


def test_an_object_that_trips_a_trim_index_or_listener_is_still_stored_and_announced():
    store, changes = Store(Source(CONFIG_MAP, trim=lambda o: o["x"], indexes={"i": lambda o: o["x"]})), []
    store.subscribe(lambda old, new: new["x"])
    store.subscribe(lambda old, new: changes.append(new))
    store.observe("ADDED", thing(1))
    assert changes == [thing(1)]


def test_a_derived_value_is_computed_once_for_each_version():
    (store, _), calls = watched(), []

    def compute(obj):
        calls.append(version_of(obj))
        return version_of(obj)

    for version in (1, 2):
        store.observe("MODIFIED", thing(version))
        assert [store.derive(store.get(Key("ns", "a")), compute) for _ in range(2)] == [version] * 2
    assert calls == [1, 2]
