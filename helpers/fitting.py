"""Drive a trainer to its end, with a progress bar, checkpoints and a safe Ctrl-C."""

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

import torch
from tqdm import tqdm

from helpers import files, hardware
from helpers.errors import UserError, warn
from helpers.training import Progress, Trainer

STATEFUL = "model", "optimizer", "scaler"
DRIVE_SECONDS = 120  # the least time between checkpoints on Drive, which uploads each


def is_on_drive(folder: Path) -> bool:
    """Whether it is on Google Drive, which may lose files that were written last."""
    return bool({"MyDrive", "My Drive", "Shareddrives"} & {*folder.resolve().parts})


def checkpoints(folder: Path, kind: str = "checkpoint") -> list[Path]:
    """Oldest first. The kind "spare" is a finished run's, and "*" is both."""
    return sorted(folder.glob(f"{kind}-*.pt"), key=lambda path: path.stem[-9:])


def last_update(folder: Path) -> int:
    """That of the newest checkpoint, or 0."""
    return max((int(path.stem[-9:]) for path in checkpoints(folder, "*")), default=0)


def discard(paths: list[Path]) -> None:
    """Empty each first, since on Drive a deleted file goes to a bin that counts."""
    for path in paths:
        os.truncate(path, 0)
        path.unlink()


def retire(folder: Path) -> None:
    """Once a run is stored, its checkpoints go. On Drive they stay, as spares."""
    if not is_on_drive(folder):
        discard(checkpoints(folder, "*"))
    for path in checkpoints(folder):
        path.replace(path.with_name(path.name.replace("checkpoint", "spare")))


def save(trainer: Trainer, folder: Path) -> None:
    """Add a checkpoint, and keep the one before it in case this one is damaged."""
    is_cuda = trainer.device.type == "cuda"
    state = {name: getattr(trainer, name).state_dict() for name in STATEFUL}
    state["progress"] = asdict(trainer.progress)
    state["best_weights"] = trainer.best_weights
    state["cpu_random"] = torch.get_rng_state()
    state["cuda_random"] = torch.cuda.get_rng_state() if is_cuda else None
    data = io.BytesIO()
    torch.save({"format": files.FORMAT, "key": folder.name, "trainer": state}, data)
    path = folder / f"checkpoint-{trainer.progress.updates:09}.pt"
    files.write(path, data.getvalue())
    discard([each for each in checkpoints(folder) if each < path][:-1])


def resume(trainer: Trainer, folder: Path, key: str) -> None:
    """Go on from the newest whole checkpoint whose key starts so, if there is one."""
    for path in reversed(checkpoints(folder, "*")):
        try:
            with files.reading(path), ZipFile(path) as archive:
                saved = torch.load(path, "cpu", weights_only=True)
                files.refuse_newer(saved["format"], path)
                state = saved["trainer"]
                if archive.testzip():  # torch tests no checksum
                    raise ValueError("it is damaged")
        except files.DamagedError as error:
            warn(f"{error} Passing over it.")
            path.replace(path.with_suffix(".damaged"))  # to displace no whole one
            continue
        if not saved["key"].startswith(key):
            raise UserError(
                f"{path} is of a run with other settings or another corpus."
            )
        for name in filter(state.get, STATEFUL):  # the scaler has a state only in fp16
            getattr(trainer, name).load_state_dict(state[name])
        trainer.progress = Progress(**state["progress"])
        trainer.best_weights = state["best_weights"]
        torch.set_rng_state(state["cpu_random"])
        if state["cuda_random"] is not None and trainer.device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_random"])
        print(f"Resuming from update {trainer.progress.updates:,}.")
        return


def fit(trainer: Trainer, folder: Path) -> None:
    """Train from where the trainer stands, and leave the model at its best."""
    progress = trainer.progress
    machine = hardware.describe(trainer.device, trainer.precision)
    progress.hardware = sorted({*progress.hardware, machine})
    interval = trainer.config.checkpoint_seconds
    if is_on_drive(folder):
        interval = max(interval, DRIVE_SECONDS)
    saved_at = time.monotonic()
    # A plain one that leaves no trace, since widgets spoil a saved notebook.
    bar = tqdm(
        total=trainer.total_updates,
        initial=progress.updates,
        file=sys.stdout,
        mininterval=1,
        leave=False,
    )
    with bar, _held_interrupts() as interrupts:
        while not trainer.finished:
            point = trainer.step()
            bar.update()
            if point and point.greedy_bleu is not None:
                bar.write(str(point))
            must_stop = bool(interrupts)
            if must_stop or trainer.finished or time.monotonic() - saved_at >= interval:
                save(trainer, folder)
                saved_at = time.monotonic()
            if must_stop:
                raise KeyboardInterrupt(
                    f"Saved at update {progress.updates:,}. Run it again to go on."
                )
    trainer.model.set_weights(trainer.best_weights)


@contextmanager
def _held_interrupts() -> Iterator[list[int]]:
    """A first Ctrl-C is only noted, so that no update is left half made."""
    interrupts: list[int] = []

    def hold(number: int, _: object) -> None:
        if interrupts:  # the second one acts
            raise KeyboardInterrupt
        interrupts.append(number)

    if threading.current_thread() is not threading.main_thread():  # it gets no signals
        yield interrupts
        return
    usual = signal.signal(signal.SIGINT, hold)
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, usual)
