"""The notebook's figures. Each function returns its figure, and neither shows nor saves it."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from helpers.records import Run
from helpers.survey import SIDES, word_counts

PALETTE = sns.color_palette("colorblind")
COLOURS = {
    "rnnsearch": PALETTE[0],
    "paper": PALETTE[1],
    "transformer": PALETTE[3],
    "rnnsearch-subwords": PALETTE[9],
    "RNNsearch-50": PALETTE[0],
    "RNNsearch-30": PALETTE[9],
    "German": PALETTE[4],
    "English": PALETTE[2],
}


def use_theme() -> None:
    sns.set_theme(style="whitegrid", palette=PALETTE, font="DejaVu Sans", font_scale=0.9)


def subplots(
    title: str, size: tuple[float, float], *grid: int, **options: Any
) -> tuple[Figure, list[Axes]]:
    figure, axes = plt.subplots(*grid, figsize=size, layout="constrained", squeeze=False, **options)
    plt.close(figure)  # or a notebook would show it a second time
    figure.suptitle(title, fontweight="bold", parse_math=False)
    return figure, list(axes.flat)


def _colour(name: str, position: int) -> Any:
    """A named system keeps its colour; a reader's own run takes one that none of them has."""
    return COLOURS.get(name, PALETTE[5 + position % 4])


def plot_corpus(data: pd.DataFrame) -> Figure:
    """Lengths, their ratio and word frequencies, from `survey.sentences`."""
    train = data[data.split == "train"]
    title = f"The training split ({len(train):,} pairs)"
    figure, (lengths, ratios, ranks) = subplots(title, (11, 3.5), 1, 3)
    for side, language in SIDES.items():
        style = {"color": COLOURS[language], "label": language}
        sns.histplot(
            train[f"{side}_length"], discrete=True, element="step", alpha=0.3, ax=lengths, **style
        )
        counts = sorted(word_counts(data, side).values(), reverse=True)
        label = f"{language}: {counts.count(1) / len(counts):.0%} seen once"
        ranks.loglog(range(1, len(counts) + 1), counts, color=COLOURS[language], label=label)
    ratio = train.target_length / train.source_length
    sns.histplot(ratio.clip(upper=2), bins=np.arange(0.35, 2.1, 0.1), color="grey", ax=ratios)
    lengths.set(title="Sentence length", xlabel="Tokens", ylabel="Sentences")
    ratios.set(title=f"Length ratio (mean {ratio.mean():.2f})", ylabel="Pairs")
    ratios.set(xlabel="English tokens / German tokens, capped at 2")
    ranks.set(title="Word frequency", xlabel="Rank", ylabel="Occurrences", ylim=(None, 1e6))
    lengths.legend()
    ranks.legend(fontsize="small", loc="upper right")
    return figure


def plot_training(runs: Mapping[str, Run]) -> Figure:
    """A panel of losses for each run, and one of validation BLEU for all."""
    title = "Training and validation against updates"
    figure, (*panels, bleu) = subplots(title, (3.7 * (len(runs) + 1), 3.8), 1, len(runs) + 1)
    for position, (name, run) in enumerate(runs.items()):
        panel, colour, progress = panels[position], _colour(name, position), run.record.progress
        curve, best = pd.DataFrame(progress.curve), progress.best
        panel.plot(curve["update"], curve.train_loss, "--", color=colour, label="Training")
        panel.plot(curve["update"], curve.valid_loss, color=colour, label="Validation")
        panel.plot(best.update, best.valid_loss, "ko", label=f"Kept: {best.valid_loss:.2f}")
        panel.set(title=f"{name}: loss", xlabel="Updates", ylabel="Cross-entropy per token (nats)")
        panel.sharey(panels[0])
        panel.legend()
        scored = curve.dropna()
        bleu.plot(scored["update"], scored.greedy_bleu, ".-", color=colour, label=name)
    for axes in figure.axes:
        axes.locator_params("x", nbins=5)
    panels[0].set_ylim(bottom=0)
    bleu.set(title="Validation BLEU, each epoch", xlabel="Updates", ylabel="Course BLEU, greedy")
    bleu.set_ylim(bottom=0)
    bleu.legend(loc="lower right")
    return figure


def plot_bleu_by_time(runs: Mapping[str, Run], paces: Mapping[str, float]) -> Figure:
    """`paces` are seconds per update on one machine: the runs may have been trained on several."""
    figure, [axes] = subplots("Validation BLEU against training time, each epoch", (7.5, 4))
    for position, (name, run) in enumerate(runs.items()):
        curve = pd.DataFrame(run.record.progress.curve).dropna()
        minutes = curve["update"] * paces[name] / 60
        axes.plot(minutes, curve.greedy_bleu, ".-", color=_colour(name, position), label=name)
    axes.set(xlabel="Minutes of training, estimated for this machine", xlim=(0, None))
    axes.set(ylabel="Course BLEU, greedy")
    axes.legend(loc="lower right")
    return figure


def plot_bleu_by_length(table: pd.DataFrame, split: str = "Test") -> Figure:
    """From `analysis.bleu_by_length`."""
    figure, [axes] = subplots(f"{split} BLEU by source length, with 95% intervals", (7.5, 4))
    for position, (name, rows) in enumerate(table.groupby("system", sort=False)):
        colour = _colour(name, position)
        buckets = [f"{row.length}\nn = {row.sentences}" for row in rows.itertuples()]
        axes.plot(buckets, rows.BLEU, "o-", color=colour, label=name)
        axes.fill_between(buckets, rows.low, rows.high, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel="German tokens", ylabel="Course BLEU, beam 5", ylim=(0, None))
    axes.legend(loc="lower left")
    return figure


def plot_forest(table: pd.DataFrame) -> Figure:
    """From `Study.compare` or `Study.everything`, whose first row is the base."""
    base, variants = table.iloc[0], table.iloc[1:].sort_values("course BLEU")
    title = f"Every variant against the base ({base['course BLEU']:.1f}), with paired 95% intervals"
    figure, [axes] = subplots(title, (10, 1.6 + 0.3 * len(variants)))
    spread = base["base's seed spread"]
    axes.axvspan(-spread, spread, color="grey", alpha=0.2, label="Within the base's seed spread")
    axes.axvline(0, color="black", linewidth=0.8)
    changes = zip(variants["change from the base"], variants.verdict, strict=True)
    for row, (change, verdict) in enumerate(changes):
        colour = "grey" if verdict == "no difference" else COLOURS["rnnsearch"]
        axes.plot([change.low, change.high], [row, row], color=colour)
        axes.plot(change.value, row, "o", color=colour)
    axes.set_yticks(range(len(variants)), [fill(name, 45) for name in variants.variant])
    values = [str(change) for change in variants["change from the base"]]
    axes.secondary_yaxis("right").set_yticks(range(len(variants)), values)
    axes.set(xlabel="Change in validation course BLEU; grey is no difference")
    axes.legend(loc="upper left")
    return figure
