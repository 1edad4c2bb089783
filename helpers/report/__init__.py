"""What the user sees: tables, figures, the command line, and the notebook's set-up and delivery."""

from helpers.store.released import forward

__getattr__ = forward(__name__)
