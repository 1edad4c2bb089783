"""Translate text as people type it: any case, several sentences a line, numbers and names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain, islice, product
from typing import NamedTuple

from helpers.data.spelling import WORD, Spelling
from helpers.translator import Translator, clean

COLOUR = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|\(B)")
NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
# Numbers that a model has seen often enough to carry over, with the word it may write instead.
STAND_INS = {
    "8": "eight",
    "6": "six",
    "5": "five",
    "4": "four",
    "3": "three",
    "10": "ten",
    "7": "seven",
    "2": "two",
}


class Option(NamedTuple):
    text: str
    log_probability: float
    tokens: int

    @property
    def score(self) -> float:
        """What the beam ranks by: the mean log-probability of a token."""
        return self.log_probability / max(1, self.tokens)


@dataclass
class Answer:
    sentences: list[str]  # as the model read them
    options: list[Option]  # best first
    notes: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.options[0].text


def _lost_numbers(source: str, translation: str) -> list[str]:
    """A decimal comma may become a point."""
    written = Counter(NUMBER.findall(translation.replace(",", ".")))
    lost = []
    for number in NUMBER.findall(source):
        written[same := number.replace(",", ".")] -= 1
        lost += [number] * (written[same] < 0)
    return lost


@dataclass(frozen=True)
class Typist:
    """A clean sentence goes to the translator as it is, and comes back as it gave it."""

    translator: Translator
    spelling: Spelling

    def answer(
        self, lines: Sequence[str], beam: int = 5, first: int = 1, verbatim: bool = False
    ) -> list[Answer]:
        """An answer to each line. Messages count them from `first`. `verbatim` mends nothing."""
        lines = clean([COLOUR.sub("", line) for line in lines], first)
        if verbatim:
            return list(map(Answer, ([line] for line in lines), self._search(lines, beam)))
        split = [self.spelling.sentences(line) if WORD.search(line) else [] for line in lines]
        found = iter(self._translate(list(chain(*split)), beam))
        answers = []
        for line, sentences in zip(lines, split, strict=True):
            options = [Option("" if sentences else line, 0, 0)]
            for alternatives in islice(found, len(sentences)):
                options = _joined(options, alternatives)[:beam]
            answers.append(
                Answer(sentences, options, self._notes(line, sentences, options[0].text))
            )
        return answers

    def _search(self, sentences: list[str], beam: int) -> list[list[Option]]:
        decode = self.translator.target.decode
        return [
            [Option(decode(ids), log_p, len(ids)) for ids, log_p in found]
            for found in self.translator.hypotheses(sentences, beam)
        ]

    def _translate(self, sentences: list[str], beam: int) -> list[list[Option]]:
        """A sentence that loses a number is tried again with each stand-in, until it doesn't."""
        found = self._search(sentences, beam)
        for attempt in range(len(STAND_INS)):
            failed = [
                i for i, text in enumerate(sentences) if _lost_numbers(text, found[i][0].text)
            ]
            swaps = [_swapped(sentences[i], attempt) for i in failed]
            retried = self._search([text for text, _ in swaps], beam)
            for i, (_, numbers), options in zip(failed, swaps, retried, strict=True):
                restored = (
                    o._replace(text=_restored(o.text, numbers, sentences[i])) for o in options
                )
                found[i] = [
                    o for o in restored if not _lost_numbers(sentences[i], o.text)
                ] or found[i]
        return [
            [option._replace(text=self._with_names(sentence, option.text)) for option in options]
            for sentence, options in zip(sentences, found, strict=True)
        ]

    def _with_names(self, source: str, translation: str) -> str:
        """A new word that the model has copied nearly, with its capital, is a name: mend it."""
        words = WORD.findall(source)
        written = WORD.findall(translation)
        names = [w for w in words if w.istitle() and self.spelling.is_new(w) and w not in written]

        def mended(word: re.Match[str]) -> str:
            garbled = word[0].istitle() and self.spelling.is_invented(word[0])
            near = (
                get_close_matches(word[0], names, n=1) if garbled and word[0] not in words else []
            )
            return near[0] if near else word[0]

        return WORD.sub(mended, translation) if names else translation

    def _notes(self, line: str, sentences: list[str], translation: str) -> list[str]:
        read = " ".join(sentences)
        lost = _lost_numbers(read, translation)
        unknown = [w for w in self.translator.unknown_words(read) if not NUMBER.match(w)]
        gone = [w for w in WORD.findall(read) if w not in translation and w.lower() not in unknown]
        new, names = (
            list(filter(kind, gone)) for kind in (self.spelling.is_new, self.spelling.is_name)
        )
        notes = {
            f"respelled as: {read}": sentences and read.replace(" ", "") != line.replace(" ", ""),
            f"the translation lacks the number {', '.join(lost)}": lost,
            f"the translation lacks the name {', '.join(names)}": names,
            f"the model doesn't know {', '.join(unknown)}": unknown,
            f"not in the training text, so it may be lost: {', '.join(new)}": new,
        }
        return [note for note, applies in notes.items() if applies]


def _joined(so_far: list[Option], then: list[Option]) -> list[Option]:
    both = (
        Option(
            f"{a.text} {b.text}".strip(), a.log_probability + b.log_probability, a.tokens + b.tokens
        )
        for a, b in product(so_far, then)
    )
    first, *others = both  # each sentence's own best stays in front
    return [first, *sorted(others, key=lambda option: -option.score)]


def _swapped(sentence: str, attempt: int) -> tuple[str, dict[str, str]]:
    """The sentence with stand-ins for its numbers, and the number behind each stand-in."""
    stand_ins = [*STAND_INS][attempt:] + [*STAND_INS][:attempt]
    numbers = dict(zip(stand_ins, dict.fromkeys(NUMBER.findall(sentence)), strict=False))
    inverse = {number: stand_in for stand_in, number in numbers.items()}
    return NUMBER.sub(lambda number: inverse.get(number[0], number[0]), sentence), numbers


def _restored(translation: str, numbers: dict[str, str], source: str) -> str:
    """A stand-in must come back as often as it went in, or it could be taken for another number."""
    forms = {form: n for stand_in, n in numbers.items() for form in (stand_in, STAND_INS[stand_in])}
    pattern = re.compile(rf"(?<![^\W_])({'|'.join(forms)})(?:(?<=\d)(?!\d)|\b)", re.I)
    if len(pattern.findall(translation)) > len(NUMBER.findall(source)):
        return ""
    return pattern.sub(lambda form: forms[form[0].lower()], translation)
