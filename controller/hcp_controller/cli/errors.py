"""Failures that a command reports in one line. Reports raise them too, so they are defined below `cli`."""

from hcp_controller.report.errors import CommandError, UsageError

__all__ = ["CommandError", "UsageError"]
