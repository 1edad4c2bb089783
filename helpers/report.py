"""How the notebook shows tables, examples, source code and figures. Text always stays text."""

import inspect
from collections.abc import Callable, Mapping
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from helpers.metrics import Score

FIGURES = Path("figures")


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


def show_table(table: pd.DataFrame) -> None:
    """A column named "origin" is long and repeats itself, so it becomes a note below."""
    text = table.drop(columns="origin", errors="ignore").map(_format)
    rows = ["".join(_left("th", name) for name in text.columns)]
    rows += ["".join(_left("td", cell) for cell in row) for row in text.to_numpy()]
    _show_rows(rows, text.to_string(index=False))
    if "origin" in table:
        groups = text.iloc[:, 0].groupby(table.origin, sort=False)
        for origin, names in groups:
            print(f"{origin}: {', '.join(names) if len(groups) > 1 else 'every row'}")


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
            "German": row.source,
            "Reference": row.reference,
            "Model": row.translation,
            "Measured": "; ".join([f"chrF {row.chrF:.0f}", *measured]),
        }
        if notes and row.translation in notes:
            lines["Comment"] = notes[row.translation]
        rows = [_left("th", label) + _left("td", text) for label, text in lines.items()]
        _show_rows(rows, "\n".join(f"{label}: {text}" for label, text in lines.items()))


def show_source(*definitions: Callable[..., Any]) -> None:
    code = "\n\n".join(inspect.getsource(definition) for definition in definitions)
    display(Markdown(f"```python\n{code}```"))


def show_figure(figure: Figure, name: str) -> None:
    """Save the figure in `figures/`, and show that file."""
    FIGURES.mkdir(exist_ok=True)
    path = FIGURES / f"{name}.png"
    figure.savefig(path, dpi=100)
    display(Image(path))
