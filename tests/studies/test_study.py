"""Comparing variants with a base."""

from dataclasses import replace
from pathlib import Path
from statistics import mean

import pytest

from helpers import UserError, plots, run
from helpers.store import runs as records
from helpers.store.ablations import BASE, seeded, with_budget
from helpers.store.results import record
from helpers.store.systems import System
from helpers.studies.study import Study


@pytest.fixture
def study(quick, corpus, tmp_path, monkeypatch):
    """With three seeds of its base, and `dropout=0.3`, recorded."""
    base = replace(quick, max_updates=4, validations_per_epoch=1)
    monkeypatch.setattr(records, "RESULTS", tmp_path / "results")
    for i, config in enumerate([*seeded(base, 3), replace(base, dropout=0.3)]):
        system = System(config, lambda: corpus, group="ablations")
        record({str(i): system}, records.RESULTS, tmp_path / "workers")
    return Study(base, corpus)


def rewrite(study, config, right):
    """Record `config` as translating the validation sentences in `right`, and only those."""
    done = run(config, study.corpus)
    pairs = enumerate(study.corpus.validation)
    texts = [pair.target if i in right else "x " * len(pair.target.split()) for i, pair in pairs]
    outputs = replace(done.record.validation, translations={"beam": texts})
    replace(done.record, validation=outputs).save(done.folder)


def test_an_ablation_is_recorded_without_weights_or_test_scores(study):
    done = run(study.base, study.corpus)
    assert done.folder == records.RESULTS / "ablations" / "0"
    assert not list(done.folder.glob("*.safetensors"))
    assert done.record.test is None


def test_an_unchanged_cell_trains_nothing_and_a_changed_one_only_what_is_new(study, capsys):
    capsys.readouterr()
    recorded, changed = (replace(study.base, dropout=p) for p in (0.3, 0.4))
    assert list(study.compare(recorded).variant) == ["base", "dropout=0.3"]
    assert not capsys.readouterr().out
    assert not Path("runs").exists()

    table = study.compare(recorded, changed)
    assert "in about 1 min on this machine: dropout=0.4\n" in capsys.readouterr().out
    assert [origin.split()[0] for origin in table.origin] == ["Recorded", "Recorded", "Trained"]
    assert [folder.name for folder in Path("runs").iterdir()] == [changed.key(study.corpus.digest)]

    gathered = study.everything()
    assert not capsys.readouterr().out
    assert gathered.drop(columns="origin").equals(table.drop(columns="origin"))
    labels = plots.plot_forest(gathered).axes[0].get_yticklabels()
    assert {label.get_text() for label in labels} == {"dropout=0.3", "dropout=0.4"}


def test_another_length_is_flagged_in_table_and_plot_and_other_corpora_are_left_out(study):
    flag = "(2 updates, not 4)"
    assert flag in study.compare(replace(study.base, max_updates=2)).verdict[1]
    run(replace(study.base, dropout=0.5), study.corpus.fraction(0.9))
    table = study.everything()
    assert list(table.variant) == ["base", "dropout=0.3", "max_updates=2"]
    labels = plots.plot_forest(table).axes[0].get_yticklabels()
    assert f"max_updates=2 {flag}" in [label.get_text() for label in labels]


def test_a_budget_shortens_the_warm_up_too_and_the_full_one_changes_nothing():
    assert with_budget(BASE, BASE.max_updates) == BASE
    assert with_budget(BASE, 250).changes(BASE) == {"max_updates": 250, "warmup_updates": 20}


def test_a_learning_curve_trains_on_nested_shares(study):
    assert list(study.learning_curve(0.5, 0.2).pairs) == [30, 75, 150]
    small, large = (study.corpus.fraction(share) for share in (0.2, 0.5))
    assert set(small.train) < set(large.train)
    assert small.validation == study.corpus.validation


@pytest.mark.parametrize(
    ("bases", "variant", "verdict"),
    [
        ([range(6)] * 3, range(12), "better"),
        ([range(12)] * 3, range(6), "worse"),
        ([range(6)] * 3, range(5, 12), "none detected"),  # inside the interval
        ([range(1), range(12), range(12)], range(12), "none detected"),  # inside the seed spread
    ],
)
def test_a_difference_must_clear_both_kinds_of_noise(study, bases, variant, verdict):
    config = replace(study.base, dropout=0.3)
    for each, right in zip([*seeded(study.base, 3), config], [*bases, variant], strict=True):
        rewrite(study, each, right)
    base, row = study.compare(config).to_dict("records")
    seeds = [float(bleu) for bleu in base["by seed"].split(", ")]
    assert row["verdict"] == verdict
    assert row["base's seed spread"] == pytest.approx(max(seeds) - min(seeds), abs=0.1)
    change = row["change from the base"].value
    assert change == pytest.approx(row["course BLEU"] - mean(seeds), abs=0.05)


def test_steps_end_at_the_base_and_add_up(study):
    config = replace(study.base, dropout=0.3)
    for each in seeded(study.base, 3):
        rewrite(study, each, range(12))
    rewrite(study, config, [])
    table = study.steps(config, study.base)
    assert list(table.variant) == ["dropout=0.3", "base"]
    assert list(table["this step"]) == ["", pytest.approx((100, 100, 100))]
    assert list(table.verdict) == ["", "better"]

    rewrite(study, before := replace(config, dropout=0.4), [])
    assert list(study.steps(before, config).verdict) == ["", "none detected", "better"]


def test_a_variant_can_have_several_seeds_but_not_none(study):
    config = replace(study.base, dropout=0.3)
    assert study.compare(config, seeds=2)["by seed"].str.count(",").tolist() == [2, 1]
    mixed = study.compare(replace(study.base, dropout=0.4), config, seeds={config: 2})
    assert mixed["by seed"].str.count(",").tolist() == [2, 0, 1]
    with pytest.raises(UserError, match="at least one seed"):
        study.compare(config, seeds=0)
