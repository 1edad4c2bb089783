"""Files that are whole or absent, and that say what is wrong when they can't be used.

docs/format.md describes a run's folder.
"""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
from filelock import FileLock, Timeout

from helpers.errors import UserError

FORMAT = 1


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
    path: Path, advice: str = "Restore it, or delete its folder to train again."
) -> Iterator[None]:
    """Whatever goes wrong inside is blamed on `path`: a foreign file can fail in any way."""
    try:
        yield
    except (UserError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None)
        cause = cause or "it is truncated, damaged, or of another kind"
        raise UserError(f"Cannot read {path}: {cause}. {advice}") from error


def write(path: Path, data: bytes) -> None:
    """Replace `path` atomically."""
    partial = path.with_name("partial.tmp")
    with writing(path):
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
    return _without_version(json.loads(path.read_bytes()), path)


def _without_version(content: dict[str, Any], path: Path) -> dict[str, Any]:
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
        yield
    finally:
        lock.release()


def checkpoints(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("checkpoint-*.pt"))


def write_checkpoint(folder: Path, update: int, content: dict[str, Any]) -> None:
    """Add a checkpoint, and keep the one before it in case this one is damaged later."""
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **content}, buffer)
    write(folder / f"checkpoint-{update:09}.pt", buffer.getvalue())
    for old in checkpoints(folder)[:-2]:
        old.unlink()


def read_checkpoint(path: Path) -> dict[str, Any]:
    with ZipFile(path) as archive:
        if damaged := archive.testzip():  # torch writes checksums, but doesn't check them
            raise ValueError(f"wrong checksum for {damaged}")
    return _without_version(torch.load(path, map_location="cpu", weights_only=True), path)
