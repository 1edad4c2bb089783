"""A drawing of one decoding step of RNNsearch."""

from itertools import pairwise

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from helpers.plots import PALETTE, subplots

ENCODER, ATTENTION, DECODER = PALETTE[2], PALETTE[1], PALETTE[0]


def plot_model() -> Figure:
    figure, [axes] = subplots("RNNsearch writes word i", (9, 5.4))
    axes.set(xlim=(-2.6, 8), ylim=(-0.4, 7.4))
    axes.set_axis_off()

    def node(x: float, y: float, label: str, colour: tuple[float, ...] = (1, 1, 1)) -> Text:
        box = {"boxstyle": "round,pad=0.35", "facecolor": (*colour, 0.25), "edgecolor": colour}
        return axes.text(x, y, label, ha="center", va="center", fontsize=12, bbox=box)

    def arrow(start: Text, end: Text, bend: float = 0.0) -> None:
        style: dict[str, object] = {
            "arrowstyle": "-|>",
            "color": "0.3",
            "connectionstyle": f"arc3,rad={bend}",
        }
        style |= {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
        axes.annotate("", end.get_position(), start.get_position(), arrowprops=style)

    context = node(4.6, 4.7, r"$c_i = \Sigma_j\, \alpha_{ij} h_j$", ATTENTION)
    forward, backward = [], []
    for j, x in ("1", 1.0), ("2", 3.0), ("3", 5.0), ("S", 7.0):
        word = node(x, 0, f"$x_{j}$")
        forward.append(node(x - 0.45, 0.9, rf"$\overrightarrow{{h}}_{j}$", ENCODER))
        backward.append(node(x + 0.45, 1.8, rf"$\overleftarrow{{h}}_{j}$", ENCODER))
        annotation = node(x, 2.8, f"$h_{j}$", ENCODER)
        weight = node(x, 3.7, rf"$\alpha_{{i{j}}}$", ATTENTION)
        for state in forward[-1], backward[-1]:
            arrow(word, state)
            arrow(state, annotation)
        arrow(annotation, weight)
        arrow(weight, context)
    for start, end in [*pairwise(forward), *pairwise(backward[::-1])]:
        arrow(start, end)

    old, new = node(1, 5.8, "$s_{i-1}$", DECODER), node(4.6, 5.8, "$s_i$", DECODER)
    query = node(1, 4.7, "scores every $h_j$", ATTENTION)
    previous, output = (
        node(2.6, 7, "$y_{i-1}$"),
        node(6.4, 7, r"maxout, softmax: $p(y_i)$", DECODER),
    )
    for start, end in (old, new), (old, query), (context, new), (previous, new), (previous, output):
        arrow(start, end)
    arrow(new, output)
    arrow(context, output, bend=0.25)
    axes.add_patch(Rectangle((0.5, 3.35), 7, 0.7, fill=False, color=ATTENTION, linestyle="--"))
    axes.annotate("", (1, 4.03), (1, 4.42), arrowprops={"arrowstyle": "-|>", "color": "0.3"})

    for y, name, colour in (
        (1.8, "Encoder", ENCODER),
        (4.2, "Attention", ATTENTION),
        (6.4, "Decoder", DECODER),
    ):
        axes.text(-2.4, y, name, color=colour, fontsize=13, fontweight="bold", va="center")
    return figure
