"""The one way the sandbox reports that it cannot go on."""


class SandboxError(Exception):
    """The message names the cause and is fit to show without a traceback."""
