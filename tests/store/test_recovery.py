"""No work is lost to a kill, a full disk, a bad file or a second process."""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from filelock import FileLock
from support import ROOT, interrupt, outcome

from helpers import Config, Trainer, UserError, analysis, load, run
from helpers.store.checkpoints import checkpoints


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
    """Train in another process until it has made a new checkpoint, and kill it on leaving."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["helpers.store.lookup", "torch._dynamo"])
    process = context.Process(target=run, args=(config, corpus), kwargs={"runs": folder.parent})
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
    config, rng = replace(eager, epochs=6), random.Random(0)
    folder = tmp_path / "killed" / config.key(corpus.digest)
    for _ in range(5):
        with killed_afterwards(config, corpus, folder):
            time.sleep(rng.uniform(0, 0.1))
    resumed = run(config, corpus, runs=folder.parent)
    assert resumed.resumed_from >= 5
    assert outcome(resumed) == outcome(run(replace(config, checkpoint_seconds=60), corpus))
    assert not checkpoints(folder)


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
def test_a_bad_checkpoint_is_named_and_the_one_before_serves(
    eager, corpus, uninterrupted, kind, capsys
):
    latest = checkpoints(interrupt(eager, corpus, at=6))[-1]
    DAMAGE[kind](latest)
    if kind == "newer":
        with pytest.raises(UserError, match=f"{latest.name}: .*version is 99"):
            run(eager, corpus)
        return
    resumed = run(eager, corpus)
    assert f"{latest.name}: it is truncated, damaged" in capsys.readouterr().err
    assert not Path("sprung").exists()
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
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 3}))
    with pytest.raises(UserError, match=r"run\.json: its format version is 3, which is newer"):
        run(quick, corpus)


def test_a_vocabulary_that_still_parses_is_checked_too(quick, corpus):
    path = run(quick, corpus).folder / "vocabularies.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(path.parent).translator.translate(["Ein Mann."])
    path.write_bytes(path.read_bytes().replace(b'"red"', b'"rod"'))
    with pytest.raises(UserError, match=r"vocabularies\.json: it is truncated, damaged"):
        load(path.parent).translator.translate(["Ein Mann."])


def test_an_interrupt_inside_an_update_loses_nothing(quick, corpus, uninterrupted):
    usable = Trainer._is_usable

    def stop(trainer, norm):
        if trainer.progress.updates == 6:
            signal.raise_signal(signal.SIGINT)
        return usable(trainer, norm)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_is_usable", stop)
        with pytest.raises(KeyboardInterrupt) as caught:
            run(quick, corpus)
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    [message] = caught.value._render_traceback_()
    assert "saved at update 7 of 20. Run the same cell" in message
    resumed = run(quick, corpus)
    assert (resumed.resumed_from, outcome(resumed)) == (7, uninterrupted)


def test_a_diverged_run_says_so_when_trained_loaded_and_tabled(quick, corpus, capsys):
    config = replace(quick, learning_rate=5000, weight_decay=0)
    for get in run, run, lambda *_: load(Path("runs", config.key(corpus.digest))):
        done = get(config, corpus)
        assert "diverged" in capsys.readouterr().err
    assert "diverged" in repr(done)
    assert analysis.summary({"mine": done}, corpus).system[0] == "mine (diverged)"


def test_running_out_of_gpu_memory_names_the_batch_size(quick, corpus, monkeypatch):
    monkeypatch.setattr(Trainer, "update", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(UserError, match="Lower batch_size, which is 16"):
        run(quick, corpus)


RECORDING = """
from dataclasses import replace
from pathlib import Path
import joblib
from helpers.data.demo import demo_corpus
from helpers.store.results import record
from helpers.store.systems import DEMO, System
joblib.cpu_count = lambda **_: 2
endless = (replace(DEMO, seed=seed, epochs=999) for seed in (0, 1))
systems = {str(config.seed): System(config, lambda: demo_corpus(50, 5)) for config in endless}
record(systems, Path("results"), Path("runs"))
"""


def test_killing_record_frees_its_workers_locks():
    environment = os.environ | {"PYTHONPATH": ROOT}
    parent = subprocess.Popen(
        [sys.executable, "-c", RECORDING], env=environment, stderr=subprocess.DEVNULL
    )
    while len(started := list(Path().glob("runs/*/fingerprint.json"))) < 2:
        assert parent.poll() is None
        time.sleep(0.1)
    parent.kill()
    parent.wait()
    for path in started:
        with FileLock(path.with_name("lock"), timeout=10):
            assert not path.with_name("run.json").exists()
