"""Rows of text from users' files: tab-separated, zipped or not, or a folder of data files."""

import re
from collections import Counter
from csv import QUOTE_MINIMAL, QUOTE_NONE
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


def tab_separated(path: Path) -> Rows:
    """The rows that are not blank. Quotation marks are text, unless a spreadsheet added them."""
    data = _unzip(path) if path.suffix.lower() == ".zip" else read_bytes(path)
    lines = enumerate(text_lines(data, path), start=1)
    rows = {number: line.split("\t") for number, line in lines if line.strip()}
    if _quoted_by_a_spreadsheet([cell for row in rows.values() for cell in row if cell]):
        for row in rows.values():
            row[:] = (cell[1:-1].replace('""', '"') if '"' in cell else cell for cell in row)
    return rows


def _quoted_by_a_spreadsheet(cells: list[str]) -> bool:
    marked = [cell for cell in cells if '"' in cell]
    telling = len(marked) == len(cells) or any('""' in cell for cell in marked)
    return telling and all(map(QUOTED.fullmatch, marked))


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
    except (OSError, BadZipFile, RuntimeError) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error


def check_widths(rows: Rows, needed: int, path: Path) -> None:
    """Every row has the `needed` cells, and none has text beyond the usual number of them."""
    [(usual, _)] = Counter(map(len, rows.values())).most_common(1)
    for number, cells in rows.items():
        if len(cells) < needed or any(map(str.strip, cells[max(usual, needed) :])):
            found, line = "no tab" if len(cells) == 1 else f"{len(cells)} columns", "\t".join(cells)
            advice = " For CSV or JSON Lines, name the file's folder." if usual == 1 else ""
            raise UserError(
                f"{path}, line {number}: expected {max(usual, needed)} columns separated by tabs, "
                f"and found {found} in {line[:80]!r}.{advice}"
            )


def data_folder(path: Path) -> dict[str, list[dict[str, object]]]:
    """Each split's records, as `datasets` reads them."""
    import datasets  # slow to import, and translating doesn't need it

    datasets.disable_progress_bars()
    folder = str(path.absolute())
    try:
        config = datasets.load_dataset_builder(folder).config
        options: dict[str, object] = {}
        if separator := getattr(config, "sep", None):  # pandas would read "None" and "NA" as empty
            quoting = QUOTE_NONE if separator == "\t" else QUOTE_MINIMAL
            options = {"na_filter": False, "quoting": quoting}
        data = datasets.load_dataset(folder, **options).flatten()
    except Exception as error:  # pandas, Arrow and datasets share no base class
        cause = shorten(str(error.__cause__ or error), 200)
        raise UserError(f"Cannot load the folder {path}: {cause}") from error
    return {str(split): records.to_list() for split, records in data.items()}
