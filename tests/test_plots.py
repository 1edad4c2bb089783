"""Figures and tables show what they are given, and text stays text."""

from io import BytesIO
from pathlib import Path
from unittest.mock import patch

import matplotlib
import numpy as np
import pandas as pd
import pytest

from helpers import UserError, load, plots, show_figure, show_table


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_a_known_alignment_lands_on_its_words_and_is_ringed():
    attention = np.eye(3)[[2, 0]]
    maps = {"": (["x", "y"], ["a", "b", "c"], attention)}
    axes = plots.plot_alignments(maps, ring=["x"]).axes[0]
    assert (labels(axes.xaxis), labels(axes.yaxis)) == (["a", "b", "c"], ["x", "y"])
    np.testing.assert_equal(axes.images[0].get_array().data, attention)
    assert axes.lines[0].get_xydata().tolist() == [[2, 0]]
    with pytest.raises(UserError, match="target by source"):
        plots.plot_attention(["x", "y"], ["a", "b", "c"], attention)


def test_cells_are_squares_of_one_size_and_labels_fit_whatever_their_length():
    long = "<unk> → Gebrauchsanweisung"
    shapes = (3, 9), (12, 2), (5, 5)
    maps = {str(T): ([long] * T, [long] * S, np.ones((T, S))) for T, S in shapes}
    figure = plots.plot_alignments(maps)
    figure.draw_without_rendering()
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    for axes, box, (T, S) in zip(figure.axes, boxes, shapes, strict=False):
        assert axes.bbox.size / figure.dpi == pytest.approx(
            plots.CELL * np.array([S, T])
        )
        assert box.count_overlaps(boxes) == 1
        assert figure.bbox.count_contains(box.corners()) == 4


def test_a_transformers_three_kinds_of_maps():
    translator = load("transformer").translator
    figure = plots.plot_layers(
        "Zwei Hunde.", translator, encoder=[1, 2], decoder=3, cross=1
    )
    assert len(figure.axes) == 17
    assert not np.triu(figure.axes[8].images[0].get_array(), 1).any()
    with pytest.raises(UserError, match="no cross layer 4"):
        plots.plot_layers("Zwei Hunde.", translator, cross=4)


def test_training_curves_take_a_run_or_plain_lists():
    curve = load("rnnsearch").record.progress.curve
    *_, valid = plots.plot_training({"a": load("rnnsearch")}).axes[0].lines
    assert valid.get_xydata().tolist() == [[p.update, p.valid_loss] for p in curve[1:]]
    losses = [4, 3, 2, 1], [3.5, 1.5]
    for figure in plots.plot_training(*losses), plots.plot_training({"mine": losses}):
        training, valid = figure.axes[0].lines
        assert list(training.get_xdata()) == [1, 2, 3, 4]
        assert valid.get_xydata().tolist() == [[2, 3.5], [4, 1.5]]


@pytest.mark.parametrize("values", [["additive", "dot"], [0.008, 3, 0.0001, 0.001]])
def test_a_sweep_of_any_values_has_a_tick_of_its_own_for_each(values):
    columns = ["course BLEU", "change", "change low", "change high"]
    table = pd.DataFrame({"setting": values} | dict.fromkeys(columns, 1.0))
    axes = plots.plot_sweeps(table).axes[0]
    assert labels(axes.xaxis) == list(map(str, sorted(table.setting)))
    assert set(np.diff(axes.get_xticks())) == {1}


def test_a_later_font_serves_and_dollars_are_no_formula():
    with matplotlib.rc_context({"font.family": "cmr10"}):
        assert plots.literal("$я$") == r"\$U+044F\$"
    with matplotlib.rc_context({"font.family": ["cmr10", "DejaVu Sans"]}):
        assert plots.literal("я") == "я"
    plots.plot_attention([r"$\bad$"], ["$"], np.ones((1, 1))).savefig(BytesIO())


@pytest.mark.parametrize(
    ("name", "path", "start"),
    [
        ("report/a.png", "report/a.png", b"\x89PNG"),
        ("a.pdf", "a.pdf", b"%PDF"),
        ("rate 0.5", "runs/figures/rate 0.5.png", b"\x89PNG"),
    ],
)
def test_a_figure_is_saved_where_it_is_named(name, path, start):
    show_figure(plots.plot_training([1, 2], [2]), name)
    assert Path(path).read_bytes().startswith(start)


def test_a_table_joins_intervals_and_keeps_text_and_typed_numbers():
    table = pd.DataFrame(
        {
            "text": ["<unk> $5", "x" * 200],
            "rate": [0.0001, 3],
            "count": [12_345_678, 1],
            "X": [1.234, -0.01],
            "X low": [1, np.nan],
            "X high": [2, np.nan],
        }
    )
    with patch("helpers.tables.display") as display:
        show_table(table)
    html = display.call_args.args[0]["text/html"].replace("\N{NO-BREAK SPACE}", " ")
    for cell in (
        "&lt;unk&gt; $5",
        "x" * 200,
        "0.0001",
        "12,345,678",
        "1.2 [1.0, 2.0]",
        "0.0",
    ):
        assert f">{cell}</td>" in html
    assert "low" not in html
