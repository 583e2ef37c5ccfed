"""The errors that relucert raises on purpose."""


class InputError(ValueError):
    """Bad input. The message is one line: where, the cause and the remedy. Exit status 2."""


class InternalError(RuntimeError):
    """Two parts of relucert contradict each other. It never turns into a verdict."""


class UndecidedError(Exception):
    """A query stays unknown. The message is the reason that the result gives."""
