"""python -m helpers: see docs/commands.md."""

import sys

from helpers.report.commands import main
from helpers.store.released import forward

__getattr__ = forward("helpers.__main__")

if __name__ == "__main__":
    sys.exit(main())
