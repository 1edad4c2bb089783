"""What is slow to compute and needs no training is computed once, and kept."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from helpers.store import disk
from helpers.store.paths import RESULTS

MEASUREMENTS = "measurements"


def remembered(
    name: str, runs: Path, measure: Callable[[], dict[str, Any]], wait: str
) -> tuple[dict[str, Any], str]:
    """A slow measurement and its origin: recorded, kept in `runs`, or made now and kept there."""
    for root, origin in (RESULTS, "Recorded"), (runs, "Measured earlier by you"):
        if (path := root / MEASUREMENTS / f"{name}.json").exists():
            with disk.reading(path, "Delete it to measure again."):
                return disk.read_json(path), origin
    print(f"New to measure, in {wait}: {name}")
    with disk.writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    disk.write_json(path, content := measure())
    return content, "Measured now"
