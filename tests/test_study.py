"""A study's rows, and its verdicts against SciPy's test and simulated runs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import Mine

import helpers
from helpers import Study, course_bleu, run
from helpers.study import judge


@pytest.fixture
def study(brief, corpus):
    return Study(brief, corpus)


def test_rows_have_the_callers_names_or_their_settings_and_all_finished_seeds(
    study, brief, corpus
):
    mine = replace(brief, attention=Mine)
    study.compare(mine, seeds=2)
    table = study.compare({"halved": mine}, replace(brief, dropout=0.4), brief)
    assert list(table.variant) == ["base", "halved", "dropout=0.4", "base"]
    assert [len(each.split()) for each in table["by seed"][:3]] == [3, 2, 1]
    assert table.verdict[3] == "the same as the base"
    runs = [run(replace(mine, seed=seed), corpus) for seed in (1234, 1235)]
    assert table.run[1] == runs[0].name
    assert table.loss[1] == np.mean([each.record.validation.loss for each in runs])
    assert list(study.everything().variant) == ["base", "halved", "dropout=0.4"]


class Seq2Seq(helpers.Seq2Seq):
    def forward(self, source, target):
        return super().forward(source, target) * (2 if self.training else 1)


def whole(config, sources, targets):
    return helpers.build_model(
        replace(config, model=None, hidden_dim=8), sources, targets
    )


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({}, {"layers": 2}),
        ({}, {"epochs": 50}),
        ({"dropout": 0}, {"consistency": 1}),
        ({"wiring": "authors"}, {"readout": "previous"}),
        ({"teacher_forcing": 0.5}, {"edits": (Seq2Seq,)}),
        ({"model": whole}, {"hidden_dim": 16}),
    ],
)
def test_a_variant_without_effect_is_reported_and_not_trained(
    brief, corpus, base, change
):
    base = replace(brief, **base, max_updates=1)
    table = Study(base, corpus).compare(replace(base, **change))
    assert table.verdict[1] in ("no effect, so not trained", "the same as the base")
    assert len(helpers.my_runs()) == 3


@pytest.mark.parametrize(
    "change",
    [
        {"clip_norm": 50},
        {"batch_size": 15},
        {"hidden_dim": 9},
        {"seed": 7},
        {"edits": (Seq2Seq,)},
    ],
)
def test_a_small_effect_is_one(brief, corpus, change):
    jobs = [
        helpers.runs.Job.of(each, corpus, None)
        for each in (brief, replace(brief, **change))
    ]
    assert not helpers.runs.Job.has_no_effect(*jobs)


def test_unasked_it_trains_nothing_and_its_tables_and_plots_say_so(brief, corpus):
    study = Study(brief, corpus, train=False)
    table = study.sweep("dropout", 0.1, 0.3)
    assert list(table.verdict) == ["not trained"] * 2
    helpers.show_comparison(table, "loss")
    helpers.show_table(study.alignment(brief), "variant", "peak weight")
    assert helpers.plots.plot_sweeps(table).axes
    assert helpers.plots.plot_forest(study.everything()).axes
    assert not Path("runs").exists()


def test_a_base_given_as_a_function_follows_an_edit(brief, corpus):
    page = {"base": brief}
    study = Study(lambda: page["base"], corpus)
    before = study.sweep("dropout", 0.3)
    page["base"] = replace(brief, attention=Mine)
    assert len(study.everything()) == 1
    assert study.sweep("dropout", 0.3).loss[0] != before.loss[0]


def test_recorded_rows_have_the_scores_of_their_translations(multi30k):
    study = Study(helpers.BASE, multi30k, train=False)
    table = study.sweep("teacher_forcing", 0, 1)
    texts = helpers.load("forcing-0").record.validation.translations["beam"]
    bleu = course_bleu(texts, [pair.target for pair in multi30k.validation])
    assert table["by seed"][1].startswith(f"{bleu.value:.1f}, ")
    assert (table.run[1], table.verdict[1]) == ("forcing-0", "worse")
    assert list(replace(study, retrain=True).compare().verdict) == ["not trained"]


def without_sentence_luck(scores):
    return np.repeat(np.array(scores, float)[:, None], 50, axis=1)


@pytest.mark.parametrize("new", [[41.0], [41, 42.5], [39, 43, 41.2]])
def test_with_seeds_alone_it_is_students_interval(new):
    old = [40, 40.4, 39.8]
    expected = stats.ttest_ind(new, old).confidence_interval()
    judged = judge(without_sentence_luck(new), without_sentence_luck(old))
    assert [judged["change low"], judged["change high"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("seeds", "gain", "verdict"),
    [
        (1, 1, "perhaps better"),
        (1, -1, "perhaps worse"),
        (2, 1, "better"),
        (2, 0, "none detected"),
    ],
)
def test_one_seed_earns_perhaps_at_most(seeds, gain, verdict):
    assert judge(np.full((seeds, 9), gain), np.zeros((3, 9)))["verdict"] == verdict


@pytest.mark.parametrize("seed_luck", [0, 0.5, 1])
def test_equal_systems_are_seldom_called_different(seed_luck):
    rng = np.random.default_rng(0)
    trials = rng.normal(0, 0.35, (1000, 6, 201))  # the luck of the sentences
    trials[..., 0] += rng.normal(0, seed_luck, (1000, 6))
    trials[..., 1:] += trials[..., :1]  # resampling shows only the sentences' luck
    alarms = [
        judge(runs[:3], runs[3:])["verdict"] != "none detected" for runs in trials
    ]
    assert np.mean(alarms) < 0.08
