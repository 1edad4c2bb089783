"""Draw the notebook's diagrams into figures/diagrams: `python -m tools.diagrams`."""

from itertools import pairwise
from typing import Any

from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from helpers import files, load, translate_sentence
from helpers.plots import BLUE, GREEN, ORANGE, subplots

SENTENCE = "Im Park spielt ein Junge."


def plot_model(name: str, title: str) -> Figure:
    """The step at which a recorded run writes "park", with or without attention."""
    written, source, attention = translate_sentence(SENTENCE, load(name).translator)
    i = written.index("park")
    n = len(source)
    attends = name == "rnnsearch"
    rows = ["Source", "Forward unit", "Context", "Decoder", "Last word"]
    if attends:
        rows[2:2] = "Backward unit", "Annotations", "Scores", "Attention weights"
    figure, [axes] = subplots(title, (3 + n, 0.8 * len(rows)))
    axes.set(xlim=(-1.5, n - 0.4), xticks=[], frame_on=False)
    axes.set_ylim(-0.4, len(rows) - 0.5)
    axes.set_yticks(range(len(rows)), rows)

    y = rows.index("Decoder")
    old = _node(axes, -1, y, "$s_{i-1}$", BLUE)
    new = _node(axes, n / 2, y, "$s_i$", BLUE)
    context = _node(axes, n / 2, y - 1, "$c_i$" if attends else "$c$", ORANGE)
    last = _node(axes, n / 2, y + 1, f"$y_{{i-1}}$: {written[i - 1]}")
    output = _node(axes, n - 1, y, "$y_i$: park")
    for start in old, last, context:
        _arrow(axes, start, new)
    for start in new, last, context:
        _arrow(axes, start, output)

    forwards = []
    backwards = []
    for j, alpha in enumerate(attention[i]):
        token = _node(axes, j, 0, source[j])
        forwards.append(_node(axes, j - 0.2 * attends, 1, "→", GREEN))
        _arrow(axes, token, forwards[j])
        if attends:
            backwards.append(_node(axes, j + 0.2, 2, "←", GREEN))
            annotation = _node(axes, j, 3, f"$h_{j + 1}$", GREEN)
            score = _node(axes, j, 4, f"$e_{{i{j + 1}}}$", ORANGE)
            weight = _node(axes, j, 5, f"{alpha:.2f}")
            _arrow(axes, token, backwards[j], annotation)
            _arrow(axes, forwards[j], annotation, score, weight)
            _arrow(
                axes, weight, context, arrowstyle="-", color=ORANGE, lw=0.3 + 14 * alpha
            )
    _arrow(axes, *forwards, color=GREEN)
    _arrow(axes, *reversed(backwards), color=GREEN)
    if attends:  # the old state enters every score, so its arrow leads to a band
        axes.barh(4, n, height=0.7, left=-0.5, color=BLUE, alpha=0.2)
        _arrow(
            axes,
            old,
            axes.text(-0.5, 4, ""),
            connectionstyle="angle,angleA=90,angleB=0",
        )
    else:
        _arrow(axes, forwards[-1], context, color=ORANGE, lw=3)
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


def _node(axes: Any, x: float, y: float, label: str, colour: str = "white") -> Any:
    pale = [0.7 + 0.3 * channel for channel in to_rgb(colour)]
    box = {"boxstyle": "round", "facecolor": pale, "edgecolor": colour}
    centred = {"ha": "center", "va": "center"}
    return axes.text(x, y, label, bbox=box, size=12, zorder=4, **centred)


def _arrow(axes: Any, *path: Any, **style: Any) -> None:
    """An arrow from each node of the path to the next, between their boxes' edges."""
    for start, end in pairwise(path):
        boxes = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
        look = {"arrowstyle": "-|>", "color": "0.3", **boxes, **style}
        axes.annotate("", end.get_position(), start.get_position(), arrowprops=look)


if __name__ == "__main__":
    folder = files.PROJECT / "figures/diagrams"
    before = plot_model(
        "rnnencdec", "Without attention: the same context for all words"
    )
    before.savefig(folder / "bottleneck.png")
    plot_model("rnnsearch", "RNNsearch writes “park”").savefig(folder / "model.png")
    plot_unit().savefig(folder / "unit.png")
