import io
import json
import os
import sys
from dataclasses import replace
from pathlib import Path

# Here and in children, so that their results match bit for bit.
os.environ |= {"OMP_NUM_THREADS": "1", "MPLBACKEND": "agg", "TQDM_DISABLE": "1"}
os.environ.pop("RUNS_DIR", None)

import pytest
import torch
from support import LSTM, ROOT

import helpers
from helpers import PAPER, RNNSEARCH, TRANSFORMER, Pair
from helpers.__main__ import main
from helpers.extras.notebook import DEMO

for name in "MULTI30K_DIR", "TATOEBA_ZIP":  # tests run in folders of their own
    if os.environ.get(name):
        os.environ[name] = str(Path(os.environ[name]).expanduser().absolute())

# Every test that takes `config` or `model` runs on each of these.
TINY = replace(RNNSEARCH, embedding_dim=6, hidden_dim=7, maxout_dim=6)
CONFIGS = {
    "paper": replace(PAPER, embedding_dim=6, hidden_dim=7, maxout_dim=5),
    "rnnsearch": TINY,
    "transformer": replace(
        TRANSFORMER, embedding_dim=8, hidden_dim=7, layers=2, subwords=None
    ),
    "swapped parts": replace(
        TINY, bidirectional=False, gates="torch", maxout=False, readout="previous"
    ),
    "authors, coverage": replace(TINY, wiring="authors", attention="coverage"),
    "conditional, general": replace(TINY, wiring="conditional", attention="general"),
    "lstm, scaled dot": replace(TINY, unit=LSTM, attention="scaled-dot"),
}


@pytest.fixture(autouse=True)
def _on_the_cpu_in_an_empty_folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "gpu" not in request.keywords:
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture(params=CONFIGS)
def config(request):
    return CONFIGS[request.param]


@pytest.fixture
def model(config):
    """For 11 source and 9 target words, with weights so large that all matter."""
    torch.manual_seed(0)
    model = helpers.build_model(config, 11, 9)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model.eval()


@pytest.fixture(scope="session")
def corpus():
    """The generated sentences that the stored runs of earlier releases trained on."""
    splits = json.loads((ROOT / "tests/released/corpus.json").read_bytes())
    pairs = [tuple(map(Pair, split, split.values())) for split in splits.values()]
    return helpers.Corpus("Demo", ("de", "en"), *pairs)


@pytest.fixture(scope="session")
def quick():
    """Two epochs of ten updates on `corpus`."""
    sizes = {"embedding_dim": 8, "hidden_dim": 8, "maxout_dim": 8}
    return replace(
        DEMO, **sizes, batch_size=16, epochs=2, warmup_updates=3, precision="fp32"
    )


@pytest.fixture(scope="session")
def brief(quick):
    return replace(quick, max_updates=2, warmup_updates=0, validations_per_epoch=1)


@pytest.fixture(
    scope="session", params=["rnnsearch on words", "transformer on subwords"]
)
def either(request, quick):
    """`quick`, and its counterpart with the other model and the other vocabulary."""
    changes = {"architecture": "transformer", "layers": 2, "subwords": 200}
    return replace(quick, **changes) if "transformer" in request.param else quick


@pytest.fixture(scope="session")
def multi30k():
    if not os.environ.get("MULTI30K_DIR"):
        pytest.skip("needs Multi30k: set MULTI30K_DIR")
    return helpers.load_multi30k()


@pytest.fixture(scope="session")
def tatoeba():
    if not os.environ.get("TATOEBA_ZIP"):
        pytest.skip("needs Tatoeba: set TATOEBA_ZIP")
    return helpers.load_tatoeba()


@pytest.fixture
def command(capsys, monkeypatch):
    def call(*argv, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        return main(argv), *capsys.readouterr()

    return call
