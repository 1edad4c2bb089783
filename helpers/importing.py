"""Make a corpus of a user's file or folder of sentence pairs."""

import random
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from helpers.corpus import Corpus, Pair
from helpers.errors import UserError
from helpers.files import Rows, check_widths, tab_separated
from helpers.folders import data_files
from helpers.text import MAX_CHARACTERS, language_name, normalise

HELD_OUT = 2000  # sources each in validation and test, or a twentieth of them if that is fewer
HEADER_ROWS = 10  # a header is looked for this far down


class Side(NamedTuple):
    language: str
    column: str  # a number from 1, a name, or empty

    @classmethod
    def parse(cls, text: str) -> Self:
        language, _, column = (part.strip() for part in text.lower().partition(":"))
        language_name(language)
        return cls(language, column)

    @property
    def names(self) -> set[str]:
        """What a header might call the language: es, spa or Spanish."""
        name = language_name(self.language).lower()
        return {self.language, name[:3], name}

    def find(self, header: Sequence[str], first_row: Sequence[object]) -> int:
        if self.column.isdecimal() and int(self.column):
            return int(self.column) - 1
        for index, name in enumerate(header):
            if name in ({self.column} if self.column else self.names):
                return index
        raise UserError(
            f"No column is named {self.column or self.language!r}: the first row is "
            f"{str(list(first_row))[:200]}. Give the column's name or its number from 1, as in "
            f"{self.language}:2."
        )


def load_corpus(
    path: str | Path, source: str, target: str, *, seed: int = 0, exclude: Collection[str] = ()
) -> Corpus:
    """The pairs of a tab-separated file, zipped or not, or of a folder that `datasets` can load.

    `source` and `target` are a language code and its column, as in "es:2" or "es:Spanish"; "es"
    alone will do if a header names the language. Splits that the data lacks are drawn by source
    sentence, with `seed`. Pairs whose source is in `exclude` go in no split.
    """
    path, sides = Path(path).expanduser(), (Side.parse(source), Side.parse(target))
    if path.is_dir():
        given = _from_folder(path, sides)
    else:
        given = {"train": _pairs(tab_separated(path), sides, path)}
    excluded = set(map(_identity, exclude))
    splits = {
        split: [pair for pair in _usable(pairs) if _identity(pair.source) not in excluded]
        for split, pairs in given.items()
    }
    return Corpus(
        path.resolve().name, (sides[0].language, sides[1].language), **_split(splits, seed)
    )


def _from_folder(folder: Path, sides: tuple[Side, Side]) -> dict[str, list[Pair]]:
    splits: dict[str, list[Pair]] = {}
    for split, path, rows in data_files(folder):
        if split not in ("train", "validation", "test"):
            raise UserError(f"{path} is in the split {split!r}, not train, validation or test.")
        splits.setdefault(split, []).extend(_pairs(rows, sides, path, has_header=True))
    return splits


def _pairs(
    rows: Rows, sides: tuple[Side, Side], path: Path, has_header: bool = False
) -> list[Pair]:
    labels = {"source", "src", "target", "tgt", "trg"}.union(*(side.names for side in sides))
    labels |= {side.column for side in sides if side.column and not side.column.isdecimal()}
    header: list[str] = []
    for number, cells in islice(rows.items(), HEADER_ROWS):
        names = [normalise(cell).lower() for cell in cells]
        is_title = sum(map(bool, names)) < 2
        words = "_".join(names).split("_")  # as in english_sentence
        if (len(cells) > 1 and labels.intersection(names + words)) or (has_header and not is_title):
            print(f"{path.name}: the pairs start below the header {cells}.")
            header, rows = names, {n: row for n, row in rows.items() if n > number}
            break
        if not is_title:
            break
    if not rows:
        raise UserError(f"{path} has no pairs.")
    check_widths(rows, 2, path)
    i, j = _columns(sides, header, header or next(iter(rows.values())))
    check_widths(rows, max(i, j) + 1, path)
    return [Pair(cells[i], cells[j]) for cells in rows.values()]


def _columns(sides: tuple[Side, Side], header: list[str], first_row: Sequence[object]) -> list[int]:
    columns = [side.find(header, first_row) for side in sides]
    if columns[0] == columns[1]:
        raise UserError(f"The source and the target are both column {columns[0] + 1}.")
    for side, other, column in zip(sides, sides[::-1], columns, strict=True):
        if column < len(header) and header[column] in other.names - side.names:
            raise UserError(
                f"Column {column + 1} was given as {side.language}, but the header calls it "
                f"{header[column]!r}."
            )
    return columns


def _usable(pairs: Iterable[Pair]) -> list[Pair]:
    cleaned = [Pair(*map(normalise, pair)) for pair in pairs]
    whole = [pair for pair in cleaned if all(pair)]
    kept = [pair for pair in whole if max(map(len, pair)) <= MAX_CHARACTERS]
    if empty := sum(map(any, cleaned)) - len(whole):
        print(f"Pairs left out for a side that is empty or not text: {empty:,}.")
    if long := len(whole) - len(kept):
        print(f"Pairs left out for a side of over {MAX_CHARACTERS:,} characters: {long:,}.")
    return kept


def _identity(source: str) -> str:
    """Sources that differ only in case are one sentence, as they are to a word vocabulary."""
    return normalise(source).lower()


def _split(given: dict[str, list[Pair]], seed: int) -> dict[str, tuple[Pair, ...]]:
    """Draw the splits that are missing from the training pairs, so that no source is in two."""
    train = given.get("train", [])
    sources = sorted({_identity(pair.source) for pair in train})
    if len(sources) < 3:
        raise UserError(f"Training needs at least 3 different sources, and has {len(sources)}.")
    random.Random(seed).shuffle(sources)
    size, splits = max(1, min(HELD_OUT, len(sources) // 20)), {"train": tuple(train)}
    for name in "validation", "test":
        splits[name] = tuple(given.get(name, ()))
        if not splits[name]:
            drawn = {sources.pop() for _ in range(size)}
            splits[name] = tuple(pair for pair in train if _identity(pair.source) in drawn)
            train = [pair for pair in train if _identity(pair.source) not in drawn]
    return splits | {"train": tuple(train)}
