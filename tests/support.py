import linecache
import random
import re
from pathlib import Path
from uuid import uuid4

import pytest
import torch
from torch import nn

import helpers
from helpers import EOS, SOS, Trainer, fitting, new_translator, run, runs

ROOT = Path(__file__).resolve().parent.parent
WIRINGS = "printed", "authors", "conditional"
SCORES = "additive", "coverage", "dot", "scaled-dot", "general"


def random_examples(count, seed=0, longest=7):
    """Ragged pairs of ids for the `model` fixture; a side may have no words at all."""
    rng = random.Random(seed)

    def sentence(vocabulary):
        return [SOS, *rng.choices(range(4, vocabulary), k=rng.randint(0, longest)), EOS]

    return [(sentence(11), sentence(9)) for _ in range(count)]


def never_end(model):
    output = model.output if hasattr(model, "output") else model.decoder.output.Wo
    output.bias.data[EOS] = -1e4
    return model


def outcome(run):
    """All of a run that doesn't depend on the clock."""
    record = run.record
    return record.weights_sha256, record.validation, record.progress.curve


def new_trainer(config, corpus):
    return Trainer(config, new_translator(config, corpus), corpus)


def fit(trainer):
    while not trainer.finished:
        trainer.step()
    return trainer.progress


def interrupt(config, corpus, at, **options):
    """As a disconnect would, with no time to save. Gives the run's folder."""
    save = fitting.save

    def save_or_stop(trainer, folder):
        if trainer.progress.updates > at:
            raise KeyboardInterrupt
        save(trainer, folder)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "save", save_or_stop)
        with pytest.raises(KeyboardInterrupt):
            run(config, corpus, **options)
    return runs.Job.of(config, corpus, options.get("runs")).folder


def run_cell(code, names=None):
    """As IPython does, which keeps a cell's text. Gives the page's names."""
    names = names or {
        "__name__": "__main__",
        "helpers": helpers,
        "torch": torch,
        "nn": nn,
    }
    file = f"<cell {uuid4()}>"
    linecache.cache[file] = len(code), None, code.splitlines(True), file
    exec(compile(code, file, "exec"), names)
    return names


def python_blocks(path):
    return re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.S)


class LSTM(nn.Module):
    def __init__(self, m, n):
        super().__init__()
        self.W = nn.Linear(m, 4 * n)
        self.U = nn.Linear(n, 4 * n, bias=False)

    def start(self, s):
        return s, torch.zeros_like(s)

    def forward(self, x, state):
        s, cell = state
        keep, write, show, proposal = (x + self.U(s)).chunk(4, dim=-1)
        cell = keep.sigmoid() * cell + write.sigmoid() * proposal.tanh()
        return show.sigmoid() * cell.tanh(), cell


class Mine(helpers.Attention):
    def score(self, state):
        return super().score(state) / 2
