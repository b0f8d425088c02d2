"""Wiring, workers, shutdown and the HTTP endpoints."""
