"""Finding, naming, extending and combining runs."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from support import Mine, outcome

import helpers
from helpers import Config, UserError, collate, extend, find, load, my_runs, run
from helpers.training import Point, Progress


def test_a_run_trains_once_and_repeats_whatever_ran_between(either, corpus):
    assert find(either, corpus) is None
    first = run(either, corpus)
    run(replace(either, seed=1, max_updates=1), corpus)
    found = run(either, corpus)
    again = run(either, corpus, retrain=True)
    assert [each.trained_now for each in (first, found, again)] == [True, False, True]
    assert (
        outcome(first)
        == outcome(found)
        == outcome(again)
        == outcome(load(first.folder))
    )


@pytest.mark.parametrize("bits", [16, 8])
def test_the_best_weights_are_kept_and_scored_as_stored(quick, corpus, bits):
    done = load(run(replace(quick, weight_bits=bits, learning_rate=1.5), corpus).folder)
    loss = done.translator.loss(done.translator.encode(corpus.validation))
    assert loss == pytest.approx(done.record.validation.loss, abs=1e-6)
    assert loss == pytest.approx(
        done.record.progress.best.valid_loss, abs=0.5**bits * 16 + 0.01
    )


def test_with_drive_no_call_needs_to_name_the_folder(brief, corpus, monkeypatch):
    monkeypatch.setenv("RUNS_DIR", "drive/MyDrive/runs")
    done = extend(run(brief, corpus, name="my idea"), 1, corpus)
    helpers.Study(brief, corpus).compare()
    helpers.show_figure(helpers.plots.plot_training({"mine": done}), "curves")
    assert load("my idea").config == brief
    assert len(my_runs()) == 4
    assert list(Path().iterdir()) == [Path("drive")]


def test_a_name_moves_and_every_listed_name_loads(brief, corpus):
    run(brief, corpus, name="idea")
    run(replace(brief, attention=Mine), corpus, name=" idea ")
    table = my_runs()
    assert [str(load(name).folder) for name in table.name] == list(table.folder)
    assert "attention=Mine" in table.set_index("name")["against BASE"]["idea"]
    for name in "rnnsearch", "dot", "ablations/dot":
        with pytest.raises(UserError, match="recorded run's name"):
            run(brief, corpus, name=name)
    with pytest.raises(UserError, match=r"idea, .*rnnsearch"):
        load("ideas")


def test_a_run_needs_its_own_parts_as_they_were_and_no_unedited_ones(brief, corpus):
    done = run(replace(brief, attention=Mine, edits=(helpers.Encoder,)), corpus)
    assert load(done.folder, Mine).translator.translate(["Ein Mann."])
    with pytest.raises(UserError, match="needs your Mine"):
        load(done.folder).translator  # noqa: B018
    changed = type("Mine", (Mine,), {"score": lambda self, state: 99 * state.h.sum(-1)})
    with pytest.raises(UserError, match="code has changed"):
        load(done.folder, changed).translator  # noqa: B018


def test_only_a_run_that_never_improved_learnt_nothing(brief, corpus, capsys):
    done = run(replace(brief, learning_rate=50), corpus)
    assert "learnt nothing" in capsys.readouterr().err
    overfit = [Point(n, n, 0, loss, None) for n, loss in enumerate([4, 2, 5])]
    replace(done, record=replace(done.record, progress=Progress(curve=overfit)))
    assert not capsys.readouterr().err


def test_extending_goes_on_from_the_parent_once(quick, corpus):
    parent = run(quick, corpus)
    longer = extend(parent, 1, corpus)
    curve = longer.record.progress.curve
    start = curve[len(parent.record.progress.curve)]
    assert start.valid_loss == pytest.approx(parent.record.validation.loss, abs=1e-5)
    assert (start.update, curve[-1].update) == (20, 30)
    assert not extend(parent, 1, corpus).trained_now
    with pytest.raises(UserError, match="corpus that it was trained on"):
        extend(parent, 1, corpus.fraction(0.5))


def test_an_ensemble_is_the_mean_of_its_members_as_they_now_are(brief, corpus):
    members = brief, replace(brief, architecture="transformer", layers=1)
    both = load(run(Config(members=members), corpus).folder).translator
    source, target = collate(both.encode(corpus.test))
    each = [
        run(one, corpus).translator.model(source, target).softmax(-1) for one in members
    ]
    torch.testing.assert_close(both.model(source, target).exp(), sum(each) / 2)
    assert not run(Config(members=members), corpus).trained_now
