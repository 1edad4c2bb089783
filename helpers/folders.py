"""Rows of text from a folder of data files, laid out as `datasets` expects.

`datasets` finds the files and their splits. CSV and JSON Lines are then read a line at a time, as
it would shift or merge broken rows, read the word "None" as empty, and name no line.
"""

import csv
import json
from collections.abc import Callable
from pathlib import Path
from textwrap import shorten
from typing import Any

from helpers.errors import UserError
from helpers.files import Rows, filled_lines, tab_separated


def data_files(folder: Path) -> list[tuple[str, Path, Rows]]:
    """Each file's split, path, and rows under a header."""
    import datasets  # slow to import, and translating doesn't need it

    datasets.disable_progress_bars()
    try:
        builder = datasets.load_dataset_builder(str(folder.resolve()))
        splits = builder.config.data_files.items()
        found = {Path(name): str(split) for split, names in splits for name in names}
        for path in sorted(set(folder.resolve().iterdir()) - set(found)):
            if path.suffix in {other.suffix for other in found}:
                print(f"Leaving out {path.name}: its name puts it in no split.")
        return [(split, path, _rows(path, builder.name)) for path, split in found.items()]
    except UserError:
        raise
    except Exception as error:  # pandas, Arrow and datasets share no base class
        cause = shorten(str(error.__cause__ or error), 200)
        raise UserError(f"Cannot load the folder {folder}: {cause}") from error


def _rows(path: Path, kind: str) -> Rows:
    import datasets

    match path.suffix.lower():
        case ".tsv":
            return tab_separated(path)
        case ".csv":
            return _parsed(path, lambda line: next(csv.reader([line], strict=True)))
        case ".txt":
            raise UserError(f"{path} is plain text. Name the file of pairs, and not its folder.")
        case ".jsonl":
            records = _parsed(path, lambda line: {**json.loads(line)})
        case _:
            data = datasets.load_dataset(kind, data_files=str(path), split="train")
            records = dict(enumerate(data.to_list(), start=1))
    records = {n: record.get("translation", record) or {} for n, record in records.items()}
    fields = list(dict.fromkeys(field for record in records.values() for field in record))
    return {0: fields} | {
        n: [_text(record.get(f)) for f in fields] for n, record in records.items()
    }


def _parsed(path: Path, parse: Callable[[str], Any]) -> dict[int, Any]:
    rows = {}
    for number, line in filled_lines(path).items():
        try:
            rows[number] = parse(line)
        except (csv.Error, ValueError, TypeError):
            raise UserError(
                f"{path}, line {number}: {line[:100]!r} is not one whole row of {path.suffix}. "
                "Check its quotation marks."
            ) from None
    return rows


def _text(value: object) -> str:
    """A list is no sentence: it is counted aloud with the empty ones."""
    return str(value) if isinstance(value, str | int | float) else ""
