"""Make a corpus of a user's sentence pairs, however they were published."""

import random
import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from textwrap import shorten
from typing import Any

from helpers.data.columns import Side, Sides, check_text, pairs_of
from helpers.data.corpus import Corpus
from helpers.data.files import members, text_lines
from helpers.data.tables import TABLES, from_records, rows_of
from helpers.errors import UserError
from helpers.text import MAX_CHARACTERS, Pair, normalise

HELD_OUT = 2000  # sources each in validation and test, or a twentieth of them if that is fewer
SPLITS = {  # the words that name each
    "train": {"train", "training"},
    "validation": {"validation", "valid", "val", "dev"},
    "test": {"test", "testing", "tst", "eval", "evaluation"},
}
ONE_SIDE = re.compile(r"(.*?)([a-z]+(?:[-_][A-Z][A-Za-z]+)?|[A-Z]+|[A-Z][a-z]+)(\.txt)?")

Parts = dict[PurePath, list[Pair]]  # by the name of a file or a split


def load_corpus(
    path: Any, source: str, target: str, *, seed: int = 0, exclude: Collection[str] = ()
) -> Corpus:
    """The pairs of a file, a folder, a zip, a DataFrame, a `datasets` object or a list.

    `source` and `target` are a language code and its column, as in "es:2" or "es:Spanish"; "es"
    alone will do if a header or a file's name gives the language. Splits that the data lacks are
    drawn by source sentence, with `seed`. Pairs whose source is in `exclude` go in no split.
    """
    corpus = read_corpus(path, source, target, seed=seed, exclude=exclude)
    print(", ".join(f"{name}: {len(pairs):,} pairs" for name, pairs in corpus.splits.items()))
    first = zip(corpus.languages, corpus.train[0], strict=True)
    print("The first pair:", " → ".join(f"{language} {text!r}" for language, text in first))
    return corpus


def read_corpus(
    data: Any, source: str, target: str, *, seed: int = 0, exclude: Collection[str] = ()
) -> Corpus:
    """`load_corpus`, without its summary."""
    sides, excluded = (Side.parse(source), Side.parse(target)), set(map(_identity, exclude))
    if isinstance(data, str | PurePath):
        path = Path(data).expanduser()
        name, given = path.resolve().name, _by_split(_from_files(path, sides))
    else:
        name, given = "Your pairs", _by_split(_from_memory(data, sides))
    splits = {
        split: [pair for pair in _usable(pairs) if _identity(pair.source) not in excluded]
        for split, pairs in given.items()
    }
    return Corpus(name, (sides[0].language, sides[1].language), **_split(splits, seed))


def _from_memory(data: Any, sides: Sides) -> Parts:
    if isinstance(data, Mapping) and all(split_of(PurePath(str(name))) for name in data):
        return {PurePath(name): _pairs_in(part, sides) for name, part in data.items()}
    return {PurePath("pairs"): _pairs_in(data, sides)}


def _pairs_in(data: Any, sides: Sides) -> list[Pair]:
    if isinstance(data, Mapping):  # of columns
        data = [dict(zip(data, cells, strict=True)) for cells in zip(*data.values(), strict=True)]
    rows = from_records(data.to_dict("records") if hasattr(data, "iloc") else data)
    if rows[0] == ["0", "1"]:  # plain pairs come source first
        source, target = (
            s._replace(column=s.column or n) for s, n in zip(sides, "12", strict=True)
        )
        sides = source, target
    return pairs_of(rows, sides, "the data")


def _from_files(path: Path, sides: Sides) -> Parts:
    files = members(path)
    alone = not path.is_dir() and path.suffix.lower() != ".zip"
    if alone and (own := _side_of(next(iter(files)), sides)):
        for other in path.parent.iterdir():
            if _side_of(PurePath(other.name.removesuffix(".gz")), sides) == (own[0], 1 - own[1]):
                files |= members(other)
    if aligned := dict(_line_aligned(files, sides)):
        return aligned
    tables = [name for name in files if name.suffix.lower() in TABLES] or list(files)
    if alone and own and path.suffix.lower() != ".txt" and b"\t" not in files[tables[0]][:1000]:
        raise UserError(f"{path} holds one language, and the other's file is not beside it.")
    if not tables or (len(tables) > 1 and tables[0].suffix.lower() not in TABLES):
        listed = shorten(", ".join(map(str, files)), 200) or "nothing"
        raise UserError(
            f"Cannot load {path}: it holds {len(files)}: {listed}. "
            "Name the file of pairs, or give the languages that two of these end in."
        )
    return {
        n: pairs_of(rows_of(files[n], n), sides, n, path.is_dir() and n.suffix in TABLES)
        for n in _wanted(tables)
    }


def _wanted(names: list[PurePath]) -> list[PurePath]:
    """Those that name a split, if any does, and are in the commonest format."""
    named = list(filter(split_of, names)) or names
    suffix = statistics.mode(name.suffix for name in named)
    for name in names:
        if name not in named:
            print(f"Leaving out {name}: its name puts it in no split.")
        elif name.suffix != suffix:
            print(f"Leaving out {name}: it is not a {suffix} file, as the others are.")
    return [name for name in named if name.suffix == suffix]


def _side_of(name: PurePath, sides: Sides) -> tuple[PurePath, int] | None:
    """For train.de or train_de.txt: the name without the language, and which side that is."""
    if match := ONE_SIDE.fullmatch(name.name):
        for index, side in enumerate(sides):
            if side.is_called(match[2].lower()):
                return name.with_name(f"{match[1]}.*"), index
    return None


def _line_aligned(
    files: Mapping[PurePath, bytes], sides: Sides
) -> Iterator[tuple[PurePath, list[Pair]]]:
    halves = {side: name for name in files if (side := _side_of(name, sides))}
    stems = [stem for stem, index in halves if index == 0 and (stem, 1) in halves]
    for (stem, _), name in halves.items():
        if stems and stem not in stems:
            print(f"Leaving out {name}: it has no counterpart in the other language.")
    if len(folders := {stem.parent for stem in stems}) > len(set(map(split_of, stems))):
        listed = ", ".join(sorted(map(str, folders)))
        raise UserError(f"Pairs of one split are in several folders: {listed}. Name one.")
    for stem in _wanted(stems) if stems else ():
        names = halves[stem, 0], halves[stem, 1]
        first, second = (text_lines(files[name], name) for name in names)
        if "".join(first[len(second) :] + second[len(first) :]).strip():
            raise UserError(
                f"{names[0]} has {len(first):,} lines and {names[1]} has {len(second):,}, so they "
                "can't be paired line by line."
            )
        for name, lines in zip(names, (first, second), strict=True):
            check_text(lines, str(name))
        yield stem, list(map(Pair, first, second))


def split_of(name: PurePath) -> str | None:
    """By a word of the file's name, or else of its nearest folder's."""
    for part in reversed(name.parts):
        words = set(re.findall("[a-z]+", part.lower()))
        if found := [split for split, names in SPLITS.items() if names & words]:
            return found[0]
    return None


def _by_split(parts: Parts) -> dict[str, list[Pair]]:
    """A single part is there to be divided, whatever its name."""
    given: dict[str, list[Pair]] = {}
    for name, pairs in parts.items():
        split = split_of(name) if len(parts) > 1 else None
        given.setdefault(split or "train", []).extend(pairs)
    return given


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
