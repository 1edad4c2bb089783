"""Parts of one's own, and edits to the project's."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from support import ROOT, interrupt, outcome
from torch import nn

import helpers
from helpers import Study, UserError, load, own, run
from helpers.model import Ensemble
from helpers.parts import LinearOutput
from helpers.store import probes
from helpers.store.ablations import Sharp


class Unit(helpers.GatedUnit):
    def forward(self, x, s):
        return torch.tanh(x[:, : self.n] + self.U(s))


class Halved(helpers.Encoder):
    def __init__(self, vocabulary, m, n, dropout):
        super().__init__(vocabulary, m, n, dropout)

    def forward(self, source):
        return super().forward(source) / 2


class Normalised(LinearOutput):
    def __init__(self, vocabulary, m, n, l, dropout):
        super().__init__(vocabulary, m, n, l, dropout)
        self.norm = nn.BatchNorm1d(n)

    def forward(self, s, e, c):
        return super().forward(self.norm(s.flatten(0, 1)).view_as(s), e, c)


class Whole(helpers.Transformer):
    def __init__(self, config, source_vocabulary, target_vocabulary):
        sizes = source_vocabulary, target_vocabulary
        super().__init__(sizes, config.embedding_dim, 9, 2, 1, config.dropout)


PARTS = {"attention": Sharp, "unit": Unit, "encoder": Halved, "output": Normalised, "model": Whole}


@pytest.mark.parametrize("setting", PARTS)
def test_a_part_trains_resumes_and_reloads_whole_only_with_its_class(
    setting, quick, corpus, monkeypatch
):
    config = replace(quick, checkpoint_seconds=0, epochs=1, **{setting: PARTS[setting]})
    interrupt(config, corpus, at=4)
    done = run(config, corpus)
    assert done.resumed_from == 4
    assert outcome(done) == outcome(run(config, corpus, runs="whole"))

    monkeypatch.setattr(own, "_given", {})
    with pytest.raises(UserError, match=f"needs your class {PARTS[setting].__name__}"):
        load(done.folder).translator.translate(["Ein Mann."])
    translator = load(done.folder, PARTS[setting]).translator
    assert any(type(module) is PARTS[setting] for module in translator.model.modules())
    assert translator.loss(translator.encode(corpus.validation)) == done.record.validation.loss


CODE = """
import torch, helpers
SCALE = 2
def scaled(x):
    return x * SCALE
class Mine(helpers.Attention):
    shift = 1
    def score(self, state, power=1):
        return scaled(super().score(state)) ** power + self.shift
"""


def label_of(code, from_a_file=True):
    path = Path(f"idea{len(list(Path().glob('idea*')))}.py").absolute()
    if from_a_file:
        path.write_text(code)
    exec(compile(code, path, "exec"), names := {"__name__": "idea"})
    return own.label(names["Mine"])


@pytest.mark.parametrize("from_a_file", [True, False])
def test_the_label_follows_the_code_and_what_it_reads_but_not_comments(from_a_file):
    edits = [("= 2", "= 3"), ("x *", "x +"), ("t = 1", "t = 2"), ("r=1", "r=2"), ("+ s", "- s")]
    labels = [label_of(code, from_a_file) for code in (CODE, *(CODE.replace(*e) for e in edits))]
    assert len(set(labels)) == len(labels)
    commented = CODE.replace("        return", "        # A remark.\n\n        return")
    assert label_of(commented, from_a_file) == labels[0]


def test_the_label_is_the_same_in_another_process():
    Path("script.py").write_text(CODE + "print(helpers.Config(attention=Mine).attention)")
    done = subprocess.run(
        [sys.executable, "script.py"], env={"PYTHONPATH": ROOT}, capture_output=True
    )
    assert done.stdout.decode().strip() == label_of(CODE)


class Transposed(helpers.Attention):
    def forward(self, state):
        c, alpha = super().forward(state)
        return c, alpha.T


class Unmasked(helpers.Attention):
    def forward(self, state):
        alpha = self.score(state).softmax(-1)
        return (alpha[:, None] @ state.h).squeeze(1), alpha


class Peeking(helpers.DeepOutput):
    def forward(self, s, e, c):
        return super().forward(s, e[2].expand_as(e), c)


class Forgetful(helpers.DeepOutput):
    def forward(self, s, e, c):
        return super().forward(s.cumsum(0), e, c)


class Misspelt(helpers.Attention):
    def forward(self, state):
        return state.hidden


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attention": Transposed}, r"shapes: .* should give \[3, 16\] and \[3, 7\], not"),
        ({"attention": Unmasked}, "Unmasked fails the check of padding"),
        ({"output": Peeking}, "Peeking fails the check of look-ahead"),
        ({"output": Forgetful}, "Forgetful fails the check of step-by-step decoding"),
        ({"attention": Misspelt}, "AttributeError: .* no attribute 'hidden'"),
        ({"unit": Sharp}, "Sharp fails .*"),
    ],
)
def test_a_faulty_part_is_refused_before_training(change, message, quick, corpus, tmp_path):
    with pytest.raises(UserError, match=message):
        run(replace(quick, **change), corpus)
    assert not list(tmp_path.iterdir())


def test_the_table_names_the_class_and_keeps_two_versions_apart(quick, corpus):
    base = replace(quick, max_updates=5, validations_per_epoch=1)
    versions = [replace(base, attention=label_of(code)) for code in (CODE, CODE.replace("2", "3"))]
    table = Study(base, corpus).compare(*versions)
    assert list(table.label[1:]) == ["attention=Mine", "attention=Mine'"]


def test_an_edited_model_trains_anew_and_undoing_the_edit_finds_the_old_run(quick, corpus, capsys):
    first, score = run(quick, corpus), helpers.Attention.score
    with pytest.MonkeyPatch.context() as edit:
        edit.setattr(helpers.Attention, "score", lambda self, state: score(self, state) * 1.0)
        assert not run(quick, corpus).trained_now  # it computes the same

        edit.setattr(helpers.Attention, "score", lambda self, state: score(self, state) * 1.1)
        second = run(quick, corpus)
        assert (second.trained_now, second.folder.name) == (True, f"{first.folder.name}-2")
        assert "Training anew" in capsys.readouterr().err
        assert run(quick, corpus).folder == second.folder
        assert "other code" in load("rnnsearch").name
        with pytest.raises(UserError, match="are whole, but the model's code has changed"):
            load(first.folder).translator.translate(["Ein Mann."])
    assert outcome(run(quick, corpus)) == outcome(first)


def test_a_changed_model_is_not_blamed_on_a_file_even_without_a_fingerprint(
    quick, corpus, monkeypatch
):
    done, build = run(quick, corpus), helpers.Attention.__init__
    (done.folder / "fingerprint.json").unlink()
    monkeypatch.setattr(
        helpers.Attention,
        "__init__",
        lambda self, n: (build(self, n), self.add_module("new", nn.Linear(1, 1)))[0],
    )
    with pytest.raises(UserError, match="the model's code has changed"):
        load(done.folder).translator.translate(["Ein Mann."])
    record = json.loads((done.folder / "run.json").read_bytes())
    record["config"]["gone"] = 1
    (done.folder / "run.json").write_text(json.dumps(record))
    with pytest.raises(UserError, match=r"of other code than this\. Unknown setting 'gone'"):
        load(done.folder)


def test_a_fingerprint_leaves_the_random_state_alone(config):
    before = torch.get_rng_state()
    assert probes.fingerprint(config) == probes.fingerprint(replace(config, seed=1))
    assert torch.equal(before, torch.get_rng_state())


def test_a_label_never_stands_for_other_code_than_would_run():
    (path := Path("mine.py").absolute()).write_text(CODE)
    exec(compile(CODE, path, "exec"), names := {"__name__": "mine"})
    before = own.label(names["Mine"])
    names["SCALE"] = 3
    with pytest.raises(UserError, match="a global value that it reads, has changed"):
        own.find(before)
    names["SCALE"] = 2
    path.write_text(edited := CODE.replace("x *", "x +"))  # but it is not imported again
    assert own.label(names["Mine"]) != label_of(edited)


def test_an_edited_way_of_combining_is_noticed(monkeypatch):
    monkeypatch.setattr(Ensemble, "forward", lambda self, *batch: self.members[0](*batch))
    assert not load("best").fits_the_code
