"""A run's checkpoints: written whole, kept few, and sparing with Google Drive's quota."""

import io
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch

from helpers.errors import warn
from helpers.store import disk
from helpers.training import Progress, Trainer

DRIVE_SECONDS = 120  # the least time between checkpoints on Drive, which must upload each


def on_drive(folder: Path) -> bool:
    return not {"MyDrive", "My Drive", "Shareddrives"}.isdisjoint(folder.resolve().parts)


def checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("checkpoint-*.pt"))


def save(trainer: Trainer, folder: Path, key: str) -> None:
    """Add a checkpoint, and keep the one before it in case this one is damaged later."""
    state = {name: getattr(trainer, name).state_dict() for name in ("model", "optimizer", "scaler")}
    state |= {
        "progress": asdict(trainer.progress),
        "skips": trainer.skips,
        "best_weights": trainer.best_weights,
        "cpu_random": torch.get_rng_state(),
        "cuda_random": torch.cuda.get_rng_state() if trainer.device.type == "cuda" else None,
    }
    buffer, path = io.BytesIO(), folder / f"checkpoint-{trainer.progress.updates:09}.pt"
    torch.save({"format": disk.FORMAT, "key": key, "trainer": state}, buffer)
    disk.write(path, buffer.getvalue())
    discard([old for old in checkpoints(folder) if old < path][:-1])


def resume(trainer: Trainer, folder: Path, key: str) -> int:
    """Go on from the newest whole checkpoint, of whatever hardware, and give its update."""
    for path in sorted(folder.glob("*.pt"), key=lambda path: path.name[-12:], reverse=True):
        try:
            state = _read(path, key)
        except disk.DamagedError as error:
            warn(str(error))
            path.replace(path.with_suffix(".damaged"))  # so that it displaces no whole one
            continue
        trainer.progress = Progress(**state["progress"])
        trainer.skips, trainer.best_weights = state["skips"], state["best_weights"]
        for name in filter(state.get, ("model", "optimizer", "scaler")):
            getattr(trainer, name).load_state_dict(state[name])
        torch.set_rng_state(state["cpu_random"])
        if state["cuda_random"] is not None and trainer.device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_random"])
        print(f"Resuming from update {trainer.progress.updates:,}.")
        break
    return trainer.progress.updates


def _read(path: Path, key: str) -> dict[str, Any]:
    with disk.reading(path, "Passing over it."), ZipFile(path) as archive:
        content = disk.without_version(torch.load(path, "cpu", weights_only=True), path)
        if archive.testzip() or content["key"] != key:  # torch doesn't check its checksums
            raise ValueError("damaged, or of another run")
        return content["trainer"]


def discard(paths: list[Path]) -> None:
    """Each is emptied first: on Drive a deleted file goes to a bin, where it would still count."""
    for path in paths:
        with disk.writing(path):
            os.truncate(path, 0)
            path.unlink()


def retire(folder: Path) -> None:
    """Once the run is finished. On Drive its other files may never arrive, so spares stay."""
    if not on_drive(folder):
        discard(list(folder.glob("*.pt")))
    for path in checkpoints(folder):
        path.replace(folder / path.name.replace("checkpoint", "spare"))
