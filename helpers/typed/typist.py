"""Translate text as people type it: any case, several sentences a line, numbers and names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain, islice, product
from typing import NamedTuple

from helpers.text import normalise
from helpers.translator import Translator, clean
from helpers.typed import numbers
from helpers.typed.spelling import WORD, Spelling

MAX_PARAGRAPH = 20_000  # characters in a line of several sentences
COLOUR = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|\(B)")


class Option(NamedTuple):
    text: str
    log_probability: float
    tokens: int

    @property
    def score(self) -> float:
        """What the beam ranks by: the mean log-probability of a token."""
        return self.log_probability / max(1, self.tokens)

    def then(self, other: "Option") -> "Option":
        log_probability = self.log_probability + other.log_probability
        return Option(
            f"{self.text} {other.text}".strip(), log_probability, self.tokens + other.tokens
        )


@dataclass
class Answer:
    sentences: list[str]  # as the model read them
    options: list[Option]  # best first
    notes: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.options[0].text


@dataclass(frozen=True)
class Typist:
    """A clean sentence goes to the translator as it is, and comes back as it gave it."""

    translator: Translator
    spelling: Spelling

    def answer(
        self, lines: Sequence[str], beam: int = 5, first: int = 1, verbatim: bool = False
    ) -> list[Answer]:
        """An answer to each line. Messages count them from `first`. `verbatim` mends nothing."""
        lines = [normalise(COLOUR.sub("", line)) for line in lines]
        if verbatim:
            searched = self._search(clean(lines, first), beam)
            return list(map(Answer, ([line] for line in lines), searched))
        split = [self._sentences(line, number) for number, line in enumerate(lines, start=first)]
        found = iter(self._translate(list(chain(*split)), beam))
        answers = []
        for line, sentences in zip(lines, split, strict=True):
            options = [Option("" if sentences else line, 0, 0)]
            for alternatives in islice(found, len(sentences)):
                best, *others = (a.then(b) for a, b in product(options, alternatives))
                options = [best, *sorted(others, key=lambda option: -option.score)][:beam]
            notes = self._notes(line, sentences, options[0].text)
            options = [o._replace(text=numbers.with_all(line, o.text)) for o in options]
            answers.append(Answer(sentences, options, notes))
        return answers

    def _sentences(self, line: str, number: int) -> list[str]:
        if not WORD.search(line):
            return []
        sentences = self.spelling.sentences(line) if len(line) <= MAX_PARAGRAPH else [line]
        return [clean([sentence], number)[0] for sentence in sentences]

    def _search(self, sentences: list[str], beam: int) -> list[list[Option]]:
        decode = self.translator.target.decode
        return [
            [Option(decode(ids), log_p, len(ids)) for ids, log_p in found]
            for found in self.translator.hypotheses(sentences, beam)
        ]

    def _translate(self, sentences: list[str], beam: int) -> list[list[Option]]:
        """A sentence that loses a number is tried again with each stand-in, until it doesn't."""
        found = self._search(sentences, beam)
        for attempt in range(len(numbers.STAND_INS)):
            swaps = {
                i: numbers.Swap(sentence, found[i][0].text, attempt)
                for i, sentence in enumerate(sentences)
                if numbers.lost(sentence, found[i][0].text)
            }
            retried = self._search([swap.sentence for swap in swaps.values()], beam)
            for (i, swap), options in zip(swaps.items(), retried, strict=True):
                undone = (option._replace(text=swap.undo(option.text)) for option in options)
                found[i] = [o for o in undone if not numbers.lost(sentences[i], o.text)] or found[i]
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
            if word[0] in words or not (word[0].istitle() and self.spelling.is_invented(word[0])):
                return word[0]
            return next(iter(get_close_matches(word[0], names, n=1)), word[0])

        return WORD.sub(mended, translation) if names else translation

    def _notes(self, line: str, sentences: list[str], translation: str) -> list[str]:
        read = " ".join(sentences)
        lost = numbers.lost(read, translation)
        unknown = [w for w in self.translator.unknown_words(read) if not w[0].isdecimal()]
        gone = [w for w in WORD.findall(read) if w not in translation and w.lower() not in unknown]
        new, names = [*filter(self.spelling.is_new, gone)], [*filter(self.spelling.is_name, gone)]
        notes = {
            f"respelled as: {read}": sentences and read.replace(" ", "") != line.replace(" ", ""),
            f"the model left out the number {', '.join(lost)}, so it follows in brackets": lost,
            f"the translation lacks the name {', '.join(names)}": names,
            f"the model doesn't know {', '.join(unknown)}": unknown,
            f"not in the training text, so it may be lost: {', '.join(new)}": new,
        }
        return [note for note, applies in notes.items() if applies]
