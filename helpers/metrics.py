"""Scores of translations, always computed from text against the raw references.

Course BLEU is unsmoothed corpus BLEU-4 on lower-cased spaCy tokens. sacreBLEU and chrF are
sacrebleu's defaults, and so are cased.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sacrebleu import BLEU, CHRF

from helpers.text import SPECIALS, UNK, tokenize

RESAMPLES = 1000


class Score(NamedTuple):
    """A score with its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1f} [{self.low:.1f}, {self.high:.1f}]"


def course_tokens(text: str, language: str = "en") -> list[str]:
    """Lower-cased spaCy tokens. A printed <unk> is one token, though spaCy would make it three."""
    parts = (" ".join(tokenize(part, language)) for part in text.split(SPECIALS[UNK]))
    return f" {SPECIALS[UNK]} ".join(parts).split()


def course_bleu(hypotheses: Sequence[str], references: Sequence[str]) -> Score:
    _check(hypotheses, references)
    texts = ([" ".join(course_tokens(text)) for text in side] for side in (hypotheses, references))
    return _bleu(BLEU(tokenize="none", smooth_method="none", force=True), *texts)


def sacre_bleu(hypotheses: Sequence[str], references: Sequence[str]) -> Score:
    _check(hypotheses, references)
    return _bleu(BLEU(), hypotheses, references)


def sacre_bleu_signature() -> str:
    return str(BLEU(references=[[""]]).get_signature())


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    _check(hypotheses, references)
    return CHRF().corpus_score(hypotheses, [references]).score


def _bleu(metric: BLEU, hypotheses: Sequence[str], references: Sequence[str]) -> Score:
    """BLEU is a function of summed counts, so a resample only has to add up other sentences'."""
    scores = (metric.corpus_score([h], [[r]]) for h, r in zip(hypotheses, references, strict=True))
    counts = np.array([[*s.counts, *s.totals, s.sys_len, s.ref_len] for s in scores])

    def score(rows: np.ndarray) -> float:
        *ngrams, output_length, reference_length = rows.sum(axis=0).tolist()
        lengths = output_length, reference_length
        return BLEU.compute_bleu(ngrams[:4], ngrams[4:], *lengths, metric.smooth_method).score

    rng = np.random.default_rng(0)
    resampled = [score(rng.choice(counts, len(counts))) for _ in range(RESAMPLES)]
    return Score(score(counts), *np.percentile(resampled, [2.5, 97.5]).tolist())


def _check(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    if isinstance(hypotheses, str) or isinstance(references, str):
        raise TypeError("Pass lists of sentences, not strings.")
    if not hypotheses or len(hypotheses) != len(references):
        raise ValueError(f"Got {len(hypotheses)} translations for {len(references)} references.")
