"""How the project tells its user that something is wrong."""

import sys


class UserError(Exception):
    """A problem that the user can mend. The message names the cause, and any cure."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]  # IPython's hook: a notebook shows the message alone


class NoCorpusError(UserError):
    """The corpus is out of reach, or is not what it should be."""


def warn(message: object) -> None:
    """Print a warning: every time, unlike one of Python's."""
    print(message, file=sys.stderr)
