"""The kinds RolloutPolicy and FleetRollout."""
