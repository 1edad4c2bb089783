"""No work is lost to a kill, a full disk, a bad file or a second process."""

import json
import multiprocessing
import os
import random
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from support import outcome

from helpers import Config, UserError, load, run, storage
from helpers.training import Trainer


@pytest.fixture
def eager(quick):
    return replace(quick, checkpoint_seconds=0)


@pytest.fixture(scope="module")
def uninterrupted(quick, corpus, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        return outcome(run(quick, corpus, runs=tmp_path_factory.mktemp("whole")))


def interrupt(config, corpus, at, **options):
    """As a notebook's stop button would, just after an update. Gives the run's folder."""
    update = Trainer.update

    def update_then_stop(trainer, batch):
        update(trainer, batch)
        if trainer.progress.updates > at:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "update", update_then_stop)
        with pytest.raises(KeyboardInterrupt):
            run(config, corpus, **options)
    return Path("runs", config.key(corpus.digest))


@contextmanager
def killed_afterwards(config, corpus, folder):
    """Train in another process until it has made a new checkpoint, and kill it on leaving."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["helpers", "torch._dynamo"])
    process = context.Process(target=run, args=(config, corpus), kwargs={"runs": folder.parent})
    before = storage.checkpoints(folder)
    process.start()
    try:
        while process.is_alive() and storage.checkpoints(folder) == before:
            time.sleep(0.002)
        yield
    finally:
        process.kill()
        process.join()
    assert process.exitcode == -9


no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="exact only on a CPU")


@no_gpu
def test_real_kills_at_random_moments_change_nothing(eager, corpus, tmp_path):
    config, rng = replace(eager, epochs=6), random.Random(0)
    folder = tmp_path / "killed" / config.key(corpus.digest)
    for _ in range(5):
        with killed_afterwards(config, corpus, folder):
            time.sleep(rng.uniform(0, 0.1))
    resumed = run(config, corpus, runs=folder.parent)
    assert resumed.resumed_from >= 5
    assert outcome(resumed) == outcome(run(replace(config, checkpoint_seconds=60), corpus))
    assert not storage.checkpoints(folder)


def test_a_second_process_is_turned_away(eager, corpus, tmp_path):
    config = replace(eager, epochs=1000)
    folder = tmp_path / config.key(corpus.digest)
    with killed_afterwards(config, corpus, folder), pytest.raises(UserError) as error:
        run(config, corpus, runs=tmp_path)
    assert f"Another process is already training this run: it holds {folder}" in str(error.value)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"architecture": "transformer", "layers": 2, "subwords": 200},
        {"precision": "fp16", "reduction": "sum"},
        {"optimizer": "adadelta", "init": "paper", "learning_rate": 1, "reshuffle": False},
        {"schedule": "plateau", "plateau_patience": 0, "learning_rate": 2, "epochs": 4},
    ],
)
def test_interrupted_cells_end_bit_for_bit_the_same(eager, corpus, settings):
    config = replace(eager, **settings)
    for update in 4, 10, 17:
        interrupt(config, corpus, at=update)
    resumed = run(config, corpus)
    assert resumed.resumed_from == 17
    assert outcome(resumed) == outcome(run(config, corpus, runs="whole"))


def test_an_interrupted_retraining_resumes_and_spares_the_old_result(eager, corpus, uninterrupted):
    run(eager, corpus)
    folder = interrupt(eager, corpus, at=6, retrain=True)
    assert outcome(load(folder)) == uninterrupted
    assert run(eager, corpus, retrain=True).resumed_from == 6


def test_checkpoints_come_at_least_once_a_minute_by_default():
    assert Config().checkpoint_seconds < 60


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_the_last_checkpoint_survives(eager, corpus, uninterrupted):
    folder = interrupt(eager, corpus, at=6)
    (folder / "partial.tmp").symlink_to("/dev/full")
    with pytest.raises(UserError, match=r"checkpoint-0+7\.pt: No space left"):
        run(eager, corpus)
    resumed = run(eager, corpus)
    assert (resumed.resumed_from, outcome(resumed)) == (6, uninterrupted)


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
    "another run's": lambda path: torch.save(torch.load(path) | {"key": "other"}, path),
    "code": lambda path: torch.save({"format": 1, "key": Trap()}, path),
    "newer": lambda path: torch.save(torch.load(path) | {"format": 99}, path),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_checkpoint_is_named_and_the_one_before_serves(eager, corpus, uninterrupted, kind):
    latest = storage.checkpoints(interrupt(eager, corpus, at=6))[-1]
    DAMAGE[kind](latest)
    cause = "version is 99" if kind == "newer" else "truncated, damaged, or of another kind"
    with pytest.raises(UserError, match=f"{latest.name}: .*{cause}"):
        run(eager, corpus)
    assert not Path("sprung").exists()
    latest.unlink()
    resumed = run(eager, corpus)
    assert (resumed.resumed_from, outcome(resumed)) == (5, uninterrupted)


@pytest.mark.parametrize("name", ["run.json", "vocabularies.json", "weights.safetensors"])
def test_a_bad_file_of_a_finished_run_is_named(quick, corpus, name):
    path = run(quick, corpus).folder / name
    good = path.read_bytes()
    for bad in good[: len(good) // 2], b"[1, 2]", b'{"format": 1}':
        path.write_bytes(bad)
        with pytest.raises(UserError, match=f"{name}: it is truncated"):
            run(quick, corpus).translator.translate(["Ein Mann."])
        assert path.read_bytes() == bad


def test_a_newer_record_is_refused(quick, corpus):
    path = run(quick, corpus).folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 2}))
    with pytest.raises(UserError, match=r"run\.json: its format version is 2, which is newer"):
        run(quick, corpus)
