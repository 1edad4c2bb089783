"""How a corpus spells its source words, and so how to mend text typed another way."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

from helpers.data.corpus import Corpus
from helpers.text import SPECIALS, Subwords, Vocabulary, normalise, spacy_language

WORD = re.compile(r"[^\W\d_]+")
WRITTEN_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})
MAY_BE_SEVERAL = re.compile(r"[.!?…。]\W*\w")
OPENER = re.compile(r"(^|[.!?…])\W*\w+")
COMMON = 150  # the words of this rank and above include the articles and the pronouns


def _fold(word: str) -> str:
    return word.lower().translate(WRITTEN_OUT)


def _capitalised(text: str) -> str:
    return re.sub(r"\w", lambda letter: letter[0].upper(), text, count=1)


@dataclass(frozen=True)
class Spelling:
    language: str
    words: str  # as the training split spells them inside a sentence, commonest first
    openers: str = ""  # those seen only as a first word, whose capital says nothing
    targets: str = ""  # the other language's words, in lower case
    names: str = ""  # capitalised words that its translations nearly always keep

    @classmethod
    def learn(cls, corpus: Corpus) -> Self:
        sentences = [WORD.findall(normalise(source)) for source, _ in corpus.train]
        inside = Counter(word for words in sentences for word in words[1:])
        first = {word.lower() for words in sentences for word in words[:1]}
        openers = sorted(first - set(map(str.lower, inside)))
        targets = {word for _, target in corpus.train for word in WORD.findall(target.lower())}
        kept = Counter(
            word
            for words, (_, target) in zip(sentences, corpus.train, strict=True)
            for word in words[1:]
            if word.istitle() and word in WORD.findall(target)[1:]
        )
        names = [word for word, count in kept.items() if count >= 0.8 * inside[word]]
        lists = dict(inside.most_common()), openers, sorted(targets), sorted(names)
        return cls(corpus.languages[0], *map(" ".join, lists))

    @classmethod
    def from_vocabulary(cls, known: Vocabulary | Subwords) -> Self:
        """Second best, for a run that was stored without its spellings."""
        if isinstance(known, Vocabulary):
            return cls(known.language, " ".join(known.spellings[len(SPECIALS) :]))
        pieces = known.lookup_tokens(range(len(known)))
        return cls("xx", " ".join(piece[1:] for piece in pieces if piece.startswith("▁")))

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {word: rank for rank, word in enumerate(self.words.split(), start=1)}

    @cached_property
    def _targets(self) -> set[str]:
        return set(self.targets.split())

    @cached_property
    def _nouns_have_capitals(self) -> bool:
        return 2 * sum(word[0].isupper() for word in self._ranks) > len(self._ranks)

    @cached_property
    def _usual(self) -> dict[str, str]:
        """The commonest spelling of each word, whatever its case and its umlauts."""
        openers = {_fold(word): self._guess(word) for word in self.openers.split()}
        return openers | {_fold(word): word for word in reversed(self.words.split())}

    def _guess(self, word: str) -> str:
        return word.capitalize() if self._nouns_have_capitals else word.lower()

    @cached_property
    def _names(self) -> set[str]:
        return set(self.names.split())

    def is_name(self, word: str) -> bool:
        return word in self._names

    def is_new(self, word: str) -> bool:
        return _fold(word) not in self._usual

    def is_invented(self, translated: str) -> bool:
        """Whether the training split's translations are known never to use this word."""
        return bool(self._targets) and translated.lower() not in self._targets

    def _rank(self, word: str) -> float:
        return self._ranks.get(word, math.inf)

    def _is_miscased(self, line: str) -> bool:
        """Capitals are nowhere, only where a sentence starts, or on every word or letter."""
        if line.islower() or (line.isupper() and " " in line):
            return True
        inner = WORD.findall(OPENER.sub(" ", line))
        usual = [self._usual.get(_fold(word), word) for word in inner]
        pairs = zip(inner, usual, strict=True)
        odd = any(a[0] != b[0] and self._rank(a) > 10 * self._rank(b) for a, b in pairs)
        return odd and (all(map(str.islower, inner)) or all(word[0].isupper() for word in inner))

    def _with_umlauts(self, word: str) -> str:
        """Of a word whose case is right."""
        usual = self._usual.get(_fold(word), word)
        if len(usual) >= len(word) or (word.islower() and usual.istitle()):
            return word
        return (usual[0].upper() if word[0].isupper() else usual[0].lower()) + usual[1:]

    def _recased(self, word: str) -> str:
        return self._usual.get(_fold(word)) or self._guess(word)

    def sentences(self, line: str) -> list[str]:
        """The sentences of a line that has words, spelt as the training split would."""
        if not self._is_miscased(line):
            return self._split(WORD.sub(lambda word: self._with_umlauts(word[0]), line), cased=True)
        line = WORD.sub(lambda word: self._recased(word[0]), line)
        return list(map(_capitalised, self._split(line, cased=False)))

    def _split(self, line: str, cased: bool) -> list[str]:
        """spaCy's tokens keep abbreviations and ordinals whole, so only a bare stop ends one."""
        if not MAY_BE_SEVERAL.search(line):
            return [line]
        from spacy.pipeline import Sentencizer

        tokenizer = spacy_language(self.language).tokenizer
        if not cased:  # it knows its abbreviations only in their own case
            known = {
                rule.lower(): rule
                for rule in tokenizer.rules
                if self._rank(rule[:-1].lower()) > COMMON and len(rule) > 2
            }
            line = re.sub(
                r"\b[\w.]+\.(?= )", lambda word: known.get(word[0].lower(), word[0]), line
            )
        tokens = Sentencizer()(tokenizer(line))
        starts = {0}
        for before, token in pairwise(tokens):
            # In "Nummer 4. Ein Hund" the 4 is no ordinal, or "ein" would have no capital.
            counted = re.fullmatch(r"\d+\.", before.text) and self._rank(token.lower_) <= COMMON
            if (counted and token.is_title) or (
                token.is_sent_start and not (cased and token.is_lower)
            ):
                opening = re.search(r"(?<= )[^\w\s]*$", line[: token.idx])  # such as ¿ or „
                start = opening.start() if opening else token.idx
                initial = re.search(r"(^|\W)[^\W\d]\.\s*$", line[:start])  # J. Smith
                if (
                    WORD.search(line[max(starts) : start])
                    and WORD.search(line[start:])
                    and not initial
                ):
                    starts.add(start)
        return [line[a:b].strip() for a, b in pairwise([*sorted(starts), len(line)])]
