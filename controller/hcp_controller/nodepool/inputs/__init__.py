"""Readers of what ends up on nodes: bundles, their copies, machine configs, the API proxy and tuning."""
