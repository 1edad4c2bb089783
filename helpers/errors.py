"""How the project tells its user that something is wrong."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Plain(BaseException):
    def _render_traceback_(self) -> list[str]:
        """IPython's hook: a notebook shows the message alone."""
        return [str(self)]


class UserError(_Plain, Exception):
    """A problem that the user can mend. The message names the cause and, if it can, the cure."""


class NoCorpusError(UserError):
    """The corpus is out of reach, or is not what it should be."""


class Interrupted(_Plain, KeyboardInterrupt):
    """The work was stopped by hand."""


@contextmanager
def interruptible() -> Iterator[None]:
    """An interrupt gives a line in a notebook, and not a traceback."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        raise Interrupted(str(interrupt) or "Interrupted. Run it again to go on.") from None


def warn(message: str) -> None:
    """Said every time, unlike a Python warning, and never mixed into a command's output."""
    print(message, file=sys.stderr)
