"""The exceptions that the project raises on purpose."""


class UserError(Exception):
    """A problem that the user can mend. The message names the cause and, if it can, the cure."""

    def _render_traceback_(self) -> list[str]:
        """IPython's hook: a notebook shows the message alone."""
        return [str(self)]


class NoCorpusError(UserError):
    """The corpus is out of reach, or is not what it should be."""
