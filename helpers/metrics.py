"""Scores of translations, always computed from text against the raw references.

Course BLEU is unsmoothed corpus BLEU-4 on lower-cased spaCy tokens. sacreBLEU and chrF are
sacrebleu's defaults, and so are cased.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from sacrebleu import BLEU, CHRF

from helpers.text import SPECIALS, UNK, tokenize

RESAMPLES = 1000

References = Sequence[str | Sequence[str]]  # for each translation, its one reference or its several


class Score(NamedTuple):
    """A score with its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:z.1f} [{self.low:z.1f}, {self.high:z.1f}]"


def course_tokens(text: str, language: str = "en") -> list[str]:
    """Lower-cased spaCy tokens. A printed <unk> is one token, though spaCy would make it three."""
    parts = (" ".join(tokenize(part, language)) for part in text.split(SPECIALS[UNK]))
    return f" {SPECIALS[UNK]} ".join(parts).split()


def course_bleu(hypotheses: Sequence[str], references: References, language: str = "en") -> Score:
    return interval(course_bleus(hypotheses, references, language))


def course_bleu_gain(new: Sequence[str], old: Sequence[str], references: References) -> Score:
    """The interval is paired: both systems are scored on the same resamples."""
    return interval(course_bleus(new, references) - course_bleus(old, references))


def sacre_bleu(hypotheses: Sequence[str], references: References) -> Score:
    return interval(_bleus(BLEU(), _rows(hypotheses, references)))


def sacre_bleu_signature() -> str:
    return str(BLEU(references=[[""]]).get_signature())


def chrf(hypotheses: Sequence[str], references: References) -> float:
    _, *columns = zip_longest(*_rows(hypotheses, references))
    return CHRF().corpus_score(hypotheses, columns).score


def course_bleus(
    hypotheses: Sequence[str], references: References, language: str = "en"
) -> np.ndarray:
    """The course BLEU, then its resamples'. Every system on these references gets the same ones."""
    rows = _rows(hypotheses, references)
    tokenised = [[" ".join(course_tokens(text, language)) for text in row] for row in rows]
    return _bleus(BLEU(tokenize="none", smooth_method="none", force=True), tokenised)


def _bleus(metric: BLEU, rows: list[list[str]]) -> np.ndarray:
    """The rows' BLEU, then their resamples'. A resample only has to add up other rows' counts."""
    scores = (metric.corpus_score([h], [[r] for r in references]) for h, *references in rows)
    counts = np.array([[*s.counts, *s.totals, s.sys_len, s.ref_len] for s in scores])

    def score(sample: np.ndarray) -> float:
        *ngrams, output_length, reference_length = sample.sum(axis=0).tolist()
        lengths = output_length, reference_length
        return BLEU.compute_bleu(ngrams[:4], ngrams[4:], *lengths, metric.smooth_method).score

    rng = np.random.default_rng(0)
    resampled = [score(rng.choice(counts, len(counts))) for _ in range(RESAMPLES)]
    return np.array([score(counts), *resampled])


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
