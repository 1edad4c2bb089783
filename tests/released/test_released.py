"""What earlier releases stored still opens and resumes, and trains as it did.

Each folder was filled by a script that runs only in a checkout of its release. To see
one: `git show 44c5981:tests/released/format-4/made_by.py`.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from support import LSTM, ROOT, Mine, fit, interrupt, new_trainer

import helpers
from helpers import UserError, load, run
from tools.record import entries

STORED = ROOT / "tests/released"
LOSSES = json.loads((STORED / "format-4/losses.json").read_bytes())
SYSTEMS = {Path(name).name: entry.config for name, entry in entries().items()} | {
    "coverage": replace(helpers.BASE, attention="coverage"),
    "general": replace(helpers.BASE, attention="general"),
    "conditional": replace(helpers.BASE, wiring="conditional"),
    "previous": replace(helpers.BASE, readout="previous"),
}


class Attention(helpers.Attention):
    def score(self, state):
        return 2 * super().score(state)


def folders(pattern):
    paths = [path.parent for path in sorted(STORED.glob(f"{pattern}/run.json"))]
    ids = [f"{path.parts[-3]}/{path.name}" for path in paths]
    return pytest.mark.parametrize("folder", paths, ids=ids)


@pytest.mark.parametrize("name", LOSSES)
def test_each_named_system_trains_to_the_loss_that_it_had_in_a1e3655(name, corpus):
    config = SYSTEMS[name]
    sizes = {"embedding_dim": 8, "hidden_dim": 8, "maxout_dim": 8, "layers": 1}
    tiny = replace(
        config,
        **sizes,
        batch_size=16,
        epochs=2,
        precision="fp32",
        warmup_updates=config.warmup_updates // 50,
        subwords=config.subwords and 200,
    )
    trainer = new_trainer(tiny, corpus)
    trainer.validations.clear()
    fit(trainer)
    tolerance = 0.02 if config.optimizer == "muon" else 1e-4  # it uses bf16 if native
    loss = trainer.translator.loss(trainer.validation)
    assert loss == pytest.approx(LOSSES[name], abs=tolerance)


@folders("format-*/*/*")
def test_a_stored_run_opens_and_translates_as_before(folder, corpus):
    found = load(folder, Mine, LSTM, Attention)
    table = helpers.analysis.sentences(found, corpus, "validation")
    assert found.translator.translate(list(table.source)) == list(table.model)
    loss = found.translator.loss(found.translator.encode(corpus.validation))
    assert loss == pytest.approx(found.record.validation.loss, abs=1e-5)
    assert found.typist.spelling.sentences("EIN HUT")[0].startswith("Ein ")


def test_a_stored_name_still_finds_its_run():
    assert load("my words", runs=STORED / "format-4/finished").name == "my words"


@folders("format-*/whole/*")
def test_a_stored_checkpoint_resumes_to_where_the_release_ended(folder, corpus, capsys):
    whole = load(folder, Mine, LSTM)
    half = shutil.copytree(folder.parents[1] / "interrupted" / folder.name, "half")
    interrupt(whole.config, corpus, at=1)  # as if the advice had been read too late
    resumed = run(replace(whole.config, checkpoint_seconds=60), corpus, resume=half)
    assert "Resuming from update 25." in capsys.readouterr().out
    weights = (each.translator.model.state_dict() for each in (resumed, whole))
    tolerance = 0.05 if whole.config.optimizer == "muon" else 2e-3
    torch.testing.assert_close(*weights, atol=tolerance, rtol=0)
    assert not run(whole.config, corpus).trained_now


def test_a_half_trained_folder_is_pointed_out_and_fits_only_its_settings(
    corpus, capsys
):
    shutil.copytree(STORED / "format-1/interrupted", "runs")
    config = load(STORED / "format-1/whole/ac78db16224b").config
    with pytest.raises(UserError, match="other settings"):
        run(replace(config, learning_rate=0.5), corpus, resume="runs/ac78db16224b")
    run(replace(config, checkpoint_seconds=60), corpus)
    assert "resume='runs/ac78db16224b'" in capsys.readouterr().out.replace("\\\\", "/")
