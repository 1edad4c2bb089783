"""No work is lost to a kill, a full disk, a bad file or a second process."""

import json
import multiprocessing
import os
import random
import signal
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from support import interrupt, outcome
from torch.optim.optimizer import register_optimizer_step_pre_hook

from helpers import UserError, load, run
from helpers.fitting import checkpoints
from helpers.runs import Job

FORKS = multiprocessing.get_context("forkserver")  # whose children start at once
FORKS.set_forkserver_preload(
    ["torch._dynamo", "spacy.lang.de", "spacy.lang.en", "helpers"]
)


@pytest.fixture
def eager(quick):
    return replace(quick, checkpoint_seconds=0)


@pytest.fixture(scope="module")
def uninterrupted(quick, corpus, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        return outcome(run(quick, corpus, runs=tmp_path_factory.mktemp("whole")))


@contextmanager
def killed_afterwards(config, corpus, folder):
    """Train in another process until it makes a checkpoint, and kill it on leaving."""
    process = FORKS.Process(
        target=run, args=(config, corpus), kwargs={"runs": folder.parent}
    )
    before = checkpoints(folder)
    process.start()
    try:
        while process.is_alive() and checkpoints(folder) == before:
            time.sleep(0.002)
        yield
    finally:
        process.kill()
        process.join()
    assert process.exitcode == -9


no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="exact only on a CPU")


@no_gpu
def test_real_kills_at_random_moments_change_nothing(eager, corpus, tmp_path):
    config = replace(eager, epochs=6)
    rng = random.Random(0)
    folder = Job.of(config, corpus, tmp_path / "killed").folder
    for _ in range(3):
        with killed_afterwards(config, corpus, folder):
            time.sleep(rng.uniform(0, 0.1))
    resumed = run(config, corpus, runs=folder.parent)
    assert outcome(resumed) == outcome(
        run(replace(config, checkpoint_seconds=60), corpus)
    )
    assert not checkpoints(folder)


def test_a_second_process_is_turned_away(eager, corpus, tmp_path):
    config = replace(eager, epochs=1000)
    folder = Job.of(config, corpus, tmp_path).folder
    with killed_afterwards(config, corpus, folder), pytest.raises(UserError) as error:
        run(config, corpus, runs=tmp_path)
    assert f"Another process is already training {folder}" in str(error.value)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"architecture": "transformer", "layers": 2, "subwords": 200},
        {"precision": "fp16", "reduction": "sum"},
        {"precision": "fp16", "optimizer": "muon"},
        {
            "optimizer": "adadelta",
            "init": "paper",
            "learning_rate": 1,
            "reshuffle": False,
        },
        {"schedule": "plateau", "plateau_patience": 0, "learning_rate": 2, "epochs": 4},
    ],
)
def test_interrupted_cells_end_bit_for_bit_the_same(eager, corpus, settings, capsys):
    config = replace(eager, **settings)
    for update in 10, 17:
        interrupt(config, corpus, at=update)
    resumed = run(config, corpus)
    assert "Resuming from update 17." in capsys.readouterr().out
    assert outcome(resumed) == outcome(run(config, corpus, runs="whole"))


def test_an_interrupted_retraining_resumes_and_spares_the_old_result(
    eager, corpus, uninterrupted, capsys
):
    run(eager, corpus)
    folder = interrupt(eager, corpus, at=6, retrain=True)
    assert outcome(load(folder)) == uninterrupted
    run(eager, corpus, retrain=True)
    assert "Resuming from update 6." in capsys.readouterr().out


def test_a_full_disk_is_named_and_the_last_checkpoint_survives(
    eager, corpus, uninterrupted, monkeypatch, capsys
):
    folder = interrupt(eager, corpus, at=6)
    with monkeypatch.context() as patch:
        full = OSError(28, "No space left on device")
        patch.setattr(os, "fsync", Mock(side_effect=full))
        with pytest.raises(UserError, match=r"checkpoint-0+7\.pt: No space left"):
            run(eager, corpus)
    assert not list(folder.glob("*.tmp"))
    resumed = run(eager, corpus)
    assert outcome(resumed) == uninterrupted
    assert "Resuming from update 6." in capsys.readouterr().out


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def flip_a_weight(path):
    data = path.read_bytes()
    weights = torch.load(path)["trainer"]["model"]["encoder.E.weight"].numpy().tobytes()
    path.write_bytes(data.replace(weights, weights[::-1]))


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "empty": lambda path: path.write_bytes(b""),
    "flipped": flip_a_weight,
    "foreign": lambda path: torch.save(torch.zeros(3), path),
    "code": lambda path: torch.save({"format": 1, "key": Trap()}, path),
    "newer": lambda path: torch.save(torch.load(path) | {"format": 99}, path),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_checkpoint_is_named_and_the_one_before_serves(
    eager, corpus, uninterrupted, kind, capsys
):
    latest = checkpoints(interrupt(eager, corpus, at=6))[-1]
    DAMAGE[kind](latest)
    if kind == "newer":
        with pytest.raises(UserError, match=f"{latest.name} has format 99"):
            run(eager, corpus)
        return
    resumed = run(eager, corpus)
    assert latest.with_suffix(".damaged").exists()
    assert not Path("sprung").exists()
    assert outcome(resumed) == uninterrupted
    assert "Resuming from update 5." in capsys.readouterr().out


def test_a_newer_record_is_refused(quick, corpus):
    path = run(quick, corpus).folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 6}))
    with pytest.raises(UserError, match=r"run\.json has format 6"):
        run(quick, corpus)


def test_an_interrupt_during_training_loses_nothing(
    quick, corpus, uninterrupted, capsys
):
    def stop_at_the_sixth(*_):
        is_rehearsal = torch.get_default_dtype() == torch.float64
        if not is_rehearsal and next(steps) == 6:
            signal.raise_signal(signal.SIGINT)

    steps = count()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    message = "Saved at update 7. Run it again"
    hook = register_optimizer_step_pre_hook(stop_at_the_sixth)
    with hook, pytest.raises(KeyboardInterrupt, match=message):
        run(quick, corpus)
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    resumed = run(quick, corpus)
    assert outcome(resumed) == uninterrupted
    assert "Resuming from update 7." in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["run.json", "vocabularies.json", "weights.safetensors"]
)
@pytest.mark.parametrize("runs", ["runs", "drive/MyDrive/runs"])
def test_a_damaged_file_is_named_and_made_again_on_drive_from_a_spare(
    quick, corpus, uninterrupted, name, runs, capsys
):
    path = run(quick, corpus, runs=runs).folder / name
    path.write_bytes(path.read_bytes().replace(b'"red"', b'"rod"')[:-1])
    with pytest.raises(UserError, match=f"Cannot read .*{name}"):
        load(path.parent).translator.translate(["Ein Mann."])
    assert outcome(run(quick, corpus, runs=runs)) == uninterrupted
    out, err = capsys.readouterr()
    assert name in err
    assert ("Resuming from update 20." in out) == ("drive" in runs)


def test_retraining_on_drive_does_not_take_up_a_spare(brief, corpus, capsys):
    for retrain in False, True:
        run(brief, corpus, runs="MyDrive", retrain=retrain)
    assert "Resuming" not in capsys.readouterr().out
