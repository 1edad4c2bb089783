"""Rows of cells from a table: separated text, JSON, Parquet, or records in memory."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from textwrap import shorten
from typing import Any

from helpers.data.files import decode
from helpers.errors import UserError

Rows = dict[int, list[str]]  # cells, by the number of their line; field names are line 0
RECORDS = (".jsonl", ".ndjson", ".json", ".parquet", ".arrow")
TABLES = (".csv", ".tsv", *RECORDS)
QUOTED = re.compile(r'(?<![^\t\r\n])"(?:(?:[^"\t]|"")*|(?:[^"\r\n]|"")*)"(?![^\t\r\n])')


def rows_of(data: bytes, name: PurePath) -> Rows:
    if name.suffix.lower() not in RECORDS:
        return delimited(data, name)
    import pandas as pd  # slow to import, and translating doesn't need it
    import pyarrow as pa

    try:
        if name.suffix.lower() == ".parquet":
            return from_records(pd.read_parquet(io.BytesIO(data)).to_dict("records"))
        if name.suffix.lower() == ".arrow":
            return from_records(pa.ipc.open_stream(data).read_all().to_pylist())
        values = _json_values(decode(data, name), name)
        return from_records(
            pd.DataFrame(*values).to_dict("records") if len(values) == 1 else values
        )
    except (ValueError, TypeError, OSError) as error:
        raise UserError(f"Cannot read {name} as a table: {shorten(str(error), 200)}") from error


def _json_values(text: str, name: PurePath) -> list[Any]:
    """The file's one value, or each line's."""
    if name.suffix.lower() == ".json" and not re.match(r"\s*\{.*\}\s*\n\s*\{", text):
        return [json.loads(text)]
    values = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        try:
            values += [json.loads(line)] if line.strip() else []
        except ValueError:
            raise UserError(
                f"{name}, line {number}: {line[:100]!r} is not one whole row."
            ) from None
    return [values]


def from_records(records: Iterable[Any]) -> Rows:
    """Mappings, flat or under "translation", or else sequences of cells."""

    def flat(record: Any) -> Mapping[Any, Any]:
        if isinstance(record, Mapping):
            inner = record.get("translation", record)
            return inner if isinstance(inner, Mapping) else {} if len(record) == 1 else record
        if isinstance(record, str) or not isinstance(record, Iterable):
            raise UserError(f"Expected pairs of sentences, and found {shorten(repr(record), 60)}.")
        return dict(enumerate(record))

    mappings = list(map(flat, records))
    fields = list(dict.fromkeys(field for record in mappings for field in record))
    cells = ([_text(record.get(field)) for field in fields] for record in mappings)
    return {0: list(map(str, fields))} | dict(enumerate(cells, start=1))


def _text(value: object) -> str:
    """A list is no sentence, nor is NaN: they are counted aloud with the empty ones."""
    return str(value) if isinstance(value, str | int | float) and value == value else ""


def delimited(data: bytes, name: PurePath) -> Rows:
    """The filled rows. Between tabs, quotation marks are text unless a tool quoted."""
    text = decode(data, name)
    if text.startswith('"') and re.search(r'\\"(?![\t,;\r\n])', text):  # as R escapes them
        text = text.replace('\\"', '""')
    separator = _separator(text, "\t;," if name.suffix.lower() == ".csv" else "\t;")
    quoting: Any = csv.QUOTE_MINIMAL if separator != "\t" or _is_quoted(text) else csv.QUOTE_NONE
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, strict=True)
    rows, number = {}, 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                rows[number] = cells
            number = reader.line_num + 1
    except csv.Error:
        raise UserError(f"{name}, line {number}: check this row's quotation marks.") from None
    return rows


def _separator(text: str, candidates: str) -> str:
    """The first that most lines have. A comma comes last, since sentences are full of them."""
    lines = [
        line for line in re.sub(r'"[^"\t]*"', "x", text[:100_000]).splitlines() if line.strip()
    ]
    common = (c for c in candidates if 2 * sum(c in line for line in lines) > len(lines))
    return next(common, "," if "," in candidates else "\t")


def _is_quoted(text: str) -> bool:
    """Whether every mark encloses a cell, and either each of those needs it or all text has it."""
    rest = QUOTED.sub("", text)
    needed = all(re.search(r'[,\t\r\n]|""', cell) for cell in QUOTED.findall(text))
    return '"' not in rest and (needed or not re.search(r"[^\W\d]", rest.replace("NA", "")))


def check_widths(rows: Rows, needed: int, path: object) -> None:
    """A row that is narrower or wider than the others has lost or gained a separator."""

    def usual(widths: Iterable[int]) -> int:
        return max(needed, Counter(widths).most_common(1)[0][0])

    least, most = usual(map(filled_width, rows.values())), usual(map(len, rows.values()))
    for number, cells in rows.items():
        if len(cells) < least or filled_width(cells) > most:
            raise UserError(
                f"{path}, line {number}: expected {least} columns, and found {len(cells)} in "
                f"{str(cells)[:100]}. Separate them with tabs, or with commas in a .csv file."
            )


def filled_width(cells: list[str]) -> int:
    return max((n for n, cell in enumerate(cells, start=1) if cell.strip()), default=0)
