"""Requests, watches, stores, writes, Leases and Events. Knows nothing of HyperShift."""
