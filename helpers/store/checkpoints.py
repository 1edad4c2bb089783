"""A run's checkpoints: written whole, kept few, and sparing with Google Drive's quota."""

import io
import os
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch

from helpers.errors import warn
from helpers.store import disk
from helpers.training import Trainer

DRIVE_SECONDS = 120  # the least time between checkpoints on Drive, which must upload each


def on_drive(folder: Path) -> bool:
    return not {"MyDrive", "My Drive", "Shareddrives"}.isdisjoint(folder.resolve().parts)


def checkpoints(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("checkpoint-*.pt"))


def spares(folder: Path) -> list[Path]:
    """The last checkpoints of a finished run on Drive, whose other files may never arrive."""
    return sorted(folder.glob("spare-*.pt"))


def write_checkpoint(folder: Path, update: int, content: dict[str, Any]) -> None:
    """Add a checkpoint, and keep the one before it in case this one is damaged later."""
    buffer, path = io.BytesIO(), folder / f"checkpoint-{update:09}.pt"
    torch.save({"format": disk.FORMAT, **content}, buffer)
    disk.write(path, buffer.getvalue())
    earlier = [old for old in checkpoints(folder) if old < path]
    discard(earlier[:-1])


def read_checkpoint(path: Path) -> dict[str, Any]:
    with ZipFile(path) as archive:
        if damaged := archive.testzip():  # torch writes checksums, but doesn't check them
            raise ValueError(f"wrong checksum for {damaged}")
    return disk.without_version(torch.load(path, map_location="cpu", weights_only=True), path)


def discard(paths: list[Path]) -> None:
    """Each is emptied first: on Drive a deleted file goes to a bin, where it would still count."""
    for path in paths:
        with disk.writing(path):
            os.truncate(path, 0)
            path.unlink()


def retire(folder: Path) -> None:
    """Once the run is finished."""
    if not on_drive(folder):
        discard(checkpoints(folder) + spares(folder))
    for path in checkpoints(folder):
        path.replace(folder / path.name.replace("checkpoint", "spare"))


def resume(trainer: Trainer, folder: Path, key: str) -> None:
    """Go on from the newest whole checkpoint, if there is one."""
    saved = sorted(checkpoints(folder) + spares(folder), key=lambda path: path.name[-12:])
    for path in reversed(saved):
        try:
            with disk.reading(path, "Passing over it."):
                content = read_checkpoint(path)
                if content["key"] != key:
                    raise ValueError(f"a checkpoint of the run {content['key']}")
                state = content["trainer"]
        except disk.DamagedError as error:
            warn(str(error))
            path.replace(path.with_suffix(".damaged"))  # so that it displaces no whole one
            continue
        trainer.load_state_dict(state)
        print(f"Resuming from update {trainer.progress.updates:,}.")
        return
