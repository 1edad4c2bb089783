"""The notebook's figures. Each function returns its figure, and neither shows nor saves it."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from helpers.errors import UserError
from helpers.records import Run
from helpers.survey import SIDES, word_counts
from helpers.translator import Alignment

PALETTE = sns.color_palette("colorblind")
COLOURS = {
    "rnnsearch": PALETTE[0],
    "paper": PALETTE[1],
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
    return COLOURS.get(name, PALETTE[5 + position % 5])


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
        label = f"{language}: {len(counts):,} words,\n{counts.count(1) / len(counts):.0%} seen once"
        ranks.loglog(range(1, len(counts) + 1), counts, color=COLOURS[language], label=label)
    ratio = train.target_length / train.source_length
    sns.histplot(ratio.clip(upper=2), bins=np.arange(0.35, 2.1, 0.1), color="grey", ax=ratios)
    lengths.set(title="Sentence length", xlabel="Tokens", ylabel="Sentences")
    ratios.set(title=f"Length ratio (mean {ratio.mean():.2f})", ylabel="Pairs")
    ratios.set(xlabel="English tokens / German tokens, capped at 2")
    ranks.set(title="Word frequency", xlabel="Rank", ylabel="Occurrences")
    lengths.legend()
    ranks.legend(fontsize="small", loc="lower left")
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
    panels[0].set_ylim(bottom=0)
    bleu.set(title="Validation BLEU, each epoch", xlabel="Updates", ylabel="Course BLEU, greedy")
    bleu.set_ylim(bottom=0)
    bleu.legend(loc="lower right")
    return figure


def plot_bleu_by_length(table: pd.DataFrame) -> Figure:
    """From `analysis.bleu_by_length`."""
    figure, [axes] = subplots("Test BLEU by source length, with 95% intervals", (7.5, 4))
    for position, (name, rows) in enumerate(table.groupby("system", sort=False)):
        colour = _colour(name, position)
        buckets = [f"{row.length}\nn = {row.sentences}" for row in rows.itertuples()]
        axes.plot(buckets, rows.BLEU, "o-", color=colour, label=name)
        axes.fill_between(buckets, rows.low, rows.high, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel="German tokens", ylabel="Course BLEU, beam 5", ylim=(0, None))
    axes.legend(loc="lower left")
    return figure


def plot_attention(
    source_tokens: Sequence[str], target_tokens: Sequence[str], attention: np.ndarray
) -> Figure:
    """One heat map of `attention` [target, source], as `translate_sentence` gives it."""
    alignment = Alignment(list(target_tokens), list(source_tokens), attention)
    return plot_alignments({"": alignment}, "What each English word attends to")


def plot_alignments(alignments: Mapping[str, Alignment], title: str, columns: int = 2) -> Figure:
    """Heat maps by their titles, drawn as in the paper's Figure 3: 0 is black and 1 is white."""
    columns = min(columns, len(alignments))
    rows = -(-len(alignments) // columns)
    tall, wide = np.max([alignment.attention.shape for alignment in alignments.values()], axis=0)
    size = columns * min(1.2 + 0.22 * wide, 30) + 1.4, rows * min(1.6 + 0.22 * tall, 30) + 0.3
    figure, panels = subplots(title, size, rows, columns)
    for panel, (name, alignment) in zip(panels, alignments.items(), strict=False):
        image = _heat_map(panel, alignment)
        panel.set_title(name, parse_math=False)
    for unused in panels[len(alignments) :]:
        unused.set_axis_off()
    figure.colorbar(image, ax=panels, label="Attention weight", shrink=0.8 / rows)
    return figure


def _heat_map(axes: Axes, alignment: Alignment) -> AxesImage:
    target, source, attention = alignment
    if attention.shape != (len(target), len(source)):
        raise UserError(
            f"The attention is {tuple(attention.shape)}, which is not {len(target)} target by "
            f"{len(source)} source tokens."
        )
    axes.set_xticks(range(len(source)), source, rotation=90, parse_math=False)
    axes.set_yticks(range(len(target)), target, parse_math=False)
    axes.tick_params(length=0)
    axes.set(xlabel="German source", ylabel="English output")
    axes.grid(False)
    return axes.imshow(attention, cmap="gray", vmin=0, vmax=1, aspect="auto")
