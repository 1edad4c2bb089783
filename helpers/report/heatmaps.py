"""Attention drawn as in the paper's Figure 3: 0 is black and 1 is white."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.image import AxesImage

from helpers.errors import UserError, warn
from helpers.report.plots import subplots
from helpers.translator import Alignment, Translator, attend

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


def plot_alignments(alignments: Mapping[str, Alignment], title: str, columns: int = 2) -> Figure:
    """Heat maps by their titles, in rows."""
    columns = min(columns, len(alignments))
    rows = ceil(len(alignments) / columns)
    wide, tall = _panel_inches(list(alignments.values()), cell=0.22)
    figure, panels = subplots(title, (columns * wide + 1.6, rows * tall + 0.5), rows, columns)
    for panel, (name, alignment) in zip(panels, alignments.items(), strict=False):
        image = _heat_map(panel, alignment, name)
        panel.set(xlabel="Source", ylabel="Output")
    _finish(figure, panels, image, rows)
    return figure


def layer_heads(
    sentence: str, translator: Translator, layers: Mapping[str, Iterable[int]], beam: int = 5
) -> dict[tuple[str, int], list[Alignment]]:
    """The heads of a Transformer's chosen layers, by kind of attention and layer from 1."""
    maps, chosen = attend(sentence, translator, beam), {}
    for kind, numbers in layers.items():
        for number in numbers:
            if kind not in maps:
                raise UserError("This model has one alignment and no layers: use plot_attention.")
            rows, columns, weights = maps[kind]
            if number not in range(1, len(weights) + 1):
                raise UserError(
                    f"There is no {kind} layer {number!r}: the layers are 1 to {len(weights)}."
                )
            chosen[kind, number] = [Alignment(rows, columns, head) for head in weights[number - 1]]
    return chosen


def plot_layers(
    sentence: str,
    translator: Translator,
    *,
    encoder: int | Sequence[int] = (),
    decoder: int | Sequence[int] = (),
    cross: int | Sequence[int] = (),
    beam: int = 5,
    mean: bool = False,
) -> Figure:
    """Translate, and draw a Transformer's chosen layers, from 1: each head, or the mean."""
    wanted = {"encoder": encoder, "decoder": decoder, "cross": cross}
    numbers = {kind: np.atleast_1d(chosen).tolist() for kind, chosen in wanted.items()}
    if not (layers := layer_heads(sentence, translator, numbers, beam)):
        raise UserError("Choose some layers, as in encoder=[1, 2], decoder=[1], cross=[1].")
    if mean:
        by_layer = sorted(layers.items(), key=lambda item: item[0][1])
        means = {
            f"{kind.capitalize()}, layer {layer}": heads[0]._replace(
                attention=np.mean([head.attention for head in heads], axis=0)
            )
            for (kind, layer), heads in by_layer
        }
        figure = plot_alignments(
            means, "The Transformer's attention: mean of heads", len({kind for kind, _ in layers})
        )
        for panel, ((kind, _), _) in zip(figure.axes, by_layer, strict=False):
            panel.set(xlabel=AXES[kind][0], ylabel=AXES[kind][1])
        return figure
    count = len(next(iter(layers.values())))
    columns, rows = min(count, HEADS_IN_A_ROW), ceil(count / HEADS_IN_A_ROW) * len(layers)
    wide, tall = _panel_inches([heads[0] for heads in layers.values()], cell=0.16)
    size = columns * wide + 1.2, rows * tall + 0.5
    figure, panels = subplots("The Transformer's attention, head by head", size, rows, columns)
    for position, ((kind, layer), heads) in enumerate(layers.items()):
        for number, head in enumerate(heads):
            panel = panels[position * len(panels) // len(layers) + number]
            image = _heat_map(panel, head, f"{kind.capitalize()} layer {layer}, head {number + 1}")
            panel.tick_params(labelsize=9)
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
    axes.set_title(_drawable([title])[0], parse_math=False)
    axes.set_xticks(range(len(source)), _drawable(source), rotation=90, parse_math=False)
    axes.set_yticks(range(len(target)), _drawable(target), parse_math=False)
    axes.tick_params(length=0)
    axes.grid(False)
    return axes.imshow(attention, cmap="gray", vmin=0, vmax=1, aspect="equal")


def _drawable(labels: list[str]) -> list[str]:
    """A character that the font lacks would be an empty box, so its code point stands for it."""
    glyphs = get_font(findfont(FontProperties())).get_charmap()
    lacking = {
        c: f"U+{ord(c):04X}" for c in "".join(labels) if ord(c) not in glyphs and not c.isspace()
    }
    if lacking:
        warn(f"The plot's font lacks {' '.join(lacking)}, so code points stand for them.")
    return [label.translate(str.maketrans(lacking)) for label in labels]


def _finish(figure: Figure, panels: list[Axes], image: AxesImage, rows: int) -> None:
    for panel in panels:
        panel.set_visible(bool(panel.images))
    figure.colorbar(image, ax=panels, label="Attention weight", shrink=0.8 / rows)
