"""A pool's place among the shared changes that are under way."""

from dataclasses import dataclass

from hcp_controller.fleet.pools import Trouble


@dataclass(frozen=True, slots=True)
class Entry:
    wave: int
    unfinished: bool = False  # a shared change has yet to reach all of its nodes, or may have
    has_slot: bool = False
    trouble: Trouble | None = None
    waits_for: str = ""  # a Wait's reason
