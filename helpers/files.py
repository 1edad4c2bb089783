"""Rows of text from users' files: plain or tab-separated, zipped or not."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path, PurePath
from textwrap import shorten
from zipfile import BadZipFile, ZipFile

from helpers.errors import UserError

Rows = dict[int, list[str]]  # cells, by the number of their line
QUOTED = re.compile(r'"(?:[^"]|"")*"')


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def text_lines(data: bytes, name: object) -> list[str]:
    lines = []
    for number, line in enumerate(data.splitlines(), start=1):
        try:
            if b"\0" in line:  # UTF-16 with no byte-order mark would pass for UTF-8
                raise UnicodeError
            lines.append(line.decode("utf-8-sig"))
        except UnicodeError:
            raise UserError(
                f"{name}, line {number}: this is not UTF-8 text, or has a NUL. Save it as UTF-8."
            ) from None
    return lines


def filled_lines(path: Path) -> dict[int, str]:
    data = _unzip(path) if path.suffix.lower() == ".zip" else read_bytes(path)
    return {n: line for n, line in enumerate(text_lines(data, path), start=1) if line.strip()}


def _unzip(path: Path) -> bytes:
    """The archive's one file, apart from those like Tatoeba's _about.txt and macOS's ._ files."""
    try:
        with ZipFile(path) as archive:
            files = [item.filename for item in archive.infolist() if not item.is_dir()]
            names = [name for name in files if PurePath(name).name[0] not in "._"]
            if len(names) != 1:
                raise UserError(
                    f"{path} must hold one file of pairs, and it holds {len(names)}: "
                    f"{shorten(', '.join(names), 200)}. Unzip it and name the right one."
                )
            return archive.read(names[0])
    except (OSError, EOFError, BadZipFile, RuntimeError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error


def tab_separated(path: Path) -> Rows:
    """The rows that are not blank. Quotation marks are text, unless a spreadsheet added them."""
    rows = {number: line.split("\t") for number, line in filled_lines(path).items()}
    if _quoted_by_a_spreadsheet(list(filter(None, chain(*rows.values())))):
        for row in rows.values():
            row[:] = (cell[1:-1].replace('""', '"') if '"' in cell else cell for cell in row)
    return rows


def _quoted_by_a_spreadsheet(cells: list[str]) -> bool:
    marked = [cell for cell in cells if '"' in cell]
    needed = all("," in cell or '""' in cell for cell in marked)
    return (needed or len(marked) == len(cells)) and all(map(QUOTED.fullmatch, marked))


def check_widths(rows: Rows, needed: int, path: Path) -> None:
    """A row that is narrower or wider than the others has lost or gained a separator."""

    def usual(widths: Iterator[int]) -> int:
        return max(needed, Counter(widths).most_common(1)[0][0])

    least, most = usual(map(_filled_width, rows.values())), usual(map(len, rows.values()))
    for number, cells in rows.items():
        if len(cells) < least or _filled_width(cells) > most:
            raise UserError(
                f"{path}, line {number}: expected {least} columns, and found {len(cells)} in "
                f"{str(cells)[:100]}. Separate them with tabs, or with commas in a .csv file "
                "whose folder you name."
            )


def _filled_width(cells: list[str]) -> int:
    return max((n for n, cell in enumerate(cells, start=1) if cell.strip()), default=0)
