"""Attention drawn as in the paper's Figure 3: 0 is black and 1 is white."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from helpers.alignment import Alignment, layer_heads
from helpers.errors import UserError
from helpers.plots import subplots
from helpers.translator import Translator

HEADS_IN_A_ROW = 4
MAX_PANEL_INCHES = 30
AXES = {  # what the columns and the rows of each kind of attention are
    "encoder": ("Source attended to", "Source"),
    "decoder": ("Output attended to", "Output read"),
    "cross": ("Source", "Output written"),
}


def plot_attention(
    source_tokens: Sequence[str], target_tokens: Sequence[str], attention: np.ndarray
) -> Figure:
    """One heat map of `attention` [target, source], as `translate_sentence` gives it."""
    alignment = Alignment(list(target_tokens), list(source_tokens), attention)
    return plot_alignments({"": alignment}, "What each output word attends to")


def plot_alignments(alignments: Mapping[str, Alignment], title: str) -> Figure:
    """Heat maps by their titles, two to a row."""
    columns = min(2, len(alignments))
    rows = ceil(len(alignments) / columns)
    wide, tall = _panel_inches(list(alignments.values()), cell=0.22)
    figure, panels = subplots(title, (columns * wide + 1.6, rows * tall + 0.5), rows, columns)
    for panel, (name, alignment) in zip(panels, alignments.items(), strict=False):
        image = _heat_map(panel, alignment, name)
        panel.set(xlabel="Source", ylabel="Output")
    _finish(figure, panels, image, rows)
    return figure


def plot_layers(
    sentence: str,
    translator: Translator,
    *,
    encoder: int | Sequence[int] = (),
    decoder: int | Sequence[int] = (),
    cross: int | Sequence[int] = (),
    beam: int = 5,
) -> Figure:
    """Translate with a Transformer, and draw every head of the chosen layers, counted from 1."""
    wanted = {"encoder": encoder, "decoder": decoder, "cross": cross}
    numbers = {kind: np.atleast_1d(chosen).tolist() for kind, chosen in wanted.items()}
    if not (layers := layer_heads(sentence, translator, numbers, beam)):
        raise UserError("Choose some layers, as in encoder=[1, 2], decoder=[1], cross=[1].")
    count = len(next(iter(layers.values())))
    columns, rows = min(count, HEADS_IN_A_ROW), ceil(count / HEADS_IN_A_ROW) * len(layers)
    wide, tall = _panel_inches([heads[0] for heads in layers.values()], cell=0.125)
    size = columns * wide + 1.2, rows * tall + 0.5
    figure, panels = subplots("The Transformer's attention, head by head", size, rows, columns)
    for position, ((kind, layer), heads) in enumerate(layers.items()):
        for number, head in enumerate(heads):
            panel = panels[position * len(panels) // len(layers) + number]
            image = _heat_map(panel, head, f"{kind.capitalize()} layer {layer}, head {number + 1}")
            panel.tick_params(labelsize=8)
            panel.set(xlabel=AXES[kind][0], ylabel="" if number % columns else AXES[kind][1])
    _finish(figure, panels, image, rows)
    return figure


def _panel_inches(alignments: list[Alignment], cell: float) -> tuple[float, float]:
    tall, wide = np.max([alignment.attention.shape[-2:] for alignment in alignments], axis=0)
    return min(1 + cell * wide, MAX_PANEL_INCHES), min(1.5 + cell * tall, MAX_PANEL_INCHES)


def _heat_map(axes: Axes, alignment: Alignment, title: str) -> AxesImage:
    target, source, attention = alignment
    if attention.shape != (len(target), len(source)):
        raise UserError(
            f"The attention is {tuple(attention.shape)}, which is not {len(target)} target by "
            f"{len(source)} source tokens."
        )
    axes.set_title(title, parse_math=False)
    axes.set_xticks(range(len(source)), source, rotation=90, parse_math=False)
    axes.set_yticks(range(len(target)), target, parse_math=False)
    axes.tick_params(length=0)
    axes.grid(False)
    return axes.imshow(attention, cmap="gray", vmin=0, vmax=1, aspect="auto")


def _finish(figure: Figure, panels: list[Axes], image: AxesImage, rows: int) -> None:
    for panel in panels:
        panel.set_visible(bool(panel.images))
    figure.colorbar(image, ax=panels, label="Attention weight", shrink=0.8 / rows)
