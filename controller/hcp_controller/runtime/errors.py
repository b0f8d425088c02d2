"""The failure that ends the controller with one line instead of a traceback."""


class CannotRun(Exception):
    """The message names the cause and, where we know it, the fix."""
