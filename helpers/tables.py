"""How the notebook shows tables. Numbers become text only here, and text stays text."""

from typing import Any

import pandas as pd
from IPython.display import display

from helpers.analysis import Comparison

NO_MATHS = "tex2jax_ignore mathjax_ignore"  # classes that keep dollars as they are
# GitHub honours only the attribute, and Jupyter only the style.
LEFT = ' align="left" style="text-align: left">'


def show_table(table: pd.DataFrame, *columns: str) -> None:
    """The given columns, or all, after the index unless that only counts the rows.

    "X", "X low" and "X high" are shown as one.
    """
    bounds = [f"{name} {end}" for name in table for end in ("low", "high")]
    names = columns or [name for name in table if name not in bounds]
    if "run" in table:  # where nothing is trained yet, a column may be missing
        table = table.reindex(columns=list({*table, *names}))
    text = pd.DataFrame({name: as_text(table, name) for name in names})
    if any(table.index.names) or table.index.dtype != int:
        text = text.reset_index(allow_duplicates=True)
    html = text.to_html(index=False, classes=NO_MATHS, border=0)
    html = html.replace("<td>", "<td" + LEFT).replace("<th>", "<th" + LEFT)
    display({"text/html": html, "text/plain": text.to_string(index=False)}, raw=True)


def show_comparison(compared: pd.DataFrame | Comparison, *more: str) -> None:
    """A `Study`'s main columns and any `more`, or every table of `compare`."""
    if isinstance(compared, Comparison):
        print(
            "Course BLEU, then repeated content words, then where each wins most. "
            "The brackets leave out the luck of the seeds, so they are no verdict."
        )
        for name in "overall", "by_length", "by_unknown", "repeats":
            show_table(getattr(compared, name))
        show_table(compared.wins())
    else:
        main = "variant", "run", "by seed", "course BLEU", "change", "verdict"
        show_table(compared, *main, *more)


def as_text(table: pd.DataFrame, name: str) -> pd.Series:
    """A column's cells, each with its interval if the table has one."""
    column = table[name]
    if f"{name} low" in table and f"{name} high" in table:
        low = _cells(table[f"{name} low"], "z.1f")
        high = _cells(table[f"{name} high"], "z.1f")
        brackets = "\N{NO-BREAK SPACE}[" + low + ",\N{NO-BREAK SPACE}" + high + "]"
        return _cells(column, "z.1f") + brackets.where(low != "", "")
    style = ""
    if column.dtype.kind in "if":
        is_as_typed = column.round(6).equals(column)
        places = 1 if column.abs().max() >= 10 else 2
        style = ",.9g" if is_as_typed else f"z,.{places}f"
    return _cells(column, style)


def _cells(column: pd.Series, style: str) -> pd.Series:
    def text(cell: Any) -> str:
        return ", ".join(cell) if isinstance(cell, list) else format(cell, style)

    return column.map(text, na_action="ignore").astype(object).fillna("")
