"""The theme, and figures of runs. Each function returns its figure, and neither shows nor saves."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from helpers.store.runs import Run

PALETTE = sns.color_palette("colorblind")
COLOURS = {"rnnsearch": PALETTE[0], "rnnencdec": PALETTE[3], "paper": PALETTE[1]}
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
    axes.set_yticks(
        range(len(variants)), [fill(v["variant"], 55) for v in variants], parse_math=False
    )
    axes.secondary_yaxis("right").set_yticks(
        axes.get_yticks(), [str(v["change"]) for v in variants]
    )
    axes.set_xlabel("Change in validation course BLEU. Grey: none detected")
    if left_out := table.attrs.get("left out"):
        axes.set_title(f"Your runs of another budget, corpus or code are left out: {left_out}")
    return figure
