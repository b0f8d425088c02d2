"""A work queue."""
