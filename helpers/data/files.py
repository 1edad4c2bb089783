"""Users' files, as lines of text or as rows of cells."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from helpers.errors import UserError

Rows = dict[int, list[str]]  # cells, by the number of their line; field names are line 0
QUOTED = re.compile(r'(?<![^\t\n])"(?:(?:[^"\t]|"")*|(?:[^"\n]|"")*)"(?![^\t\n])')  # a whole cell


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, RuntimeError, BadZipFile, zlib.error) as error:
        raise UserError(f"Cannot read {name}: {getattr(error, 'strerror', 0) or error}.") from error


def read_bytes(path: Path) -> bytes:
    with reading(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def text_lines(data: bytes, name: object, first: int = 1) -> list[str]:
    """Lines as `wc -l` counts them: a return ends one only in a text that has no line feed."""
    text = data.decode("utf-8-sig", "surrogateescape")
    if fault := re.search("[\0\udc80-\udcff]", text):  # UTF-16 is full of NULs
        line = first + text.count("\n", 0, fault.start())
        raise UserError(f"{name}, line {line}: this is not UTF-8 text. Save it as UTF-8.")
    end = "\r" if first == 1 and "\n" not in text else "\n"
    return [line.removesuffix("\r") for line in text.removesuffix(end).split(end)]


def side_by_side(paths: list[Path]) -> list[tuple[str, ...]]:
    """Line n of each file, for every n. Only blank lines at the end may lack a partner."""
    files = [text_lines(read_bytes(path), path) for path in paths]
    rows = list(zip(*files, strict=False))
    if any(line.strip() for lines in files for line in lines[len(rows) :]):
        sizes = (f"{path} has {len(lines):,}" for path, lines in zip(paths, files, strict=True))
        raise UserError(f"The lines can't be paired: {' and '.join(sizes)}.")
    return rows


def rows_of(path: Path) -> Rows:
    from pyarrow import ipc, parquet  # slow to import, and translating doesn't need it

    data, kind = read_bytes(path), Path(path.name.lower().removesuffix(".gz")).suffix
    with reading(path.name):
        if kind == ".parquet":
            return from_records(parquet.read_table(io.BytesIO(data)).to_pylist())
        if kind == ".arrow":
            return from_records(ipc.open_stream(data).read_all().to_pylist())
        text = "\n".join(text_lines(data, path.name)).replace("\r", "\n")
        if "json" not in kind:
            return _separated(text, "," if kind == ".csv" else "\t", path.name)
        text, joins = re.subn(r"(?<=[]}])(?=\s*\n\s*[\[{])", ",", text)  # JSON Lines, as a list
        return from_records(json.loads(f"[{text}]" if joins or kind != ".json" else text))


def from_records(records: Any) -> Rows:
    """Anything that makes a DataFrame, flat or under "translation". A list fills no cell."""
    import pandas as pd

    with reading("the data as a table"):
        frame = pd.json_normalize(pd.DataFrame(records, dtype=object).to_dict("records"))
    cells = frame.map(lambda cell: str(cell) if pd.api.types.is_scalar(cell) else "", "ignore")
    fields = [str(field).removeprefix("translation.") for field in frame]
    return dict(enumerate([fields, *cells.to_numpy(object, na_value="").tolist()]))


def _separated(text: str, usual: str, name: str) -> Rows:
    """Split at tabs or semicolons if most lines have them, and else at the `usual` separator."""
    if text.startswith('"') and re.search(r'\\"(?![\t,;\n])', text):  # as R escapes them
        text = text.replace('\\"', '""')
    sample = re.findall(".+", re.sub(r'"[^"\t]*"', "x", text[:100_000]))
    separator = next((s for s in "\t;" if 2 * sum(s in row for row in sample) > len(sample)), usual)
    quoting: Any = csv.QUOTE_MINIMAL if separator != "\t" or _is_quoted(text) else csv.QUOTE_NONE
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(io.StringIO(text), delimiter=separator, quoting=quoting, strict=True)
    rows, number = {}, 1
    try:
        for cells in reader:
            rows[number], number = cells, reader.line_num + 1
    except csv.Error:
        raise UserError(f"{name}, line {number}: check this row's quotation marks.") from None
    return {number: cells for number, cells in rows.items() if "".join(cells).strip()}


def _is_quoted(text: str) -> bool:
    """Whether every mark encloses a cell, and either each of those needs it or all text has it."""
    rest = QUOTED.sub("", text)
    needed = all(re.search(r'[,\t\n]|""', cell) for cell in QUOTED.findall(text))
    return '"' not in rest and (needed or not re.search(r"[^\W\d]", rest.replace("NA", "")))
