"""How the project tells its user that something is wrong."""

import sys


class UserError(Exception):
    """A problem that the user can mend. The message names the cause and, if it can, the cure."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]  # IPython's hook: a notebook shows the message alone


class NoCorpusError(UserError):
    """The corpus is out of reach, or is not what it should be."""


def warn(message: str) -> None:
    print(message, file=sys.stderr)  # every time, unlike a Python warning
