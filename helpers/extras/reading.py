"""Users' files, as lines of text or as the rows of a table."""

import csv
import gzip
import html
import io
import json
import re
from pathlib import Path
from typing import Any

from helpers.errors import UserError
from helpers.files import reading
from helpers.text import normalise

Rows = dict[int, list[str]]  # by line number. The field names of records are line 0

ESCAPE = r"&#?\w+;"
# In tab-separated text: a whole cell in quotation marks, with any inner ones doubled.
QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:(?:[^"\t]|"")*|(?:[^"\n]|"")*)"(?![^\t\n])')


def clean(text: str) -> str:
    """Normalised, and with escapes such as &apos; decoded."""
    return normalise(re.sub(ESCAPE, lambda match: html.unescape(match[0]), text))


def text_lines(data: bytes, name: object) -> list[str]:
    """The lines of UTF-8 text.

    A return ends a line only in a file that has no line feed. Elsewhere, a stray one
    would put two aligned files out of step.
    """
    text = data.decode("utf-8-sig", "surrogateescape")
    if re.search("[\0\udc80-\udcff]", text):  # UTF-16 is full of NULs
        raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    end = "\n" if "\n" in text else "\r"
    return [line.removesuffix("\r") for line in text.removesuffix(end).split(end)]


def read_lines(path: Path) -> list[str]:
    """The lines of a file, which may be gzipped."""
    with reading(path):
        data = path.read_bytes()
        if path.suffix == ".gz":
            data = gzip.decompress(data)
    return text_lines(data, path)


def without_blank_end(lines: list[str]) -> list[str]:
    """An editor may have added those, so they say nothing of the count of sentences."""
    while lines and not lines[-1].strip():
        lines.pop()
    return lines


def read_table(path: Path) -> Rows:
    """The rows of a file, in the format that its name gives."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with reading(path.name):
        if suffix == ".parquet":
            from pandas import read_parquet

            return from_records(read_parquet(path))
        text = "\n".join(read_lines(path)).replace("\r", "\n")
        if "json" not in suffix:
            return _separated(text, suffix == ".csv", path.name)
        text, commas = re.subn(r"(?<=[]}])(?=\s*\n\s*[\[{])", ",", text)
        is_json_lines = commas or (suffix != ".json" and text.startswith("{"))
        return from_records(json.loads(f"[{text}]" if is_json_lines else text))


def from_records(records: Any) -> Rows:
    """The rows of anything that makes a DataFrame, flat or under "translation"."""
    import pandas as pd  # slow to import, and translating doesn't need it

    with reading("the data as a table"):
        frame = pd.json_normalize(
            pd.DataFrame(records, dtype=object).to_dict("records")
        )
    is_filled = frame.notna() & frame.map(pd.api.types.is_scalar)  # a list is no text
    cells = frame.map(str).where(is_filled, "")
    fields = [str(field).removeprefix("translation.") for field in frame]
    return dict(enumerate([fields, *cells.to_numpy().tolist()]))


def _separated(text: str, is_csv: bool, name: str) -> Rows:
    separator = _separator(text, is_csv)
    is_quoted = separator != "\t" or _is_quoted(text)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    try:
        rows = [(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise UserError(
            f"{name}: check the quotation marks up to line {reader.line_num} ({error})."
        ) from None
    return {line: cells for line, cells in rows if "".join(cells).strip()}


def _separator(text: str, is_csv: bool) -> str:
    """The first that most lines have. One with a space after it may be punctuation."""
    lines = re.sub(f'"[^"\t]*"|{ESCAPE}', "x", text[:100_000]).split("\n")
    lines = list(filter(None, lines))
    commas = [",(?! )", ","] if is_csv else []
    for pattern in "\t", ";(?! )", *commas, ";":
        if sum(bool(re.search(pattern, line)) for line in lines) > len(lines) / 2:
            return pattern[0]
    return "," if is_csv else "\t"


def _is_quoted(text: str) -> bool:
    """Whether a tool put the quotation marks in tab-separated text, or an author.

    A tool's marks enclose whole cells: either those that need it, or all with words.
    """
    rest = QUOTED_CELL.sub("", text)
    all_need_it = all(
        re.search(r'[,\t\n]|""', cell) for cell in QUOTED_CELL.findall(text)
    )
    return '"' not in rest and (all_need_it or not re.search(r"[^\W\d]", rest))
