"""Makes up stories from a seed. A story is plain data, so it can be printed, cut down and told again."""

import random
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from tests.stories.cast import LETTERS, POOLS, ROLES
from tests.stories.world import Setup

_WATCHED = ("ConfigMap", "Secret", "NodePool", "HostedCluster", "MachineDeployment", "MachineSet", "Machine")


class Genre(StrEnum):
    IDLE = "idle"  # every fault, but no change that nodes need
    ORDINARY = "ordinary"  # changes, but no fault, undo or race
    WILD = "wild"  # everything but a broken bundle
    BROKEN = "broken"  # bundles break and are mended, amid changes and faults


@dataclass(frozen=True)
class Story:
    genre: Genre
    setup: Setup
    steps: tuple[tuple, ...]  # each is the name of a method of World, and its arguments

    def __str__(self):
        calls = [f"await world.{name}({', '.join(map(repr, args))})" for name, *args in self.steps]
        return "\n".join([f"world = await World({self.setup}).begin()", *calls, "await world.end()"])


def make_up(mode, genre, seed):
    return _Author(mode, genre, random.Random(f"{mode} {genre} {seed}")).story()


class _Author:
    def __init__(self, mode, genre, chance):
        self._genre, self._chance = genre, chance
        self._setup = Setup(
            mode,
            pools=chance.choice(("a", "a", "b", "b", "ab", "ac", "bc", "abc")),
            limit=chance.choice((0, 1)),
            quiet=chance.choice((0, 0, 30)),
            tick=chance.choice((0, 0.3, 2)),
            installed=chance.choice(("first", "after")),
        )
        self._pools = list(self._setup.pools)
        self._clusters = sorted({POOLS[pool].cluster for pool in self._pools})
        self._names = {(cluster, role): role for cluster in self._clusters for role in ROLES[cluster]}
        self._held = {role: [LETTERS[role][0]] for role in LETTERS}  # by each ConfigMap, in order
        self._configs = {pool: ["first"] for pool in POOLS}
        self._steps = []

    def story(self):
        events = self._events()
        for _ in range(self._chance.randint(3, 12 if self._genre is Genre.WILD else 7)):
            self._chance.choice(events)()
            self._go_on()
        return Story(self._genre, self._setup, tuple(self._steps))

    def _events(self):
        """A few kinds of event to a story, so that each comes up often enough to meet itself."""
        harmless = [self._reformat, self._scale, self._hold, self._restart_ignition, self._hours]
        faults = [self._kill, self._be_away, self._late_watch, self._wipe, self._restore]
        if self._genre is Genre.IDLE:
            return self._chance.sample([*harmless, *faults, self._add_pool], 5)
        changes = [self._configure, self._add_pool]
        if self._genre is Genre.ORDINARY:
            return [self._edit] * 2 + self._chance.sample([*harmless, *changes], 4)
        if self._genre is Genre.BROKEN:
            others = self._chance.sample([*harmless, *faults, *changes, self._edit], 5)
            return [self._damage, self._damage, self._mend, self._configure, self._edit, *others]
        undos = [self._revert, self._revert, self._undo_config, self._point, self._roll_now, self._stall]
        owners = [self._change_mode]
        if self._setup.mode == "assist":
            owners = [self._marker, self._chance.choice((self._change_mode, self._hand_over))]
        others = self._chance.sample([*harmless, *faults, *changes, *undos, *owners], 6)
        return [self._edit, self._edit, self._detour, *others]

    def _detour(self):
        """Leave a hash and come back to it, with a new CA in between: its token may well be alive still."""
        chance, pool = self._chance, self._pool()
        cluster = POOLS[pool].cluster
        ways = [
            (partial(self._configure, pool), partial(self._undo_config, pool)),
            (partial(self._point, (cluster, chance.choice(ROLES[cluster]))),) * 2,
            (self._restart_ignition, self._revert),
        ]
        if self._setup.mode == "assist":
            ways.append([partial(self._tell, name, pool) for name in ("unlist_marker", "relist_marker")])
        away, back = chance.choice(ways)
        first_two = chance.sample([away, self._edit], 2)
        if chance.random() < 0.5:
            self._tell("hold", pool)
        for event in first_two:
            event()
            self._go_on()
        back()

    def _go_on(self):
        """Let the world move: not at all, a little and in any order, or to rest."""
        chance = self._chance
        length = chance.choice((0, 2, 5, 10, 20, None, None, None))
        if self._genre is Genre.ORDINARY:
            self._tell("control")
        if length is None:
            self._tell("settle")
            self._tell("wait", chance.choice((0, 0.4, 5, 600)))
        for _ in range(length or 0):
            self._tell(*chance.choice(self._moves()))
            if self._genre is Genre.ORDINARY and self._steps[-1][0] != "control":
                self._tell("control")
        if self._genre is not Genre.ORDINARY and chance.random() < 0.4:
            self._tell(chance.choice(("start", "catch_up")))

    def _moves(self):
        move = ("move", self._pool(), self._chance.randint(1, 4))
        wait = ("wait", self._chance.choice((0.3, 1, 3, 40)))
        others = [("control", 1), ("copy_first_half",)]
        return [*[("control",), ("copy",), ("operate",), ("serve",), move, wait] * 2, *others]

    def _tell(self, *step):
        self._steps.append(step)

    def _pool(self):
        return self._chance.choice(self._pools)

    def _bundle(self):
        return self._chance.choice(sorted(set(self._names.values())))

    def _avoid_a_race(self):
        if self._genre in (Genre.IDLE, Genre.ORDINARY):
            self._steps += [("copy",), ("control",), ("serve",), ("wait", 5), ("control",)]

    def _edit(self):
        """Add, remove or swap one certificate."""
        name = self._bundle()
        history, letters = self._held[name], LETTERS[name.partition("-")[0]]
        held = set(history[-1])
        added = [held | {letter} for letter in letters if letter not in held]
        removed = [held - {letter} for letter in sorted(held) if len(held) > 1]
        swapped = [more - {letter} for more in added for letter in sorted(held)]
        options = self._chance.choice([each for each in (added, added, removed, swapped) if each])
        spelled = "".join(sorted(self._chance.choice(options)))
        if self._genre is Genre.WILD or spelled not in history:
            history.append(spelled)
            self._tell("edit", name, spelled)

    def _revert(self):
        name = self._bundle()
        history = self._held[name]
        history.append(self._chance.choice(history[-3:-1] or history))
        self._tell("edit", name, history[-1])

    def _damage(self):
        self._tell("damage", self._bundle())

    def _mend(self):
        self._tell("mend", self._bundle())

    def _reformat(self):
        self._tell("reformat", self._bundle())

    def _point(self, place=None):
        cluster, role = place = place or self._chance.choice(sorted(self._names))
        other = role if self._names[place] != role else f"{role}-2"
        self._held.setdefault(other, self._held[role][-1:])
        self._names[place] = other
        self._tell("point", cluster, role, other)

    def _configure(self, pool=None):
        self._avoid_a_race()
        history = self._configs[pool := pool or self._pool()]
        history.append(f"edit {len(history)}")
        self._tell("configure", pool, history[-1])

    def _undo_config(self, pool=None):
        history = self._configs[pool := pool or self._pool()]
        history.append(history[-2] if len(history) > 1 else "other")
        self._tell("configure", pool, history[-1])

    def _add_pool(self):
        free = [pool for pool in POOLS if pool not in self._pools and POOLS[pool].cluster in self._clusters]
        if free and len(self._pools) < 4:
            self._avoid_a_race()
            self._pools.append(self._chance.choice(free))
            self._tell("add_pool", self._pools[-1])

    def _scale(self):
        self._tell("scale", self._pool(), self._chance.randint(0, 3))

    def _hold(self):
        self._tell(self._chance.choice(("hold", "hold", "lift_hold")), self._pool())

    def _stall(self):
        self._tell(self._chance.choice(("stall", "resume")), self._pool())

    def _roll_now(self):
        self._tell("roll_now", self._pool())

    def _restart_ignition(self):
        self._tell("restart_ignition")

    def _hours(self):
        self._tell("wait", 3600 * self._chance.choice((1, 3, 6)))

    def _kill(self):
        self._tell("start")
        self._tell("kill_after", self._chance.randint(0, 6))

    def _be_away(self):
        self._tell("stop")

    def _late_watch(self):
        self._tell("delay_watch", self._chance.choice(_WATCHED))

    def _wipe(self):
        self._tell(self._chance.choice(("wipe_state", "replace_pool")), self._pool())

    def _restore(self):
        """From a backup taken at any earlier moment."""
        pool = self._pool()
        born = self._steps.index(("add_pool", pool)) + 1 if pool not in self._setup.pools else 0
        self._steps.insert(self._chance.randint(born, len(self._steps)), ("back_up_state", pool))
        self._tell("restore_state", pool)

    def _marker(self):
        self._tell(self._chance.choice(("unlist_marker", "relist_marker")), self._pool())

    def _hand_over(self):
        pool = self._pool()
        is_over = self._steps.count(("hand_over", pool)) > self._steps.count(("hand_back", pool))
        self._tell("hand_back" if is_over else "hand_over", pool)

    def _change_mode(self):
        modes = [self._setup.mode, *(step[1] for step in self._steps if step[0] == "change_mode")]
        self._tell("change_mode", "assist" if modes[-1] == "manage" else "manage")
