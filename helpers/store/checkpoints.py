"""A run's checkpoints: written whole, kept few, and sparing with Google Drive's quota."""

import io
import os
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import torch

from helpers.errors import warn
from helpers.store import disk
from helpers.training import Progress, Trainer

DRIVE_SECONDS = 120  # the least time between checkpoints on Drive, which must upload each
STATEFUL = "model", "optimizer", "scaler"


class Checkpoints(NamedTuple):
    folder: Path

    @property
    def on_drive(self) -> bool:
        return bool({"MyDrive", "My Drive", "Shareddrives"} & {*self.folder.resolve().parts})

    def files(self, kind: str = "checkpoint") -> list[Path]:
        """Oldest first. The kind "spare" is a finished run's, and "*" is both."""
        return sorted(self.folder.glob(f"{kind}-*.pt"), key=lambda path: path.name[-12:])

    def save(self, trainer: Trainer, key: str) -> None:
        """Add one, and keep the one before it in case this one is damaged later."""
        state = {name: getattr(trainer, name).state_dict() for name in STATEFUL}
        state |= {"progress": asdict(trainer.progress), "skips": trainer.skips}
        state |= {"best_weights": trainer.best_weights, "cpu_random": torch.get_rng_state()}
        state["cuda_random"] = torch.cuda.get_rng_state() if trainer.device.type == "cuda" else None
        torch.save({"format": disk.FORMAT, "key": key, "trainer": state}, data := io.BytesIO())
        path = self.folder / f"checkpoint-{trainer.progress.updates:09}.pt"
        disk.write(path, data.getvalue())
        self.discard([old for old in self.files() if old < path][:-1])

    def resume(self, trainer: Trainer, key: str) -> int:
        """Go on from the newest whole one, of whatever hardware, and give its update."""
        for path in reversed(self.files("*")):
            try:
                with disk.reading(path, "Passing over it."), ZipFile(path) as archive:
                    saved = disk.without_version(torch.load(path, "cpu", weights_only=True), path)
                    if archive.testzip() or saved["key"] != key:  # torch checks no checksum
                        raise ValueError
            except disk.DamagedError as error:
                warn(str(error))
                path.replace(path.with_suffix(".damaged"))  # so that it displaces no whole one
                continue
            trainer.progress = Progress(**(state := saved["trainer"])["progress"])
            trainer.skips, trainer.best_weights = state["skips"], state["best_weights"]
            for name in filter(state.get, STATEFUL):
                getattr(trainer, name).load_state_dict(state[name])
            torch.set_rng_state(state["cpu_random"])
            if state["cuda_random"] is not None and trainer.device.type == "cuda":
                torch.cuda.set_rng_state(state["cuda_random"])
            print(f"Resuming from update {trainer.progress.updates:,}.")
            break
        return trainer.progress.updates

    def discard(self, paths: list[Path]) -> None:
        for path in paths:
            with disk.writing(path):
                os.truncate(path, 0)  # on Drive a deleted file goes to a bin, where it still counts
                path.unlink()

    def retire(self) -> None:
        """Once the run is finished. On Drive its other files may never arrive, so spares stay."""
        self.discard([] if self.on_drive else self.files("*"))
        for path in self.files():
            path.replace(path.with_name(path.name.replace("checkpoint", "spare")))
