"""A wrong, idle or absurd setting gets one line that names it."""

from dataclasses import replace

import pytest
from pydantic import ValidationError

from helpers import BASE, TRANSFORMER, UserError, run
from helpers.store.results import EXPERIMENTS
from helpers.store.settings import ignored, name_of
from helpers.store.systems import RNNSEARCH, STEPS, SYSTEMS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dropout": 1.5}, "Cannot set dropout=1.5: Input should be less than 1."),
        ({"droput": 0.1}, "Unknown setting 'droput'. Did you mean 'dropout'?"),
        ({"hidden_size": 9}, "Did you mean 'hidden_dim'?"),
        ({"attention": "bilinear"}, "'general' or 'coverage', or a class of your own."),
        ({"subwords": 90_000_000_000}, "less than or equal to 1000000."),
        ({"hidden_dim": 1_000_000}, "less than or equal to 32768."),
        ({"dropout": float("nan")}, "Cannot set dropout=nan"),
    ],
)
def test_a_wrong_setting_is_one_line_and_still_pydantics_error(change, message):
    with pytest.raises(ValidationError) as caught:
        replace(BASE, **change)
    [line] = caught.value._render_traceback_()
    assert message in line
    assert "\n" not in line
    assert isinstance(caught.value, UserError)
    assert caught.value.errors()[0]["loc"] == (*change,)


def test_too_many_parameters_are_refused_before_any_is_made(quick, corpus, tmp_path):
    with pytest.raises(UserError, match="the limit is 500,000,000"):
        run(replace(quick, hidden_dim=30_000), corpus)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("base", "change"),
    [
        (BASE, {"heads": 8}),
        (TRANSFORMER, {"wiring": "authors"}),
        (TRANSFORMER, {"min_freq": 5}),
        (replace(BASE, architecture="rnnencdec"), {"attention": "dot"}),
        (replace(BASE, wiring="authors"), {"readout": "previous"}),
    ],
)
def test_an_idle_setting_is_found(base, change):
    assert ignored(replace(base, **change)).keys() == change.keys()


def test_an_idle_setting_is_named_each_time_and_the_projects_own_have_none(quick, corpus, capsys):
    for _ in range(2):
        run(replace(quick, heads=8, max_updates=5), corpus)
        assert "heads=8 has no effect with architecture=rnnsearch" in capsys.readouterr().err
    assert not any(ignored(each.config) for each in (SYSTEMS | STEPS | EXPERIMENTS).values())


def test_a_name_follows_the_settings():
    assert [name_of(system.config) for system in SYSTEMS.values()] == list(SYSTEMS)
    assert name_of(replace(RNNSEARCH, dropout=0.5)) == "rnnsearch with dropout=0.5"
