"""Runs a pool in stock's place: its Secrets, machines and status."""
