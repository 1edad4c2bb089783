"""Where files are kept, and how: each is whole or absent, or a message says why not."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from helpers.errors import UserError

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the notebook and the results inside the package; see pyproject.toml.
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent
NOTEBOOK = PROJECT / "machine_translation.ipynb"
RESULTS = PROJECT / "results"
FORMAT = 5  # docs/runs.md describes it
Folder = str | Path | None


class DamagedError(UserError):
    """A file that is missing, or is not what was written."""


def runs_folder(given: Folder = None) -> Path:
    """Where your runs are. The notebook's set-up points RUNS_DIR at Drive."""
    return Path(given or os.getenv("RUNS_DIR") or "runs")


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Only for opening and parsing `path`, which can fail in any way."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"{error!s:.200}"
        raise DamagedError(f"Cannot read {path}: {cause}.") from error


def write(path: Path, data: bytes) -> None:
    """Replace a file in one step, even while another process writes it too."""
    partial = path.with_name(f"{uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise UserError(
            f"Cannot write {path}: {error.strerror}. What was saved before is intact, "
            "so mend this and run again."
        ) from error


def write_json(path: Path, content: dict, **options: Any) -> None:
    """With the number of the format, and a value to a line."""
    numbered = {"format": FORMAT} | content
    write(path, json.dumps(numbered, ensure_ascii=False, indent=0, **options).encode())


def read_json(path: Path) -> dict:
    """What `write_json` was given."""
    with reading(path):
        content = json.loads(path.read_bytes())
        refuse_newer(content.pop("format"), path)
        return content


def refuse_newer(version: int, path: Path) -> None:
    """Every earlier format can be read, but no later one."""
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, so it needs a newer project.")
