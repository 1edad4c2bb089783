"""Files that are whole or absent, and that say what is wrong when they can't be used.

docs/format.md describes a run's folder.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from helpers.errors import UserError

FORMAT = 3


class DamagedError(UserError):
    """A file that is missing, or is not what was written."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. What was saved before is intact, so mend "
            "this and run again."
        ) from error


@contextmanager
def reading(
    path: Path, advice: str = "Restore it, or train again with retrain=True."
) -> Iterator[None]:
    """Only for parsing `path`, which can fail in any way: build no model inside."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None)
        cause = cause or "it is truncated, damaged, or of another kind"
        raise DamagedError(f"Cannot read {path}: {cause}. {advice}") from error


def write(path: Path, data: bytes) -> None:
    """Replace `path` atomically."""
    partial = path.with_name(f"{uuid4().hex}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **content}, ensure_ascii=False, indent=1)
    write(path, f"{text}\n".encode())


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        return without_version(json.loads(path.read_bytes()), path)


def without_version(content: dict[str, Any], path: Path) -> dict[str, Any]:
    version = content.pop("format")
    if version > FORMAT:
        raise UserError(
            f"Cannot read {path}: its format version is {version}, which is newer than this "
            f"code's ({FORMAT}). Update the project to open it."
        )
    return content


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder` and keep other processes out. The lock dies with its process."""
    lock = FileLock(folder / "lock", timeout=0)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(
                f"Another process is already training this run: it holds {lock.lock_file}. "
                "Wait for it, or stop it and run again."
            ) from None
    try:
        for left_by_a_kill in folder.glob("*.tmp"):
            left_by_a_kill.unlink()
        yield
    finally:
        lock.release()
