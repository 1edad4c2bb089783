"""Translate text as people type it: in any case, and with several sentences a line."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from helpers import files
from helpers.errors import UserError
from helpers.extras.spelling import LITERAL, MARKUP, WORD, Spelling, words_of
from helpers.text import Vocabulary, normalise
from helpers.translator import Alignment, Translator, align

MAX_LINE = 20_000  # characters, in several sentences
# No caption has the typesetter's marks and ligatures.
PLAIN = str.maketrans("«»\u2018’\u201a\u2039\u203a\u2010\u2011", "\"\"'''''--")
LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
NEGATION = (
    r"(?i)\b(nichts?|kein\w*|nie(mals|mand\w*)?|nirgend\w+|weder|ohne|no|nunca|nadie)\b"
)
NEGATED = (
    r"(?i)\b(no|not|never|nobody|none|nothing|nowhere|neither|without|cannot)\b"
    r"|n't|less\b"
)
QUANTITY = r"(?<![\w.,])(\d{1,3}(\.\d{3})+(,\d+)?|\d+,\d+)(?![.,]?\d)"  # 1.000 or 2,5
# Digits that a model of captions copies well, by the word that it may write instead.
STAND_INS = {"eight": "8", "six": "6", "five": "5", "four": "4", "three": "3"}


class Option(NamedTuple):
    """One translation of a sentence, and how the model came by it."""

    text: str
    read: str  # what the model read
    ids: list[int]  # and what it wrote
    copies: dict[int, str]  # as from `Translator.copies`
    stand_ins: dict[str, str] = {}  # what each digit in `read` stood for


class Answer(NamedTuple):
    """The translation of a line."""

    text: str
    notes: list[str]  # what was changed, copied or lost
    chosen: list[Option]  # for each sentence


class Typist:
    """A translator for a reader's own text, with the spellings of its corpus."""

    def __init__(self, translator: Translator, spellings: Path | None = None) -> None:
        self.translator = translator
        if spellings and spellings.exists():
            self.spelling = Spelling(**files.read_json(spellings))
        else:
            self.spelling = _from_vocabulary(translator)
        languages = f"{self.spelling.language}-{self.spelling.into}"
        self.into_english = languages in ("de-en", "es-en")

    def answer(
        self, lines: Sequence[str], beam: int = 5, unknown: str = "copy"
    ) -> list[Answer]:
        """An answer to each line. `unknown` is as for `Translator.translate`."""
        if isinstance(lines, str) or max(map(len, lines), default=0) > MAX_LINE:
            raise UserError(
                f"Give a list of lines, each of up to {MAX_LINE:,} characters."
            )
        lines = [normalise(line).translate(PLAIN | LIGATURES) for line in lines]
        split = [self.spelling.sentences(re.sub(MARKUP, "", line)) for line in lines]
        # One search serves all the lines, which is far quicker than one for each.
        wordy = list(filter(words_of, chain(*split)))
        found = dict(zip(wordy, self._options(wordy, beam, unknown), strict=True))

        answers = []
        for line, sentences in zip(lines, split, strict=True):
            notes = []
            plain = re.sub(MARKUP, "", line)
            if any(each not in plain for each in sentences):
                notes.append(f"respelled as: {' '.join(sentences)}")
            chosen = []
            lacks = re.findall(MARKUP, line)
            for sentence in sentences:
                best = Option(sentence, "", [], {})  # without words, it passes through
                if sentence in found:
                    best = self._faithful(sentence, found[sentence], beam, unknown)
                    notes += self._notes(sentence, best)
                    lacks += self._faults(sentence, best.text)
                    lacks += self._new_words(sentence, best.text)
                chosen.append(best)
            if lacks:
                notes.append(f"the translation lacks, or repeats: {', '.join(lacks)}")
            text = " ".join(each.text for each in chosen)
            answers.append(Answer(text, notes, chosen))
        return answers

    def alignments(self, answer: Answer) -> list[Alignment]:
        """Each sentence's map. A label has the model's token, and what it is for."""
        maps = []
        for option in filter(lambda each: each.ids, answer.chosen):
            kinds = align(option.read, option.ids, self.translator)
            rows, columns, weights = kinds["alignment"]
            for place, word in option.copies.items():
                rows[place] += f" → {word}"
            for labels in rows, columns:
                for place, label in enumerate(labels):
                    meant = _restored(label, option.stand_ins)
                    if meant != label:
                        labels[place] += f" (for {meant.strip('▁')})"
            maps.append(Alignment(rows, columns, weights))
        return maps

    def _options(
        self, sentences: list[str], beam: int, unknown: str
    ) -> list[list[Option]]:
        """Each sentence's translations, the likeliest first."""
        translator = self.translator

        def option(read: str, ids: list[int]) -> Option:
            copies = translator.copies(read, ids) if unknown == "copy" else {}
            return Option(translator.decode(ids, copies), read, ids, copies)

        found = []
        beams = translator.hypotheses(sentences, beam, unknown)
        for read, hypotheses in zip(sentences, beams, strict=True):
            found.append([option(read, ids) for ids, _ in hypotheses])
        return found

    def _faithful(
        self, sentence: str, options: list[Option], beam: int, unknown: str
    ) -> Option:
        """The likeliest option with the fewest faults, if need be with stand-ins.

        A model that can't write 47 can write 8. So while every option loses or repeats
        a literal, the sentence is translated again with digits in their places.
        """
        literals = self._literals(sentence)
        # No stand-in may be mistaken for a number of the sentence's own.
        taken = [*literals, *re.findall(r"\w+", options[0].text.lower())]
        digits = [d for word, d in STAND_INS.items() if {word, d}.isdisjoint(taken)]
        while digits and all(_miscounted(literals, each.text) for each in options):
            stand_ins = dict(zip(digits, literals, strict=False))
            [others] = self._options([_disguised(sentence, digits)], beam, unknown)
            for each in others:
                text = _restored(each.text, stand_ins)
                options = [*options, each._replace(text=text, stand_ins=stand_ins)]
            del digits[0]
        return min(options, key=lambda each: len(self._faults(sentence, each.text)))

    def _literals(self, sentence: str) -> list[str]:
        """As the translation should have them: into English, 1.000,5 is 1,000.5."""
        if self.into_english:
            swap = str.maketrans(".,", ",.")
            sentence = re.sub(
                QUANTITY, lambda match: match[0].translate(swap), sentence
            )
        return re.findall(LITERAL, sentence)

    def _faults(self, sentence: str, translation: str) -> list[str]:
        """The literals and the negation that a translation plainly gets wrong."""
        faults = _miscounted(self._literals(sentence), translation)
        negation = self.into_english and re.search(NEGATION, sentence)
        if negation and not re.search(NEGATED, translation):
            faults.append(f"the negation {negation[0]!r}")
        return faults

    def _new_words(self, sentence: str, translation: str) -> list[str]:
        """Those that the model never learnt, such as names, and did not keep."""
        faults = []
        for word in words_of(sentence):
            # Subwords spell any word. A script without capitals may have no spaces.
            is_new = word.lower() != word.upper() and not self.spelling.usual(word)
            is_unknown = is_new or self.translator.unknown_words(word)
            if is_unknown and word not in translation:
                faults.append(f"the unknown word {word}")
        return faults

    def _notes(self, sentence: str, best: Option) -> list[str]:
        notes = [f"{digit} stood in for {it}" for digit, it in best.stand_ins.items()]
        if best.copies:
            notes.append(f"copied from the source: {', '.join(best.copies.values())}")
        for word in re.findall(r"\S*[.!?…](?= [A-ZÄÖÜ]\w)", sentence):
            notes.append(f"{word} was not read as the end of a sentence")
        if re.fullmatch(r"[A-ZÄÖÜ]\S*( \S+)?", sentence) and best.text.count(" ") > 2:
            notes.append("so short an input is unreliable")
        return notes


def _from_vocabulary(translator: Translator) -> Spelling:
    """Second best, for a model whose corpus is not at hand."""
    source = translator.source
    if isinstance(source, Vocabulary):
        into = getattr(translator.target, "language", "")
        return Spelling(source.language, " ".join(source.spellings), into=into)
    pieces = " ".join(source.lookup_tokens(range(len(source))))
    return Spelling("xx", " ".join(re.findall(r"▁(\w+)", pieces)))


def _miscounted(literals: list[str], translation: str) -> list[str]:
    """The literals that it lacks, or repeats. "Nummer 47" may become "#47"."""
    found = [
        it if it in literals else it.lstrip("#")
        for it in re.findall(LITERAL, translation)
    ]
    return [
        it for it in dict.fromkeys(literals) if found.count(it) != literals.count(it)
    ]


def _disguised(sentence: str, digits: list[str]) -> str:
    """With a digit in place of each literal, while the digits last."""
    left = iter(digits)
    text = re.sub(LITERAL, lambda literal: next(left, literal[0]), sentence)
    return re.sub(r"(?<=\d)\.$", " .", text)  # else "8." is read as "eighth"


def _restored(text: str, stand_ins: dict[str, str]) -> str:
    """With each stand-in, as a digit or as a word, swapped back for its literal."""

    def swap(token: re.Match[str]) -> str:
        digit = STAND_INS.get(token[0].lower(), token[0])
        return stand_ins.get(digit, token[0])

    return re.sub(rf"\d+|{WORD}", swap, text)
