"""Which rows of a table are its header, and which two columns hold the pairs."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple, Self

from helpers.data.tables import Rows, check_widths, filled_width
from helpers.errors import UserError
from helpers.text import Pair, language_name, normalise

HEADER_ROWS = 10  # a header is looked for this far down
ROLES = {"source", "src", "target", "tgt", "trg"}
FILLERS = {"sentence", "sentences", "text", "translation", "original", "phrase", "caption", "words"}
NUMBERED = re.compile(r"(v|x|col|column|unnamed:)? ?\d*")  # as pandas, R and Excel name columns
SENTENCE = re.compile(r"[.!?。]\W*$|(\S+ ){3}")


@cache
def _names(language: str) -> set[str]:
    from babel import Locale, localedata
    from babel.core import get_global

    english = language_name(language).lower()
    codes = {code for code, usual in get_global("language_aliases").items() if usual == language}
    own = Locale(language).get_language_name() if localedata.exists(language) else None
    return {language, english, english[:3], (own or english).lower(), *codes}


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
        """What a header might call the language: de, deu, ger, German or Deutsch."""
        return _names(self.language)

    def is_called(self, label: str) -> bool:
        """Also as in "German sentence", german_text, "Source (de)", de-AT or deu_Latn."""
        words = set(re.findall(r"[^\W\d_]+", label))
        locale = re.fullmatch(r"([a-z]{2,3})([-_][a-z]{4})?([-_][a-z]{2}|[-_]\d{3})?", label)
        if locale and locale[1] not in ROLES:
            return locale[1] in self.names
        only_labels = "_" in label or words <= self.names | ROLES | FILLERS
        return label in self.names or (only_labels and bool(words & self.names))

    def find(self, header: Sequence[str], first_row: Sequence[object]) -> int:
        if self.column.isdecimal() and int(self.column):
            return int(self.column) - 1
        found = [
            i
            for i, name in enumerate(header)
            if name in ({self.column} if self.column else self.names)
        ]
        if not (found or self.column):
            found = [i for i, name in enumerate(header) if self.is_called(name)]
        if len(found) != 1:
            raise UserError(
                f"{'More than one' if found else 'No'} column is named "
                f"{self.column or self.language!r}: the first row is {str(list(first_row))[:200]}. "
                f"Give the column's name or its number from 1, as in {self.language}:2."
            )
        return found[0]


Sides = tuple[Side, Side]


def pairs_of(rows: Rows, sides: Sides, name: object, expect_header: bool = False) -> list[Pair]:
    header, rows = _without_header(rows, sides, name, expect_header)
    if not rows:
        raise UserError(f"{name} has no pairs.")
    check_widths(rows, 2, name)
    first = next(iter(rows.values()))
    if header and filled_width(first) == len(header) + 1 and first[0].isdecimal():
        header = ["", *header]  # R gives its row names no heading
    columns = [side.find(header, header or first) for side in sides]
    if columns[0] == columns[1]:
        raise UserError(f"The source and the target are both column {columns[0] + 1}.")
    check_widths(rows, max(columns) + 1, name)
    for side, other, column in zip(sides, sides[::-1], columns, strict=True):
        label = header[column] if column < len(header) else ""
        if other.is_called(label) and not side.is_called(label):
            raise UserError(
                f"Column {column + 1} was given as {side.language}, but the header calls it "
                f"{label!r}."
            )
        check_text([cells[column] for cells in rows.values()], f"Column {column + 1} of {name}")
    return [Pair(cells[columns[0]], cells[columns[1]]) for cells in rows.values()]


def check_text(cells: list[str], name: str) -> None:
    filled = [cell for cell in cells if cell.strip()]
    if 2 * sum(not any(map(str.isalpha, cell)) for cell in filled) > len(filled):
        raise UserError(f"{name} holds numbers, such as {filled[0]!r}, and not sentences.")
    if len(filled) > 5 and len(set(filled)) == 1:
        raise UserError(f"{name} holds {filled[0]!r} in every row, and not sentences.")


def _without_header(
    rows: Rows, sides: Sides, name: object, expected: bool
) -> tuple[list[str], Rows]:
    top = [
        (n, [normalise(c).lower() for c in cells]) for n, cells in islice(rows.items(), HEADER_ROWS)
    ]
    top = [(n, cells) for n, cells in top if sum(map(bool, cells)) > 1]  # the others are titles
    if top and (top[0][0] == 0 or _is_header([cells for _, cells in top], sides, expected)):
        number, header = top[0]
        if number:
            print(f"{name}: the pairs start below the header {rows[number]}.")
        return header, {n: cells for n, cells in rows.items() if n > number}
    return [], {n: cells for n, cells in rows.items() if n}


def _is_header(top: list[list[str]], sides: Sides, expected: bool) -> bool:
    row, below = top[0], top[1] if len(top) > 1 else []
    cells = [cell for i, cell in enumerate(row) if cell and [cell] != below[i : i + 1]]
    if any(side.column in cells for side in sides if not side.column.isdecimal()):
        return True
    if any(map(SENTENCE.search, cells)):
        return False
    named = [[cell for cell in cells if side.is_called(cell)] for side in sides]
    if set(cells) in map(set, named) and len(cells) > 1 and named[0] != named[1]:
        return False  # a word list's "Deutsch, German"
    roles = [cell for cell in cells if ROLES.intersection(re.split(r"[_ ]", cell))]
    single_words = expected and not any(" " in cell for cell in cells)
    return single_words or any(named) or len(roles) > 1 or all(map(NUMBERED.fullmatch, row))
