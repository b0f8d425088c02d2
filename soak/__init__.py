"""Seeded random edits and faults on a real API server, judged by the nodes. Run it with `make soak`.

Two replicas run in `assist` with hand-over, beside the stand-in for stock. A run is a series of rounds:
steps and faults, and then a rest, at which the faults are lifted and every change must arrive. The seed
fixes the dice, but not how the processes interleave, so a run leaves its evidence in soak/runs/.
"""
