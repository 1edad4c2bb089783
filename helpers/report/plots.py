"""The theme, and figures of runs and of the model. Each is returned, and not shown or saved."""

from collections.abc import Mapping
from itertools import pairwise
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from helpers.store.runs import Run
from helpers.translator import Alignment

PALETTE = sns.color_palette("colorblind")
COLOURS = {"rnnsearch": PALETTE[0], "rnnencdec": PALETTE[3], "paper": PALETTE[1]}
ENCODER, ATTENTION, DECODER = PALETTE[2], PALETTE[1], PALETTE[0]
VERDICTS = {"better": PALETTE[2], "worse": PALETTE[3], "none detected": "grey"}


def use_theme() -> None:
    sns.set_theme(style="whitegrid", palette=PALETTE, font="DejaVu Sans", font_scale=0.9)


def subplots(title: str, size: Any, *grid: int, **options: Any) -> tuple[Figure, list[Axes]]:
    figure, axes = plt.subplots(*grid, figsize=size, layout="constrained", squeeze=False, **options)
    plt.close(figure)  # or a notebook would show it a second time
    figure.suptitle(title, fontweight="bold", parse_math=False)
    return figure, list(axes.flat)


def plot_training(runs: Mapping[str, Run]) -> Figure:
    """Every run's losses on one pair of axes, and its validation BLEU on another."""
    figure, (loss, bleu) = subplots("Training curves", (11, 4.4), 1, 2, sharex=True)
    for position, (name, run) in enumerate(runs.items()):
        colour = COLOURS.get(name, PALETTE[4 + position % 6])
        curve = pd.DataFrame(run.record.progress.curve[1:]).set_index("update")
        loss.plot(curve.train_loss, "--", curve.valid_loss, "-", color=colour)
        bleu.plot(curve.greedy_bleu.dropna(), ".-", color=colour, clip_on=False)
        for axes in loss, bleu:
            end, text = axes.lines[-1].get_xydata()[-1], f" {fill(name, 20)}"  # type: ignore[index]
            axes.annotate(text, end, color=colour, va="center", parse_math=False)
            axes.set(xlabel="Updates (iterations)", xmargin=0.18)
    loss.set(title="Loss: validation solid, training dashed", ylabel="Loss per token", xlim=0)
    bleu.set(title="Validation BLEU, greedy search", ylabel="Course BLEU")
    bleu.set_ylim(0, max(1, bleu.get_ylim()[1]))
    return figure


def plot_forest(table: pd.DataFrame) -> Figure:
    """From `Study.compare` or `Study.everything`, whose first row is the base."""
    base, variants = table["course BLEU"].iloc[0], table.iloc[1:].to_dict("records")
    variants.sort(key=lambda variant: abs(variant["change"].value))
    title = f"Every variant against the base ({base:.1f}), with 95% intervals"
    figure, [axes] = subplots(title, (10, 1.6 + 0.36 * len(variants)))
    for row, variant in enumerate(variants):
        (value, low, _), colour = variant["change"], VERDICTS[variant["verdict"]]
        axes.barh(row, value, xerr=value - low, color=colour)
    rows, labels = range(len(variants)), [fill(variant["variant"], 55) for variant in variants]
    axes.set_yticks(rows, labels, parse_math=False)
    axes.secondary_yaxis("right").set_yticks(rows, [str(each["change"]) for each in variants])
    axes.set_xlabel("Change in validation course BLEU. Grey: none detected")
    if left_out := table.attrs.get("left out"):
        axes.set_title(f"Your runs of another budget, corpus or code are left out: {left_out}")
    return figure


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
