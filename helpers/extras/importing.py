"""A user's sentence pairs, as a corpus whose training split leaks nothing."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from statistics import mode
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from babel import Locale, localedata
from babel.core import get_global

from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.extras.reading import Rows, clean, from_records, read_lines, read_table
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
            names += [Locale(code).english_name, Locale(code).language_name]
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
                f"No single column of {name} is named {self.column or self.language!r}: "
                f"its first row is {header!s:.200}. Give a name, or a number from 1, "
                f"as in {self.language}:2."
            )
        return places[0]


def load_corpus(
    path: Any, source: str, target: str, *, seed: int = 0, exclude: Iterable[str] = ()
) -> Corpus:
    """The pairs of a file, a folder, a zip or a table in memory: see docs/corpora.md.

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


def _discovered(
    path: Path, sides: tuple[Side, Side], unpacked: Path
) -> dict[str, list]:
    """Each split's files: a file with those that go with it, or a folder's only data."""
    if path.suffix.lower() == ".zip":
        with reading(path), ZipFile(path) as archive:
            archive.extractall(unpacked)
        path = unpacked
    folder = path if path.is_dir() else path.parent
    found = folder.rglob("*") if path.is_dir() else folder.glob("*")
    names = sorted(
        each.relative_to(folder).as_posix() for each in found if each.is_file()
    )
    names = [name for name in names if not re.search(NOT_DATA, name)]

    ends = [rf"(.*[._/-])?{side.pattern}(\.txt)?(\.gz)?" for side in sides]
    sources, targets = (_stems(names, end) for end in ends)
    aligned = [
        [a, b] for a in sources for b in targets if sources[a] == targets[b] and a != b
    ]
    parts = aligned + [[name] for name in names if name not in sum(aligned, [])]
    if path.is_dir():
        training = [part for part in aligned or parts if _split_of(part[0]) == "train"]
        named = training or aligned or parts
    else:
        named = [part for part in aligned if path.name in part] or [[path.name]]

    splits = {"train": named[0]} if named else {}
    for part in parts if named and _split_of(named[0][0]) == "train" else []:
        if SPLIT.sub("", str(part)) == SPLIT.sub("", str(named[0])):
            splits.setdefault(_split_of(part[0]), part)
    unread = [name for name in names if name not in sum(splits.values(), [])]
    missed = [name for name in unread if re.search(LIKE_A_SPLIT, name)]
    if len(named) != 1 or (missed and path.is_dir() and len(splits) < 3):
        raise UserError(
            f"Cannot tell which file holds which split, of {names!s:.400}. Name each "
            "split's table, or its source and target files: --train a.de a.en --test "
            'c.csv, or load_corpus({"train": ("a.de", "a.en"), "test": "c.csv"}, ...).'
        )
    if unread and (missed or path.is_dir()):
        print(f"Not read: {', '.join(unread if path.is_dir() else missed):.300}")
    return {split: [folder / name for name in part] for split, part in splits.items()}


def _stems(names: list[str], pattern: str) -> dict[str, str]:
    """For each name that ends in a language, what comes before that."""
    matches = [re.fullmatch(pattern, name) for name in names]
    return {match[0]: match[1] for match in matches if match}


def _read(data: Any, sides: tuple[Side, Side]) -> tuple[str, list[Pair]]:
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
    sources, targets = map(read_lines, paths)
    if len(sources) != len(targets):
        raise UserError(
            f"The lines can't be paired: {name} have {len(sources):,} and {len(targets):,}."
        )
    return name, list(map(Pair, map(clean, sources), map(clean, targets)))


def _table_pairs(rows: Rows, sides: tuple[Side, Side], name: str) -> list[Pair]:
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
        rows = {line: rows[line] for line in rows if line > top}

    fewest = max(max(places) + 1, mode([*map(_filled, rows.values()), 0]))
    most = max(fewest, mode([*map(len, rows.values()), 0]))
    for line, cells in rows.items():
        if len(cells) < fewest or _filled(cells) > most or len(header) < fewest:
            raise UserError(
                f"{name}, line {line}: every row needs {fewest} columns, "
                f"and this has {len(cells)}: {cells!s:.100}."
            )
    for place, column in enumerate(zip(*rows.values(), strict=False)):
        values = set(filter(str.strip, column))
        if len(values) < 10 and any(SPLIT.fullmatch(value.strip()) for value in values):
            raise UserError(
                f"Column {place + 1} of {name} names splits. Give each its own table, as "
                'in load_corpus({"train": frame[frame.split == "train"], ...}, ...).'
            )
        words = [value for value in values if any(map(str.isalpha, value))]
        is_constant = len(values) == 1 and len(column) > 5
        if place in places and (is_constant or len(words) < len(values) / 2):
            raise UserError(
                f"Column {place + 1} of {name} holds no sentences: {column[:3]}."
            )
    return [Pair(*(clean(cells[place]) for place in places)) for cells in rows.values()]


def _filled(cells: list[str]) -> int:
    return max((n for n, cell in enumerate(cells, start=1) if cell.strip()), default=0)


def _is_header(labels: list[str], sides: tuple[Side, Side]) -> bool:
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
