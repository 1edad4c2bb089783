"""A user's sentence pairs, as a corpus whose training split leaks nothing."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path, PurePath
from statistics import mode
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from babel import Locale, localedata
from babel.core import get_global

from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.extras.reading import (
    Rows,
    clean,
    from_records,
    read_lines,
    read_table,
    without_blank_end,
)
from helpers.files import reading
from helpers.text import MAX_CHARACTERS, Pair

HELD_OUT = 2000  # sources in a drawn split, or a twentieth of all if that is fewer
SPLIT = re.compile(
    r"(?i)(?<![a-z])(?:(?P<train>train)|(?P<validation>validation|valid|val|dev)"
    r"|(?P<test>test))(?![a-z])"
)
# A file with such a name that would go unread may well be a held-out split.
LIKE_A_SPLIT = r"(?i)(?<![a-z])(val|dev|te?st|eval)"
NOT_DATA = r"(?i)(^|/)([._]|readme|licen[cs]e|copying|citation)"
# A heading that names no language: a role, as in source_text, or a number, as in V1.
HEADING = (
    r"(.*[_ ])?(source|src|target|tgt|trg)([_ ].*)?|(v|x|col|column|unnamed:)? ?\d+"
    r"|sentences?|text|translation|original|phrase|caption|words"
)
# A line such as <talkid>1</talkid>. A subtitle's <i>…</i> is a sentence.
METADATA = r"(?i)</?(?!([biu]|em|strong|font|span)\b)\w.*>"


class Side:
    """A language and perhaps its column, as in "es", "es:2" or "es:Spanish"."""

    def __init__(self, text: str) -> None:
        code, _, self.column = map(str.strip, text.lower().partition(":"))
        self.language = code
        aliases = get_global("language_aliases")  # such as deu and ger, for de
        names = [code, *(alias for alias in aliases if aliases[alias] == code)]
        if localedata.exists(code):
            names += map(str, [Locale(code).english_name, Locale(code).language_name])
        elif code != "xx":
            raise UserError(f"{code!r} is no language. Give a code such as de, or xx.")
        name = "|".join(map(re.escape, names))
        # As in de, German, de-AT, deu_Latn, "German sentence" and src_de.
        self.pattern = rf"(?i:(\w+_)?({name})([-_]\w+| sentences?| text| words)?)"

    def is_called(self, label: str) -> bool:
        """Whether a heading names this language."""
        return bool(re.fullmatch(self.pattern, label))

    def place(self, header: list[str], plain: int, name: str) -> int:
        """Its column, from 0. In plain pairs, source first, that is `plain`."""
        if self.column.isdecimal() and int(self.column):
            return int(self.column) - 1
        if not self.column and header in (["0", "1"], ["source", "target"]):
            return plain
        wanted = [self.column or self.language]
        if wanted[0] not in header and not self.column:
            wanted = list(filter(self.is_called, header))
        places = [place for place, label in enumerate(header) if label in wanted]
        if len(places) != 1:
            raise UserError(
                f"No single column is named {self.column or self.language!r}: "
                f"{name} starts {header!s:.200}. Give a name, or a number from 1, "
                f"as in {self.language}:2."
            )
        return places[0]


Sides = tuple[Side, Side]


def load_corpus(
    path: Any, source: str, target: str, *, seed: int = 0, exclude: Iterable[str] = ()
) -> Corpus:
    """The pairs of a file, a folder, a zip or a table in memory: see docs/text.md.

    `path` may also map each split to its table, or to its source and target files.
    `seed` draws the held-out splits that are missing. Sources in `exclude` are dropped.
    """
    sides = Side(source), Side(target)
    excluded = {clean(text).lower() for text in exclude}
    splits: dict[str, list[Pair]] = {"train": [], "validation": [], "test": []}
    with TemporaryDirectory() as unpacked:
        name = "Your pairs"
        if isinstance(path, str | PurePath):
            name = Path(path).resolve().name
            path = _discovered(Path(path).expanduser(), sides, Path(unpacked))
        elif not (isinstance(path, Mapping) and all(map(_split_of, path))):
            path = {"train": path}
        for key, data in path.items():
            title, pairs = _read(data, sides)
            fates: Counter[str] = Counter()
            for pair in pairs:
                fault = _fault(pair, excluded)
                fates[f"left out for {fault}" if fault else f"to {_split_of(key)}"] += 1
                if not fault:
                    splits[_split_of(key)].append(pair)
            for fate, count in fates.items():
                print(f"{title}: {count:,} pairs {fate}")

    languages = sides[0].language, sides[1].language
    corpus = Corpus(name, languages, *map(tuple, splits.values()))
    corpus = _completed(corpus.without_leaks(), seed)
    for split, kept in corpus.splits.items():
        print(f"{split}: {len(kept):,} pairs")
    first = corpus.train[0]
    print(f"The first pair: {source} {first.source!r} → {target} {first.target!r}")
    return corpus


def _split_of(name: object) -> str:
    found = SPLIT.search(str(name))
    return str(found.lastgroup) if found else ""


def _discovered(path: Path, sides: Sides, unpacked: Path) -> dict[str, list[Path]]:
    """Each split's files: a file and those that go with it, or a folder's data."""
    if path.suffix.lower() == ".zip":
        with reading(path), ZipFile(path) as archive:
            archive.extractall(unpacked)
        path = unpacked
    is_folder = path.is_dir()
    folder = path if is_folder else path.parent
    found = filter(Path.is_file, folder.glob("**/*" if is_folder else "*"))
    names = sorted(each.relative_to(folder).as_posix() for each in found)
    names = [name for name in names if not re.search(NOT_DATA, name)]

    # A part is a split's table, or its source's file and its target's.
    parts = _aligned(names, sides) or [[name] for name in names]
    if is_folder:
        chosen = [part for part in parts if _split_of(part) == "train"] or parts
    else:
        chosen = [part for part in parts if path.name in part] or [[path.name]]
    if len(chosen) != 1:
        raise _in_doubt(names)
    splits = {"train": chosen[0]}
    for part in parts + [[name] for name in names]:
        is_alike = SPLIT.sub("", str(part)) == SPLIT.sub("", str(chosen[0]))
        if is_alike and _split_of(chosen) == "train":
            splits.setdefault(_split_of(part), part)

    unread = sorted(set(names).difference(*splits.values()))
    missed = [name for name in unread if re.search(LIKE_A_SPLIT, name)]
    if missed and is_folder and len(splits) < 3:
        raise _in_doubt(names)
    if missed or (unread and is_folder):
        print(f"Not read: {', '.join(missed or unread):.300}")
    return {split: [*map(folder.joinpath, part)] for split, part in splits.items()}


def _aligned(names: list[str], sides: Sides) -> list[list[str]]:
    """Each source's and target's file whose names differ in the language alone."""
    stems: dict[str, list[list[str]]] = defaultdict(lambda: [[], []])
    for name, place in product(names, [0, 1]):
        match = re.fullmatch(rf"(.*[._/-])?{sides[place].pattern}(\.txt)?(\.gz)?", name)
        if match:
            stems[match[1]][place].append(name)
    return [[a, b] for both in stems.values() for a, b in product(*both) if a != b]


def _in_doubt(names: list[str]) -> UserError:
    return UserError(
        f"Cannot tell which file holds which split, of {names!s:.400}. Name each "
        "split's table, or its source and target files: --train a.de a.en --test "
        'c.csv, or load_corpus({"train": ("a.de", "a.en"), "test": "c.csv"}, ...).'
    )


def _read(data: Any, sides: Sides) -> tuple[str, list[Pair]]:
    """The name and the pairs of a file, of two files, or of a table in memory."""
    given = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(each, str | PurePath) for each in given):
        return "the data", _table_pairs(from_records(data), sides, "the data")
    paths = [Path(each).expanduser() for each in given]
    name = " and ".join(path.name for path in paths)
    if len(paths) == 1:
        return name, _table_pairs(read_table(paths[0]), sides, name)
    if len(paths) != 2:
        raise UserError(
            f"Give pairs, one table, or two aligned files: not {given!s:.200}."
        )
    sources, targets = (without_blank_end(read_lines(path)) for path in paths)
    if len(sources) != len(targets):
        raise UserError(
            f"{name} are out of step, with {len(sources)} and {len(targets)} lines."
        )
    return name, _pairs(sources, targets)


def _table_pairs(rows: Rows, sides: Sides, name: str) -> list[Pair]:
    """Rows above a header are titles. The first with two cells may be that header."""
    top = next((line for line in rows if sum(map(bool, rows[line])) > 1), None)
    if top is None:
        raise UserError(
            f"{name} has no pairs. Separate its columns with tabs, or with commas in a "
            ".csv file; or name each language's file, as in --train a.src a.tgt."
        )
    header = [clean(cell).lower() for cell in rows[top]]
    places = [side.place(header, plain, name) for plain, side in enumerate(sides)]
    if max(places) >= len(header) or places[0] == places[1]:
        raise UserError(f"Choose two of the {len(header)} columns of {name}.")
    if _is_header([header[place] for place in places], sides) or top == 0:
        print(f"{name}: the pairs start below the header {rows[top]}.")
        if len(header) < mode(map(_filled, rows.values())):
            raise UserError(
                f"The header of {name} lacks a column. Give each a heading."
            )
        rows = {line: rows[line] for line in rows if line > top}

    _check_widths(rows, max(places) + 1, name)
    columns = list(zip(*rows.values(), strict=False))
    for place, column in enumerate(columns):
        _check_column(column, place in places, f"Column {place + 1} of {name}")
    return _pairs(*(columns[place] for place in places))


def _pairs(sources: Iterable[str], targets: Iterable[str]) -> list[Pair]:
    return list(map(Pair, map(clean, sources), map(clean, targets)))


def _check_widths(rows: Rows, needed: int, name: str) -> None:
    """Refuse a row that has lost or gained a separator."""
    if not rows:
        raise UserError(f"{name} has no pairs.")
    fewest = max(needed, mode(map(_filled, rows.values())))
    most = max(fewest, mode(map(len, rows.values())))
    for line, cells in rows.items():
        if len(cells) < fewest or _filled(cells) > most:
            raise UserError(
                f"{name}, line {line}: every row needs {fewest} columns, "
                f"and this has {len(cells)}: {cells!s:.100}."
            )


def _check_column(cells: tuple[str, ...], is_a_side: bool, name: str) -> None:
    values = set(map(str.strip, cells)) - {""}
    if len(values) < 10 and any(map(SPLIT.fullmatch, values)):
        raise UserError(
            f"{name} names splits. Give each its own table, as in "
            'load_corpus({"train": frame[frame.split == "train"], ...}, ...).'
        )
    words = [value for value in values if any(map(str.isalpha, value))]
    is_constant = len(values) == 1 and len(cells) > 5
    if is_a_side and (is_constant or len(words) < len(values) / 2):
        raise UserError(f"{name} holds no sentences: it starts {cells[:3]}.")


def _filled(cells: list[str]) -> int:
    return max((n for n, cell in enumerate(cells, start=1) if cell.strip()), default=0)


def _is_header(labels: list[str], sides: Sides) -> bool:
    """Whether a column was found by its name, or each side has a heading of its own.

    So "Hallo, Hello" is a pair, and "Deutsch, German" is too.
    """
    headings = set()
    for side, own, other in zip(sides, labels, labels[::-1], strict=True):
        if side.is_called(other) and not side.is_called(own):
            raise UserError(f"The column given as {side.language} is headed {own!r}.")
        if side.is_called(own) or re.fullmatch(HEADING, own):
            headings.add(own)
    return len(headings) == 2 or not all(side.column.isdecimal() for side in sides)


def _fault(pair: Pair, excluded: set[str]) -> str | None:
    if not all(pair):
        return "a side that is empty or not text"
    if max(map(len, pair)) > MAX_CHARACTERS:
        return "an over-long side"
    if re.fullmatch(METADATA, pair.source) or pair.source.lower() in excluded:
        return "a source that is a <tag>, or excluded"
    return None


def _completed(corpus: Corpus, seed: int) -> Corpus:
    """Draw each missing held-out split from the training pairs, by whole sources."""
    sources = sorted({pair.source.lower() for pair in corpus.train})
    missing = [split for split in ("validation", "test") if not corpus.splits[split]]
    if len(sources) <= len(missing):
        raise UserError(f"Too few different sources to train on: {len(sources)}.")
    random.Random(seed).shuffle(sources)
    size = max(1, min(HELD_OUT, len(sources) // 20))
    splits: dict[str, Any] = {}
    for split in missing:
        print(f"No {split} pairs were given, so they are drawn from train.")
        drawn = {sources.pop() for _ in range(size)}
        splits[split] = tuple(p for p in corpus.train if p.source.lower() in drawn)
    left = set(sources)
    train = tuple(pair for pair in corpus.train if pair.source.lower() in left)
    return replace(corpus, train=train, **splits).without_leaks()
