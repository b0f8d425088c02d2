"""Measures the controller on a real API server, beside two references. See docs/performance.md."""
