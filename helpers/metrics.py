"""Scores of translations, computed from text against the raw references. See docs/results.md."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
from sacrebleu import BLEU, CHRF

from helpers.text import SPECIALS, UNK, Pair, tokenize

RESAMPLES = 1000
# Scripts that put no spaces between words: Han; then kana, Thai, Lao, Tibetan, Burmese and Khmer.
HAN = "\u3400-\u9fff"
UNSPACED = f"{HAN}\u3040-\u30ff\u0e00-\u109f\u1780-\u17ff"

References = Sequence[str | Sequence[str]]  # for each translation, its one reference or its several


class Score(NamedTuple):
    """A score with its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:z.1f} [{self.low:z.1f}, {self.high:z.1f}]"


def by_source(pairs: Iterable[Pair]) -> tuple[list[str], list[list[str]]]:
    """The distinct sources in order, and all the references of each."""
    references: dict[str, list[str]] = {}
    for source, target in pairs:
        references.setdefault(source, []).append(target)
    return list(references), list(references.values())


def course_tokens(text: str, language: str = "en") -> list[str]:
    """Lower-cased spaCy tokens. A printed <unk> is one token, though spaCy would make it three."""
    parts = (" ".join(tokenize(part, language)) for part in text.split(SPECIALS[UNK]))
    return f" {SPECIALS[UNK]} ".join(parts).split()


def course_bleu(hypotheses: Sequence[str], references: References, language: str = "en") -> Score:
    return interval(course_bleus(hypotheses, references, language))


def sacre_bleu(hypotheses: Sequence[str], references: References) -> Score:
    rows = _rows(hypotheses, references)
    return interval(_resampled(BLEU(tokenize=_tokeniser(rows)), rows))


def chrf(hypotheses: Sequence[str], references: References) -> float:
    _, *columns = zip_longest(*_rows(hypotheses, references))
    return CHRF().corpus_score(hypotheses, columns).score


def chrf_with_interval(hypotheses: Sequence[str], references: References) -> Score:
    return interval(_resampled(CHRF(), _rows(hypotheses, references)))


def course_bleus(
    hypotheses: Sequence[str], references: References, language: str = "en"
) -> np.ndarray:
    """Unsmoothed BLEU-4 on `course_tokens`, then that of the same resamples for every system."""
    rows = _rows(hypotheses, references)
    if _tokeniser(rows) != "13a":  # spaCy can't find these words, so characters stand for them
        return _resampled(BLEU(lowercase=True, tokenize="char", smooth_method="none"), rows)
    tokenised = [[" ".join(course_tokens(text, language)) for text in row] for row in rows]
    return _resampled(BLEU(tokenize="none", smooth_method="none", force=True), tokenised)


def _tokeniser(rows: list[list[str]]) -> str:
    """sacrebleu's tokeniser for the script that the references are written in."""
    text = "".join(chain.from_iterable(row[1:] for row in rows))
    unspaced, han = (len(re.findall(f"[{script}]", text)) for script in (UNSPACED, HAN))
    if 4 * unspaced <= len(text):
        return "13a"
    return "zh" if han > 0.95 * unspaced else "char"


def _resampled(metric: BLEU | CHRF, rows: list[list[str]]) -> np.ndarray:
    """The rows' score, then their resamples'. A resample only has to add up other rows' counts."""
    hypotheses, *columns = zip_longest(*rows)
    counts = np.array(metric._extract_corpus_statistics(hypotheses, columns))
    rng = np.random.default_rng(0)
    samples = chain([counts], (rng.choice(counts, len(counts)) for _ in range(RESAMPLES)))
    return np.array([metric._compute_score_from_stats(s.sum(0).tolist()).score for s in samples])


def interval(scores: np.ndarray) -> Score:
    return Score(scores[0].item(), *np.percentile(scores[1:], [2.5, 97.5]).tolist())


def _rows(hypotheses: Sequence[str], references: References) -> list[list[str]]:
    """Each translation, followed by its references."""
    if isinstance(hypotheses, str) or isinstance(references, str):
        raise TypeError("Pass lists of sentences, not strings.")
    if not hypotheses or len(hypotheses) != len(references):
        raise ValueError(f"Got {len(hypotheses)} translations for {len(references)} references.")
    pairs = zip(hypotheses, references, strict=True)
    return [[h, r] if isinstance(r, str) else [h, *r] for h, r in pairs]
