"""A drawing of RNNsearch at work on a real sentence."""

from itertools import pairwise
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

from helpers.report.plots import PALETTE, subplots
from helpers.translator import Alignment

ENCODER, ATTENTION, DECODER = PALETTE[2], PALETTE[1], PALETTE[0]


def plot_model(alignment: Alignment, word: str) -> Figure:
    """The step that writes `word`. The lines into the context are as wide as their weights."""
    written, source, weights = alignment
    i, middle = written.index(word), (len(source) - 1) / 2
    figure, [axes] = subplots(f"RNNsearch writes “{word}”", (1.3 * len(source), 5.4))
    axes.set(xlim=(-0.6, len(source) - 0.4), ylim=(-0.4, 5.4), xticks=[], frame_on=False)
    axes.set_yticks(range(6), ["Source", "Encoder", "Scores", "Weights", "Decoder", "Output"])
    axes.grid(False)

    def node(x: float, y: float, label: str, colour: Any = (1, 1, 1)) -> Text:
        box = {"boxstyle": "round", "facecolor": [0.7 + 0.3 * c for c in colour], "ec": colour}
        return axes.text(x, y, label, ha="center", va="center", bbox=box, size=12, zorder=4)

    def arrow(start: Text, end: Text, **style: Any) -> None:
        style = {"arrowstyle": "-|>", "color": "0.3", "patchB": end.get_bbox_patch()} | style
        axes.annotate("", end.get_position(), start.get_position(), arrowprops=style)

    old, context = node(0, 4, "$s_{i-1}$", DECODER), node(middle, 4, "context $c_i$", ATTENTION)
    new, last = node(2 * middle, 4.5, "$s_i$", DECODER), node(0, 5, ["<sos>", *written][i])
    annotations = [node(j, 1, f"$h_{{{j + 1}}}$", ENCODER) for j in range(len(source))]
    for j, (token, h, alpha) in enumerate(zip(source, annotations, weights[i], strict=True)):
        score, weight = node(j, 2, f"$e_{{i,{j + 1}}}$", ATTENTION), node(j, 3, f"{alpha:.2f}")
        for start, end in pairwise([node(j, 0, token), h, score, weight]):
            arrow(start, end)
        arrow(old, score, color=DECODER, alpha=0.3, connectionstyle="arc3,rad=0.15")
        arrow(weight, context, arrowstyle="-", color=ATTENTION, linewidth=0.3 + 14 * alpha)
    for start, end in pairwise(annotations):
        arrow(start, end, arrowstyle="<|-|>", patchA=start.get_bbox_patch())
    for start, end in (old, new), (last, new), (context, new), (new, node(2 * middle, 5.2, word)):
        arrow(start, end)
    return figure
