"""Diagrams of the model: one step of RNNsearch, and the gated unit."""

from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from helpers.errors import UserError
from helpers.report.figures import BLUE, GREEN, ORANGE, Colour, literal, subplots
from helpers.translator import Alignment

ROWS = ["Source", "Encoder", "Scores", "Weights", "Context", "Decoder", "Last word"]


def plot_model(alignment: Alignment, word: str) -> Figure:
    """The step that writes `word`. A line into the context is as wide as its weight."""
    written, source, attention = alignment
    if word not in written:
        raise UserError(f"The model did not write {word!r}, but: {' '.join(written)}")
    i = written.index(word)
    n = len(source)
    figure, [axes] = subplots(f"RNNsearch writes “{word}”", (2.5 + n, 5.8))
    axes.set(xlim=(-1.5, n - 0.4), ylim=(-0.4, 6.5))
    axes.set(xticks=[], frame_on=False)
    axes.set_yticks(range(len(ROWS)), ROWS)
    axes.grid(False)

    middle = (n - 1) / 2
    old = _node(axes, -1, 5, "$s_{i-1}$", BLUE)
    new = _node(axes, middle, 5, "$s_i$", BLUE)
    context = _node(axes, middle, 4, "$c_i$", ORANGE)
    last = _node(axes, middle, 6.1, "$y_{i-1}$\n" + literal(["<sos>", *written][i]))
    output = _node(axes, n - 1, 5, "$y_i$\n" + literal(word))
    for start in old, last, context:
        _arrow(axes, start, new)
    for start in new, last, context:
        _arrow(axes, start, output)
    # The old state enters every score, so one arrow leads to a band behind them all.
    axes.barh(2, n, height=0.7, left=-0.5, color=BLUE, alpha=0.2)
    band = axes.text(-0.5, 2, "")
    _arrow(axes, old, band, connectionstyle="angle,angleA=90,angleB=0")

    annotations = []
    for j, alpha in enumerate(attention[i]):
        token = _node(axes, j, 0, literal(source[j]))
        annotation = _node(axes, j, 1, f"$h_{{{j + 1}}}$", GREEN)
        score = _node(axes, j, 2, f"$e_{{i,{j + 1}}}$", ORANGE)
        weight = _node(axes, j, 3, f"{alpha:.2f}")
        _arrow(axes, token, annotation, score, weight)
        width = 0.3 + 14 * alpha
        _arrow(axes, weight, context, arrowstyle="-", color=ORANGE, linewidth=width)
        annotations.append(annotation)
    _arrow(axes, *annotations, arrowstyle="<|-|>")
    return figure


def plot_unit() -> Figure:
    """The gated unit: the old state's two ways into the new one, and their gates."""
    figure, [axes] = subplots("The gated unit", (8, 3))
    axes.set(xlim=(-0.3, 3.6), ylim=(-0.4, 2.4))
    axes.set_axis_off()
    old = _node(axes, 0, 2, "old state\n$s$", BLUE)
    seen = _node(axes, 0.8, 1, r"$r \circ s$", BLUE)
    proposal = _node(axes, 1.9, 1, "proposal $\\tilde{s}$", BLUE)
    new = _node(axes, 3, 2, "new state\n$(1 - z) \\circ s + z \\circ \\tilde{s}$", BLUE)
    reset = _node(axes, 0.8, 0, "reset gate $r$,\nfrom $s$ and the word", ORANGE)
    word = _node(axes, 1.9, 0, "the word")
    update = _node(axes, 3, 0, "update gate $z$,\nfrom $s$ and the word", ORANGE)
    _arrow(axes, old, seen, proposal, new)
    _arrow(axes, old, new)
    _arrow(axes, reset, seen)
    _arrow(axes, word, proposal)
    _arrow(axes, update, new)
    return figure


def _node(
    axes: Axes, x: float, y: float, label: str, colour: Colour = (1, 1, 1)
) -> Text:
    pale = [0.7 + 0.3 * channel for channel in colour]
    box = {"boxstyle": "round", "facecolor": pale, "edgecolor": colour}
    node = axes.text(x, y, label, ha="center", va="center", bbox=box, size=12)
    node.set_zorder(4)  # above the arrows
    return node


def _arrow(axes: Axes, *path: Text, **style: Any) -> None:
    """An arrow from each node of the path to the next, between their boxes' edges."""
    for start, end in pairwise(path):
        boxes = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
        look = {"arrowstyle": "-|>", "color": "0.3", **boxes, **style}
        axes.annotate("", end.get_position(), start.get_position(), arrowprops=look)
