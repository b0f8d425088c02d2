"""The failure that ends the controller with one line instead of a traceback."""


class CannotRun(Exception):
    """The message names the cause and, where we know it, the fix."""


def first_error(error: BaseException) -> BaseException:
    """The one to tell of, from however many task groups have wrapped it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
