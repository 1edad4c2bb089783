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
from matplotlib.ticker import LogLocator, NullLocator

from helpers.store.runs import Run
from helpers.studies.survey import sides, word_counts
from helpers.studies.verdicts import NONE

PALETTE = sns.color_palette("colorblind")
COLOURS = {
    "rnnsearch": PALETTE[0],
    "paper": PALETTE[1],
    "transformer": PALETTE[3],
    "rnnsearch-subwords": PALETTE[9],
    "RNNsearch-50": PALETTE[0],
    "RNNsearch-30": PALETTE[9],
    "rnnsearch-authors": PALETTE[2],
    "common": PALETTE[4],
    "compact": "darkolivegreen",
    "best": "indigo",
}
SIDE_COLOURS = {"source": PALETTE[4], "target": PALETTE[2]}
FAR = 5  # BLEU: a variant further than this from the base goes in a panel of its own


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
    for side, language in sides(data).items():
        style = {"color": SIDE_COLOURS[side], "label": language}
        sns.histplot(
            train[f"{side}_length"], discrete=True, element="step", alpha=0.3, ax=lengths, **style
        )
        counts = sorted(word_counts(data, side).values(), reverse=True)
        label = f"{language}: {counts.count(1) / len(counts):.0%} seen once"
        ranks.loglog(range(1, len(counts) + 1), counts, color=SIDE_COLOURS[side], label=label)
    ratio = train.target_length / train.source_length
    sns.histplot(ratio.clip(upper=2), bins=np.arange(0.35, 2.1, 0.1), color="grey", ax=ratios)
    lengths.set(title="Sentence length", xlabel="Tokens", ylabel="Sentences")
    ratios.set(title=f"Length ratio (mean {ratio.mean():.2f})", ylabel="Pairs")
    ratios.set(xlabel="{target} tokens / {source} tokens, capped at 2".format(**sides(data)))
    ranks.set(title="Word frequency", xlabel="Rank", ylabel="Occurrences", ylim=(None, 1e6))
    lengths.legend()
    ranks.legend(fontsize="small", loc="upper right")
    return figure


def plot_training(runs: Mapping[str, Run]) -> Figure:
    """A panel of losses for each run, and one of validation BLEU for all."""
    title = "Training and validation against updates (iterations)"
    figure, (*panels, bleu) = subplots(title, (3.7 * (len(runs) + 1), 3.8), 1, len(runs) + 1)
    for position, (name, run) in enumerate(runs.items()):
        panel, colour, progress = panels[position], _colour(name, position), run.record.progress
        curve, kept = pd.DataFrame(progress.curve), run.record.kept
        panel.plot(curve["update"], curve.train_loss, "--", color=colour, label="Training")
        panel.plot(curve["update"], curve.valid_loss, color=colour, label="Validation")
        panel.plot(kept.update, kept.valid_loss, "ko", label=f"Kept: {kept.valid_loss:.2f}")
        panel.set(title=fill(name, 36), xlabel="Updates", ylabel="Loss per token (nats)")
        if not progress.diverged:  # the first losses are far above, and would flatten the rest
            low = curve[["train_loss", "valid_loss"]].min(axis=None)
            panel.set_ylim(max(0, low - 0.1), min(curve.valid_loss[0], kept.valid_loss + 1.2) + 0.1)
        panel.legend()
        scored = curve.dropna()
        bleu.plot(scored["update"], scored.greedy_bleu, ".-", color=colour, label=fill(name, 30))
    for axes in figure.axes:
        axes.locator_params("x", nbins=5)
    bleu.set(title="Validation BLEU, each epoch", xlabel="Updates", ylabel="Course BLEU, greedy")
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
    axes.set(
        xlabel=f"{sides(table)['source']} tokens", ylabel="Course BLEU, beam 5", ylim=(0, None)
    )
    axes.legend(loc="lower left")
    return figure


def plot_bleu_by_size(ours: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """`analysis.summary` beside others' scores, a panel for each kind. A line has no known size."""
    figure, panels = subplots("Test BLEU against size; ours with 95% intervals", (11, 4.4), 1, 2)
    place: Any = {"xytext": (4, 6), "textcoords": "offset points", "ha": "right"}
    for axes, (kind, others) in zip(panels, published.groupby("kind"), strict=True):
        for position, row in ours.iterrows():
            (value, low, high), colour = row[kind], _colour(row.system, position)
            size, reach = row.parameters / 1e6, [[value - low], [high - value]]
            axes.errorbar(size, value, reach, fmt="o", color=colour, label=row.system)
        sizes = others.parameters / 1e6
        axes.plot(sizes, others.BLEU, "ks")
        for score in others.BLEU[sizes.isna()]:
            axes.axhline(score, color="black", linestyle=":")
        for name, *at in zip(others.system, sizes.fillna(sizes.max()), others.BLEU, strict=True):
            axes.annotate(name, tuple(at), **place)
        axes.set(xscale="log", xlabel="Millions of parameters (log scale)", ylabel=kind)
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator())
        axes.xaxis.set_major_formatter("{x:,.0f}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_learning_curve(table: pd.DataFrame) -> Figure:
    """From `Study.learning_curve`."""
    figure, [axes] = subplots(
        "Validation BLEU against training pairs, with 95% intervals", (7, 3.6)
    )
    value, low, high = np.array(list(table["course BLEU"])).T
    axes.plot(table.pairs, value, "o-", color=PALETTE[2])
    axes.fill_between(table.pairs, low, high, color=PALETTE[2], alpha=0.2, linewidth=0)
    axes.set(xscale="log", xlabel="Training pairs (log scale)", ylabel="Course BLEU, beam 5")
    axes.set_xticks(table.pairs, [f"{pairs:,}" for pairs in table.pairs])
    axes.minorticks_off()
    return figure


def plot_forest(table: pd.DataFrame) -> Figure:
    """From `Study.compare` or `Study.everything`, whose first row is the base."""
    base, variants = table.iloc[0], table.iloc[1:].sort_values("course BLEU")
    is_far = (variants["course BLEU"] - base["course BLEU"]).abs() > FAR
    parts = [part for part in (variants[~is_far], variants[is_far]) if len(part)] or [variants]
    title = f"Every variant against the base ({base['course BLEU']:.1f}), with 95% intervals"
    size, heights = (9.5, 1.8 + 0.28 * len(variants)), [len(part) + 1 for part in parts]
    figure, panels = subplots(title, size, len(parts), height_ratios=heights)
    for axes, part in zip(panels, parts, strict=True):
        changes, rows = part["change from the base"], range(len(part))
        axes.axvline(0, color="black", linewidth=0.8)
        for row, change, verdict in zip(rows, changes, part.verdict, strict=True):
            colour = "grey" if verdict.startswith(NONE) else COLOURS["rnnsearch"]
            axes.plot([change.low, change.high], [row, row], color=colour)
            axes.plot(change.value, row, "o", color=colour)
        axes.set_yticks(rows, [fill(label, 45) for label in part.label], parse_math=False)
        axes.set_ylim(-0.6, len(part) - 0.4)
        axes.secondary_yaxis("right").set_yticks(rows, list(map(str, changes)))
    panels[-1].set_xlabel(
        "Change in validation course BLEU; grey: none detected"
        + ". The lower scale is wider" * (len(parts) > 1)
    )
    return figure
