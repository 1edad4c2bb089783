"""Figures. Each `plot_` function gives one, and `show_figure` shows and saves it."""

import os
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
import PIL.Image
from IPython.display import Image, display
from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from helpers import files
from helpers.analysis import Comparison
from helpers.config import name_of
from helpers.errors import UserError
from helpers.runs import Run
from helpers.tables import as_text
from helpers.translator import Alignment, Translator, align

# Seaborn's, for colour-blind readers.
BLUE = "#0173b2"
RED = "#d55e00"
GREEN = "#029e73"
ORANGE = "#de8f05"
OTHERS = "#cc78bc", "#ca9161", "#949494", "#56b4e9"
COLOURS = {
    "rnnsearch": BLUE,
    "rnnencdec": RED,
    "paper": GREEN,
    "paper-rnnencdec": ORANGE,
}
VERDICTS = {"better": GREEN, "worse": RED}
CHANGE = "Change in validation course BLEU"
CELL = 0.2  # of a map, in inches
RING = {"marker": "s", "ms": 13, "mfc": "none", "mec": ORANGE, "mew": 2}


def subplots(title: str, size: tuple, columns: int = 1) -> tuple[Figure, Any]:
    """A titled figure of that many inches, and its panels."""
    figure = Figure(size, layout="constrained")
    figure.suptitle(literal(title), fontweight="bold")
    return figure, figure.subplots(1, columns, squeeze=False)[0]


def literal(text: str) -> str:
    """What Matplotlib must be given to draw `text` as it is.

    Dollars would start mathematics. A character that every font of `font.family` lacks
    would be an empty box, so its code point stands for it.
    """
    fonts = [
        get_font(findfont(FontProperties(family=[name])))
        for name in rcParams["font.family"]
    ]

    def drawn(character: str) -> str:
        has_glyph = any(font.get_char_index(ord(character)) for font in fonts)
        return (
            character if has_glyph or character == "\n" else f"U+{ord(character):04X}"
        )

    return "".join(map(drawn, text)).replace("$", r"\$")


def show_figure(figure: Figure, name: str | Path) -> None:
    """Show it and save it: at a path such as "a.pdf", or else among your runs."""
    drawn = BytesIO()
    figure.savefig(drawn, format="png", dpi=100)
    png = BytesIO()  # in 256 colours, which keeps the notebook small
    image = PIL.Image.open(drawn).convert("RGB")
    image.quantize(256, PIL.Image.Quantize.MAXCOVERAGE).save(png, "png")
    display(Image(png.getvalue()))

    path = Path(name)
    if path.suffix.lower() in (".png", ".pdf", ".svg", ".jpg"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with rc_context({"pdf.fonttype": 42}):  # TrueType, so that text can be copied
            figure.savefig(path, dpi=200)
    else:
        folder = os.getenv("FIGURES_DIR") or files.runs_folder() / "figures"
        files.write(Path(folder, f"{name}.png"), png.getvalue())


def plot_training(runs: Any, validation: Any = ()) -> Figure:
    """Each run's losses and BLEU, by its name. A dot marks the weights that it kept.

    For a model that you trained yourself, give a list of training losses, one for each
    update, and a list of validation losses, evenly spaced: as the two arguments, or as
    a pair in the place of a run. Either may also be a dictionary, by update.
    """
    if not isinstance(runs, Mapping) or len(validation):
        runs = {"your model": (runs, validation)}
    title = f"The training of {' and '.join(runs)}"
    has_bleu = any(isinstance(run, Run) for run in runs.values())
    figure, panels = subplots(title, (11 if has_bleu else 7, 4.2), 1 + has_bleu)
    loss = panels[0]
    for position, (name, run) in enumerate(runs.items()):
        colour = _colour(name, position)
        if isinstance(run, Run):
            progress = run.record.progress
            if not progress.curve:
                raise UserError("An ensemble has no curve. Plot its members' runs.")
            # The first point is the untrained model, whose loss would dwarf the rest.
            curve = pd.DataFrame(progress.curve[1:]).set_index("update")
            training = curve.train_loss
            valid = curve.valid_loss
            loss.plot(progress.best.update, progress.best.valid_loss, "o", color=colour)
            panels[1].plot(curve.greedy_bleu.dropna(), ".-", color=colour)
            panels[1].set(title="Validation BLEU, greedy search", ylabel="Course BLEU")
        else:
            training = _by_update(run[0], len(run[0]))
            valid = _by_update(run[1], training.index.max())
        # A list has each batch's own loss, which is too noisy for dashes.
        style: dict = {"ls": "--"} if isinstance(run, Run) else {"alpha": 0.4}
        loss.plot(
            training, color=colour, lw=1, label=literal(f"{name}, training"), **style
        )
        loss.plot(valid, color=colour, lw=2, label=literal(f"{name}, validation"))
    loss.legend()
    loss.set(title="Loss", ylabel="Loss per token")
    for axes in panels:
        axes.set(xlabel="Updates (iterations)", xlim=0)
    return figure


def _by_update(losses: Any, last: int) -> pd.Series:
    if isinstance(losses, Mapping):
        return pd.Series(losses).map(float)
    updates = np.linspace(0, last, len(losses) + 1)
    return pd.Series(map(float, losses), updates[1:])


def plot_lengths(comparison: Comparison) -> Figure:
    """Both models' BLEU by the source's length, with the count of sentences in each."""
    table = comparison.by_length
    figure, [axes] = subplots(
        f"{comparison.corpus.name}: BLEU by length, with 95% intervals", (7.5, 4)
    )
    ticks = table.index + "\n(" + as_text(table, "sentences") + ")"
    for position, name in enumerate(comparison.written):
        _line(axes, ticks, table, name, _colour(name, position))
    axes.legend(axes.lines, map(literal, comparison.written), loc="lower left")
    axes.set_xlabel("Source tokens (and how many sentences)")
    axes.set(ylabel=f"Course BLEU, {comparison.split} split", ylim=0)
    return figure


def plot_sweeps(*tables: pd.DataFrame) -> Figure:
    """A panel for each table of `Study.sweep`: the change as one setting moves."""
    title = "One setting at a time, with 95% intervals"
    figure, panels = subplots(title, (3 + 2.7 * len(tables), 3.6), len(tables))
    for axes, table in zip(panels, tables, strict=True):
        setting = table.columns[0]
        points = table.copy()
        points.loc[0, "change"] = 0  # the base
        if points[setting].dtype.kind in "if":
            points = points.sort_values(setting)
        places = range(len(points))
        axes.sharey(panels[0])
        _line(axes, places, points, "change", BLUE)
        axes.plot(points.index.get_loc(0), 0, "kD")
        axes.set_xticks(places, points[setting].map(name_of), rotation=30)
        axes.set(
            title=f"◆ The base scores {table['course BLEU'][0]:.1f}", xlabel=setting
        )
    panels[0].set_ylabel(CHANGE)
    return figure


def plot_forest(table: pd.DataFrame) -> Figure:
    """From `Study.compare` or `Study.everything`, whose first row is the base."""
    base = table["course BLEU"].iloc[0]
    variants = table.dropna(subset="change").sort_values("change")
    title = f"Every variant against the base ({base:.1f}), with 95% intervals"
    figure, [axes] = subplots(title, (10, 1.5 + 0.33 * len(variants)))
    rows = range(len(variants))
    colours = [VERDICTS.get(verdict, "grey") for verdict in variants.verdict]
    axes.barh(rows, variants.change, color=colours)
    axes.hlines(rows, variants["change low"], variants["change high"], "black")
    axes.set_yticks(rows, [literal(fill(name, 55)) for name in variants.variant])
    axes.secondary_yaxis("right").set_yticks(rows, as_text(variants, "change"))
    axes.set_xlabel(f"{CHANGE}. Grey: none detected, or only one seed")
    return figure


def _colour(name: str, position: int) -> str:
    """A named system has the same colour everywhere, and other runs take the rest."""
    return COLOURS.get(name.lower().removesuffix("-50"), OTHERS[position % len(OTHERS)])


def _line(axes: Any, x: Any, table: pd.DataFrame, column: str, colour: str) -> None:
    """A column of the table, with a bar for each interval that it has."""
    axes.plot(x, table[column], "o-", color=colour)
    axes.vlines(x, table[f"{column} low"], table[f"{column} high"], color=colour)


def plot_attention(source: list[str], target: list[str], attention: Any) -> Figure:
    """One heat map of `attention` [target, source], as `translate_sentence` gives."""
    return plot_alignments({"": Alignment(target, source, attention)})


def plot_alignments(
    maps: Mapping[str, Alignment],
    title: str = "What each word attends to",
    columns: int = 2,
    ring: Sequence[str] = (),
) -> Figure:
    """Heat maps by their titles, as in the paper's Figure 3. All cells are of one size.

    `ring` marks the brightest cell of each of those output words' rows.
    """
    panels = [Alignment(*each) for each in maps.values()]
    targets, sources, _ = zip(*panels, strict=True)
    # All in inches, from the top left. A column is as wide as its widest map.
    left = 0.7 + _longest(targets)
    top = 0.9 + _longest(sources)
    heights = CELL * np.array([*map(len, targets)])
    widths = CELL * np.array([*map(len, sources)])
    rows = [heights[i : i + columns].max() for i in range(0, len(panels), columns)]
    columns = min(columns, len(panels))
    across = [max(1, *widths[j::columns]) for j in range(columns)]
    xs = np.cumsum([0, *np.add(left, across)])
    ys = np.cumsum([0.2, *np.add(top, rows)])
    size = np.array([xs[-1] + 1.2, ys[-1] + 0.4])
    figure = Figure(tuple(size))
    figure.suptitle(literal(title), fontweight="bold", y=1 - 0.1 / size[1])

    def add_axes(x: float, y: float, width: float, height: float) -> Any:
        box = [x, size[1] - y - height, width, height]
        return figure.add_axes(box / np.tile(size, 2))

    for k, name in enumerate(maps):
        row, column = divmod(k, columns)
        axes = add_axes(xs[column] + left, ys[row] + top, widths[k], heights[k])
        image = _draw(axes, panels[k], ring)
        room = 10 + 2 * len(sources[k])  # in characters
        axes.set_title(literal(fill(name, room)), size=10)
    bar = add_axes(xs[-1] + 0.3, ys[0] + top, 0.12, rows[0])
    figure.colorbar(image, bar, label="Attention weight")
    return figure


def _longest(labels: Sequence[list[str]]) -> float:
    return 0.075 * max(map(len, chain(*labels)))


def _draw(axes: Any, alignment: Alignment, ring: Sequence[str]) -> Any:
    target, source, weights = alignment
    if weights.shape != (len(target), len(source)):
        raise UserError(f"The attention is {weights.shape}, and not target by source.")
    axes.tick_params(labeltop=True, labelbottom=False, length=0, labelsize=9)
    axes.set_xticks(range(len(source)), map(literal, source), rotation=90)
    axes.set_yticks(range(len(target)), map(literal, target))
    axes.set(xlabel="Source", ylabel="Translation")
    axes.grid(False)
    for i in np.flatnonzero(np.isin(target, ring)):
        axes.plot(weights[i].argmax(), i, **RING)
    return axes.imshow(weights, "gray", vmin=0, vmax=1)


def plot_layers(
    sentence: str, translator: Translator, **layers: int | Sequence[int]
) -> Figure:
    """A Transformer's heads in some layers, such as `encoder=[1, 2], cross=[1]`."""
    [ids] = translator.search([sentence])
    kinds = align(sentence, ids, translator)
    maps = {}
    for kind, numbers in layers.items():
        for number in np.atleast_1d(numbers):
            if kind not in kinds or not 0 < number <= len(kinds[kind].attention):
                raise UserError(f"{translator.name} has no {kind} layer {number}.")
            for i, head in enumerate(kinds[kind].attention[number - 1], start=1):
                name = f"{kind.title()} layer {number}, head {i}"
                maps[name] = kinds[kind]._replace(attention=head)
    figure = plot_alignments(maps, f"The attention of {translator.name}", columns=4)
    for axes in figure.axes[:-1]:  # the last is the colour bar
        axes.set(xlabel="Keys", ylabel="Queries")
    return figure
