"""Measures the controller on a real API server, beside the last release and a floor.

See docs/performance.md.
"""
