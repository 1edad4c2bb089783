"""Scores of translations, as text, against the raw references. See docs/results.md."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from sacrebleu import BLEU, CHRF

from helpers.errors import UserError
from helpers.text import Pair, tokenize

RESAMPLES = 1000
HAN = re.compile("[\u3400-\u9fff]")
# All the scripts without spaces: Han, kana, Thai to Burmese, and Khmer.
UNSPACED = re.compile("[\u3400-\u9fff\u3040-\u30ff\u0e00-\u109f\u1780-\u17ff]")
Texts = tuple[str, ...]


class Score(NamedTuple):
    """A score, and the two ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:z.1f} [{self.low:z.1f}, {self.high:z.1f}]"


def interval(scores: np.ndarray) -> Score:
    """The first score, with the range of the middle 95% of the resamples after it."""
    low, high = np.percentile(scores[1:], [2.5, 97.5]).tolist()
    return Score(scores[0].item(), low, high)


def by_source(pairs: Iterable[Pair]) -> tuple[list[str], list[Texts]]:
    """The distinct sources in order, and all the references of each."""
    references: dict[str, Texts] = {}
    for source, target in pairs:
        references[source] = (*references.get(source, ()), target)
    return list(references), list(references.values())


def course_tokens(text: str, language: str = "en") -> list[str]:
    """Lower-cased spaCy tokens. <unk> is one token, though spaCy would make three."""
    tokens = []
    for word in text.replace("<unk>", " <unk> ").split():  # each is tokenised only once
        tokens += [word] if word == "<unk>" else tokenize(word, language)
    return tokens


def course_bleus(texts: Any, references: Any, language: str = "en") -> np.ndarray:
    """Unsmoothed BLEU-4 on `course_tokens`: of the texts, then of each resample."""
    return resampled(language, texts, references)


def course_bleu(texts: Any, references: Any, language: str = "en") -> Score:
    """That score with an interval. Each text has one reference, or a list of them."""
    return interval(resampled(language, texts, references))


def resampled(kind: str, texts: Any, references: Any) -> np.ndarray:
    """A score, then those of draws of as many sentences, with replacement.

    `kind` is "sacreBLEU", "chrF", or the language of course BLEU's tokens.
    """
    if isinstance(texts, str) or not len(texts) or len(texts) != len(references):
        raise UserError("Give a list of sentences, and as many references.")
    rows = tuple(
        (each,) if isinstance(each, str) else tuple(each) for each in references
    )
    are_words = all(len(row) > 1 and " " not in "".join(row) for row in rows)
    if are_words and " " in "".join(texts):
        raise UserError("These references are tokens. Give each as one string.")
    return _resampled(kind, tuple(texts), rows)


@lru_cache(maxsize=200)  # every table of a study scores the base
def _resampled(kind: str, texts: Texts, references: Sequence[Texts]) -> np.ndarray:
    """Matches are counted once, and a draw only adds up its sentences' counts.

    sacrebleu has no public method for that, so a test holds these to `corpus_score`.
    """
    metric = _metric(kind, references)
    counts = np.array(metric._extract_corpus_statistics(texts, None), dtype=float)
    totals = [(times @ counts).tolist() for times in _draws(len(texts))]
    return np.array([metric._compute_score_from_stats(each).score for each in totals])


@lru_cache(maxsize=8)
def _metric(kind: str, references: Sequence[Texts]) -> Any:
    """sacrebleu's, which has counted the references' n-grams."""
    columns = list(zip_longest(*references))
    if kind == "chrF":
        return CHRF(references=columns)
    text = "".join(columns[0])
    unspaced = len(UNSPACED.findall(text))
    is_spaced = unspaced <= len(text) / 4
    if kind == "sacreBLEU":
        characters = "zh" if len(HAN.findall(text)) > 0.95 * unspaced else "char"
        return BLEU(tokenize="13a" if is_spaced else characters, references=columns)
    metric: Any = BLEU(
        tokenize="char", lowercase=True, smooth_method="none", force=True
    )
    if is_spaced:  # without spaces, spaCy can't find the words
        metric.lowercase = False  # its tokens depend on the capitals
        metric.tokenizer = lambda line: " ".join(course_tokens(line, kind))
    metric._ref_cache = metric._cache_references(columns)
    return metric


@lru_cache(maxsize=2)
def _draws(count: int) -> list[np.ndarray]:
    """How often each sentence is in the split, and in each resample.

    Every system gets the same draws, so their scores pair up.
    """
    rng = np.random.default_rng(0)
    draws = [np.ones(count, np.uint8)]
    for _ in range(RESAMPLES):
        drawn = rng.integers(count, size=count)
        draws.append(np.bincount(drawn, minlength=count).astype(np.uint8))
    return draws
