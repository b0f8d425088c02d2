"""Failures that a command reports in one line, each with its exit status."""


class CommandError(Exception):
    """A check failed, or the command could not go on."""

    exit_status = 1


class UsageError(CommandError):
    """The command line, the environment or a named file is wrong."""

    exit_status = 2
