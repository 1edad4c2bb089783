"""How the notebook shows tables, examples, source code and figures. Text always stays text."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from html import escape
from pathlib import Path
from textwrap import dedent, shorten
from typing import Any

import pandas as pd
import PIL.Image
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from helpers.errors import UserError
from helpers.metrics import Score
from helpers.report.heatmaps import plot_alignments
from helpers.store.runs import Run
from helpers.studies.survey import sides
from helpers.translator import Alignment, translate_sentence

FIGURES = Path("figures")
MAX_MAPS = 12


def _left(tag: str, text: str) -> str:
    # GitHub honours only the attribute, and Jupyter only the style.
    return f'<{tag} align="left" style="text-align: left">{escape(text)}</{tag}>'


def _show_rows(rows: list[str], plain: str) -> None:
    html = "\n".join(f"<tr>{row}</tr>" for row in rows)
    table = f'<table class="tex2jax_ignore mathjax_ignore">\n{html}\n</table>'
    display({"text/html": table, "text/plain": plain}, raw=True)


def _format(value: object) -> str:
    if isinstance(value, Score):
        return str(value).replace(" ", "\N{NO-BREAK SPACE}")
    if isinstance(value, float):
        return f"{value:.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def show_table(table: pd.DataFrame, *columns: str) -> None:
    """The given columns, or all. One named "origin" repeats itself, so it becomes a note below."""
    text = table[list(columns) or table.columns.drop("origin", errors="ignore")].map(_format)
    if "peak weight" in text:
        text["peak weight"] = [f"{peak:.2f}" if peak else "" for peak in table["peak weight"]]
    rows = ["".join(_left("th", name) for name in text.columns)]
    rows += ["".join(_left("td", cell) for cell in row) for row in text.to_numpy()]
    _show_rows(rows, text.to_string(index=False))
    if "origin" in table:
        groups = text.iloc[:, 0].groupby(table.origin, sort=False)
        for origin, names in groups:
            print(f"{origin}: {'; '.join(names) if len(groups) > 1 else 'every row'}")


def show_comparison(table: pd.DataFrame, *more: str) -> None:
    """A `Study`'s table, cut to the verdicts and any `more` of its columns."""
    change = "this step" if "this step" in table else "change from the base"
    columns = ["label", *more, "course BLEU", change, "verdict", "detectable", "origin"]
    show_table(table[columns].rename(columns={"label": "variant"}))


def show_examples(examples: pd.DataFrame, notes: Mapping[str, str] | None = None) -> None:
    """Rows of `analysis.sentences`. A note is keyed by its translation, so it can't outlive it."""
    for row in examples.itertuples():
        faults = {
            "unknown to the model": row.unknown,
            "missing": row.missing,
            "added": row.added,
            "repeated": row.repeated,
        }
        measured = [f"{kind}: {', '.join(words)}" for kind, words in faults.items() if words]
        lines = {
            sides(examples)["source"]: row.source,
            "Reference": row.reference,
            "Model": row.translation,
            "Measured": "; ".join([f"chrF {row.chrF:.0f}", *measured]),
        }
        if notes and row.translation in notes:
            lines["Comment"] = notes[row.translation]
        rows = [_left("th", label) + _left("td", text) for label, text in lines.items()]
        _show_rows(rows, "\n".join(f"{label}: {text}" for label, text in lines.items()))


def show_source(*definitions: Callable[..., Any]) -> None:
    code = "\n\n".join(dedent(inspect.getsource(definition)) for definition in definitions)
    display(Markdown(f"```python\n{code}```"))


def show_figure(figure: Figure, name: str) -> None:
    """Save the figure in `figures/`, in 256 colours to keep it small, and show that file."""
    FIGURES.mkdir(exist_ok=True)
    path = FIGURES / f"{name}.png"
    figure.savefig(path, dpi=100)
    PIL.Image.open(path).convert("RGB").quantize(256, PIL.Image.Quantize.MAXCOVERAGE).save(path)
    display(Image(path))


def show_translations(lines: str | Sequence[str], run: Run, name: str = "own_sentence") -> None:
    """Translate text as it was typed, and draw a map of each sentence, or say why there is none."""
    maps: dict[str, Alignment] = {}
    for number, line in enumerate(lines.splitlines() if isinstance(lines, str) else lines, start=1):
        try:
            [answer] = run.typist.answer([line], first=number)
        except UserError as error:
            print(error)
            continue
        print(
            f"{line.strip()} → {answer.text}"
            if answer.sentences
            else f"Line {number} has no words to translate."
        )
        for note in answer.notes:
            print(f"  ({note})")
        for sentence in answer.sentences:
            alignment = translate_sentence(sentence, run.translator)
            maps[f"({len(maps) + 1}) {shorten(sentence, 28, placeholder=' …')}"] = alignment
    if len(maps) > MAX_MAPS:
        print(f"Only the first {MAX_MAPS} of these {len(maps)} sentences are drawn.")
    if maps:
        show_figure(
            plot_alignments(dict(list(maps.items())[:MAX_MAPS]), f"Attention of {run.name}"), name
        )
