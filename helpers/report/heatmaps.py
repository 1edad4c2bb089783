"""Attention drawn as in the paper's Figure 3: 0 is black and 1 is white."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from helpers.errors import UserError
from helpers.report.plots import subplots
from helpers.translator import Alignment, Translator, attend

TITLE, CELL_INCHES, MAX_INCHES = "What each word attends to", 0.21, 40
AXES = {"Encoder": ("Source", "Source"), "Decoder": ("Output read", "Output read")}


def plot_attention(source: Sequence[str], target: Sequence[str], attention: np.ndarray) -> Figure:
    """One heat map of `attention` [target, source], as `translate_sentence` gives it."""
    return plot_alignments({"": Alignment(list(target), list(source), attention)})


def plot_alignments(maps: Mapping[str, Alignment], title: str = TITLE, columns: int = 2) -> Figure:
    """Heat maps by their titles. Each row and column is as large as its own maps need."""
    columns, shapes = min(columns, len(maps)), [(len(t), len(s)) for t, s, _ in maps.values()]
    heights = [max(t for t, _ in shapes[i : i + columns]) for i in range(0, len(maps), columns)]
    widths = [max(s for _, s in shapes[i::columns]) for i in range(columns)]
    size = [min(MAX_INCHES, 1 + sum(1.2 + CELL_INCHES * n for n in ns)) for ns in (widths, heights)]
    ratios = {"height_ratios": heights, "width_ratios": widths}
    figure, panels = subplots(title, size, len(heights), columns, **ratios)
    for axes, (name, (target, source, weights)) in zip(panels, maps.items(), strict=False):
        if weights.shape != (wanted := (len(target), len(source))):
            raise UserError(f"The attention is {weights.shape}, not {wanted}: target by source.")
        image = axes.imshow(weights, "gray", PowerNorm(0.6, 0, 1))  # so that weak weights show
        axes.set_title(_drawable(name), parse_math=False)
        axes.set_xticks(range(len(source)), map(_drawable, source), rotation=90, parse_math=False)
        axes.set_yticks(range(len(target)), map(_drawable, target), parse_math=False)
        across, down = AXES.get(name.partition(" ")[0], ("Source", "Output"))
        axes.set(xlabel=across, ylabel=down)
        axes.grid(False)
    for spare in panels[len(maps) :]:
        spare.set_visible(False)
    figure.colorbar(image, ax=panels, label="Attention weight", shrink=0.7 / len(heights))
    return figure


def plot_layers(sentence: str, translator: Translator, mean: bool = False, **layers: Any) -> Figure:
    """A Transformer's heads, or their mean, in `encoder=[1, 2], decoder=[1], cross=[1]` or such."""
    kinds, maps = attend(sentence, translator, layers.pop("beam", 5)), {}
    if not layers or layers.keys() - (kinds.keys() - {"alignment"}):
        raise UserError("Give a Transformer and its layers: encoder=[1], decoder=[1] or cross=[1].")
    for kind, numbers in layers.items():
        rows, columns, weights = kinds[kind]
        for number in np.atleast_1d(numbers).tolist():
            if number not in range(1, len(weights) + 1):
                raise UserError(f"There is no {kind} layer {number!r}, only 1 to {len(weights)}.")
            heads = {f"head {i}": head for i, head in enumerate(weights[number - 1], start=1)}
            for name, head in ({"mean": weights[number - 1].mean(0)} if mean else heads).items():
                maps[f"{kind.title()} layer {number}, {name}"] = Alignment(rows, columns, head)
    return plot_alignments(maps, "The Transformer's attention", len(layers) if mean else 4)


def _drawable(text: str) -> str:
    """A character that the font lacks would be an empty box, so its code point stands for it."""
    glyphs = get_font(findfont(FontProperties())).get_charmap()
    return "".join(c if ord(c) in glyphs or c.isspace() else f"U+{ord(c):04X}" for c in text)
