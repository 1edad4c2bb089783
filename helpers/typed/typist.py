"""Translate text as people type it: in any case, and with several sentences a line."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from helpers.text import normalise
from helpers.translator import Alignment, Translator, align, clean
from helpers.typed.keeping import STAND_INS, Source, restored
from helpers.typed.spelling import WORD, Spelling

MAX_PARAGRAPH = 20_000  # characters in a line of several sentences
COLOUR = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|\(B)")
LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬆ": "st"})
PLAIN = LIGATURES | str.maketrans("«»\u2018’\u201a\u2039\u203a\u2010\u2011", "\"\"'''''--")


class Option(NamedTuple):
    text: str
    score: float = 0.0  # the mean log-probability of a token
    ids: Sequence[int] = ()
    digits: str = ""  # that stood in for the sentence's numbers and addresses


class Answer(NamedTuple):
    text: str
    sentences: list[str]  # the user's words, as they were read
    options: list[list[Option]]  # each sentence's, best first
    notes: list[str]


class Typist(NamedTuple):
    translator: Translator
    spelling: Spelling

    def answer(
        self, lines: Sequence[str], beam: int = 5, first: int = 1, verbatim: bool = False
    ) -> list[Answer]:
        """An answer to each line. Messages count them from `first`. `verbatim` mends nothing."""
        lines = [normalise(COLOUR.sub("", s)).translate({} if verbatim else PLAIN) for s in lines]
        split = [self._read(line, n, verbatim) for n, line in enumerate(lines, start=first)]
        found, answers = iter(self._search(list(chain(*split)), beam)), []
        for line, sentences in zip(lines, split, strict=True):
            options = [next(found) for _ in sentences] or [[Option(line)]]
            notes = [f"respelled as: {' '.join(sentences)}"] * any(s not in line for s in sentences)
            for i, sentence in enumerate([] if verbatim else sentences):
                source = Source(sentence, self.spelling)
                ranked = self._faithful(source, options[i], beam)
                notes += source.notes(ranked[0].text, self.translator.unknown_words(sentence))
                options[i] = [o._replace(text=source.completed(o.text)) for o in ranked]
            answers.append(Answer(" ".join(o[0].text for o in options), sentences, options, notes))
        return answers

    def alignments(self, answer: Answer) -> list[Alignment]:
        """For each sentence, the attention with which the model wrote the answer's own words."""
        maps = []
        for sentence, options in zip(answer.sentences, answer.options, strict=False):
            source, best = Source(sentence, self.spelling), options[0]
            found = align(source.disguised(best.digits), [*best.ids], self.translator)["alignment"]
            rows = [restored(token, best.digits, source.wanted) for token in found.target_tokens]
            columns = [restored(token, best.digits, source.typed) for token in found.source_tokens]
            maps.append(Alignment(rows, columns, found.attention))
        return maps

    def _read(self, line: str, number: int, verbatim: bool) -> list[str]:
        if verbatim or len(line) > MAX_PARAGRAPH:
            return clean([line], number) if line else []
        sentences = self.spelling.sentences(line) if WORD.search(line) else []
        return [clean([sentence], number)[0] for sentence in sentences]

    def _search(self, sentences: list[str], beam: int) -> list[list[Option]]:
        decode, found = self.translator.target.decode, self.translator.hypotheses(sentences, beam)
        return [[Option(decode(h.ids), h.mean_log_probability, h.ids) for h in hs] for hs in found]

    def _faithful(self, source: Source, found: list[Option], beam: int) -> list[Option]:
        """The options with the fewest faults first, if need be from a search with stand-ins."""
        digits = "".join(d for d, word in STAND_INS.items() if word not in found[0].text.lower())
        while digits and all(source.lost(option.text) for option in found):
            for text, score, ids, _ in self._search([source.disguised(digits)], beam)[0]:
                found.append(Option(restored(text, digits, source.wanted), score, ids, digits))
            digits = digits[1:]
        return sorted(found, key=lambda option: len(source.faults(option.text)))[:beam]
