import json
import sys
from pathlib import Path
from subprocess import CompletedProcess
from types import SimpleNamespace

import pytest
import torch

from helpers import Trainer, load, new_translator
from tools.benchmarks import engine, joey, memory

LOG = "Total params: 1234\nTokens per Sec:      10, Lr\nTokens per Sec:     250, Lr"


@pytest.fixture
def seen(monkeypatch):
    """What a stand-in for JoeyNMT was given."""
    seen = {}

    def stand_in(command, **_):
        seen.update(json.loads(Path(command[4]).read_text()))
        seen["sources"] = Path(f"{seen['data']['train']}.src").read_text().splitlines()
        seen["words"] = Path(seen["data"]["trg"]["voc_file"]).read_text().split()
        return CompletedProcess(command, 0, "", LOG)

    monkeypatch.setattr(joey, "PYTHON", Path(sys.executable))
    monkeypatch.setattr(joey, "subprocess", SimpleNamespace(run=stand_in))
    return seen


def test_joeynmt_gets_our_tokens_and_sizes_and_its_last_rate_counts(
    quick, corpus, seen
):
    trainer = Trainer(quick, new_translator(quick, corpus), corpus)
    assert joey.train(trainer, updates=2) == (250, 1234)
    words = trainer.translator.source
    written = [words.lookup_tokens(map(int, line.split())) for line in seen["sources"]]
    assert written == [words.tokenize(pair.source)[1:-1] for pair in corpus.train]
    assert len(seen["words"]) + 4 == len(trainer.translator.target)
    assert seen["model"]["decoder"]["hidden_size"] == quick.hidden_dim


def test_ctranslate2_writes_what_we_do_from_the_same_weights():
    pytest.importorskip("ctranslate2")
    ours = load("transformer").translator
    lines = ["Ein Hund läuft durch den Schnee.", "Zwei Männer sitzen auf einer Bank."]
    theirs = engine.Engine(ours, "float32")
    assert theirs.translate(lines, beam=1) == ours.translate(lines, beam=1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_peak_is_in_bytes_and_outlives_the_memory():
    size = torch.ones(10**8).nbytes
    assert size < memory.peak_bytes() < 100 * size
