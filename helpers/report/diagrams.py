"""Drawings of the two models, and of a real beam."""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from helpers.batching import pad
from helpers.report.plots import PALETTE, subplots
from helpers.search import grow
from helpers.text import EOS, PAD
from helpers.translator import Translator

ENCODER, ATTENTION, DECODER = PALETTE[2], PALETTE[1], PALETTE[0]


def _node(
    axes: Axes, x: float, y: float, label: str, colour: tuple[float, ...] = (1, 1, 1), **style: Any
) -> Text:
    box = {"boxstyle": "round,pad=0.35", "facecolor": (*colour, 0.25), "edgecolor": colour}
    style.setdefault("fontsize", 12)
    return axes.text(x, y, label, ha="center", va="center", bbox=box, **style)


def _arrow(axes: Axes, start: Text, end: Text, bend: float = 0.0) -> None:
    style = {"arrowstyle": "-|>", "color": "0.3", "connectionstyle": f"arc3,rad={bend}"}
    ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
    axes.annotate("", end.get_position(), start.get_position(), arrowprops={**style, **ends})


def plot_model() -> Figure:
    figure, [axes] = subplots("RNNsearch writes word i", (9, 5.4))
    axes.set(xlim=(-2.6, 8), ylim=(-0.4, 7.4))
    axes.set_axis_off()
    node, arrow = partial(_node, axes), partial(_arrow, axes)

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
    for y in 0, 2.8, 3.7:
        node(6, y, "…")

    old, new = node(1, 5.8, "$s_{i-1}$", DECODER), node(4.6, 5.8, "$s_i$", DECODER)
    query = node(1, 4.7, "scores $e_{ij}$, softmax", ATTENTION)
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


def plot_transformer() -> Figure:
    figure, [axes] = subplots(
        "The Transformer: each dashed box is a layer, and is repeated", (9, 5)
    )
    axes.set(xlim=(0, 10), ylim=(-0.5, 6.5))
    axes.set_axis_off()
    stacks = {
        2.3: [
            ("Source tokens", (1, 1, 1)),
            ("Embedding + position", ENCODER),
            ("Self-attention", ATTENTION),
            ("Feed-forward", ENCODER),
        ],
        7.5: [
            ("Output so far", (1, 1, 1)),
            ("Embedding + position", DECODER),
            ("Self-attention, future hidden", ATTENTION),
            ("Cross attention", ATTENTION),
            ("Feed-forward", DECODER),
            ("Softmax: the next token", DECODER),
        ],
    }
    nodes = []
    for (x, stack), name in zip(stacks.items(), ("Encoder", "Decoder"), strict=True):
        nodes.append([_node(axes, x, 1.2 * y, *part) for y, part in enumerate(stack)])
        for start, end in pairwise(nodes[-1]):
            _arrow(axes, start, end)
        height = 1.2 * (len(stack[2:5]) - 0.1)
        axes.add_patch(Rectangle((x - 2, 1.85), 4, height, fill=False, color="0.4", linestyle="--"))
        axes.text(x - 1.9, 1.55, name, fontweight="bold", va="center")
    _arrow(axes, nodes[0][3], nodes[1][3])
    axes.text(4.9, 3.7, "keys and\nvalues of the\nlast layer", ha="center", va="bottom")
    return figure


@torch.inference_mode()
def plot_beam(sentence: str, translator: Translator, width: int = 3) -> Figure:
    """Every hypothesis that the search kept, as a tree. The winner's path is coloured."""
    source = pad([translator.source.encode(sentence)], translator.device)
    beams, [winner] = (
        list(grow(translator.model.eval(), source, width)),
        translator.search([sentence], width),
    )
    size = 1.1 * len(beams) + 1, 1.3 + 0.8 * width
    figure, [axes] = subplots(f"A beam of {width} on “{sentence}”: summed log-probabilities", size)
    axes.set(xlim=(-0.4, len(beams) + 0.5), ylim=(width - 0.5, -0.5), xlabel="Step", ylabel="Rank")
    axes.set(xticks=range(1, len(beams) + 1), yticks=range(width), yticklabels=range(1, width + 1))
    axes.grid(False)
    node = partial(_node, axes, fontsize=9, parse_math=False)
    nodes: dict[tuple[int, ...], Text] = {(): node(0, 0, "<sos>", DECODER)}
    for step, beam in enumerate(beams, start=1):
        rows = zip(beam.scores[0].tolist(), beam.tokens[0, :, 1:].tolist(), strict=True)
        live = sorted((row for row in rows if row[1][-1] != PAD), reverse=True)
        for rank, (score, ids) in enumerate(live):
            label = f"{translator.target.lookup_tokens(ids)[-1]}\n{score:.2f}"
            label += f"\nmean {score / step:.2f}" * (ids[-1] == EOS)
            colour = DECODER if ids == winner[:step] else (0.7, 0.7, 0.7)
            nodes[tuple(ids)] = node(step, rank, label, colour)
            _arrow(axes, nodes[tuple(ids[:-1])], nodes[tuple(ids)])
    return figure
