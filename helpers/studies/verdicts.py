"""Is a difference real? Scores come as rows of `metrics.course_bleus`, one for each seed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from helpers.metrics import Score

NONE = "none detected"
POWER = 0.8  # a difference counts as detectable if it would be found this often


class Verdict(NamedTuple):
    verdict: str
    change: Score  # with a 95% interval for both kinds of luck
    detectable: float  # NaN if no score varies, as when all are zero


def judge(new: np.ndarray, old: np.ndarray, repeated: Sequence[np.ndarray] = ()) -> Verdict:
    """Welch's interval. The seeds' variance is pooled over `repeated`, or else both sides."""
    groups, change = repeated or (new, old), new.mean(axis=0) - old.mean(axis=0)
    freedom = sum(len(group) - 1 for group in groups)
    between_seeds = sum(len(group) * group[:, 0].var() for group in groups) / freedom
    seeds = between_seeds * (1 / len(new) + 1 / len(old))
    variance = change[1:].var() + seeds
    welch = freedom * (variance / seeds) ** 2 if seeds else np.inf
    margin, power = (variance**0.5 * stdtrit(min(welch, 1e6), np.array([0.975, POWER]))).tolist()
    word = NONE if abs(value := change[0].item()) <= margin else "better" if value > 0 else "worse"
    score = Score(value, value - margin, value + margin)
    return Verdict(word, score, round(margin + power, 1) or np.nan)


def false_alarms(sentence_luck: float, trials: int = 2000) -> pd.DataFrame:
    """How often one seed of a system is called different from three more, by simulation."""
    rng, rows = np.random.default_rng(0), []
    for seed_luck in 0, 0.25, 0.5, 1:
        runs = rng.normal(0, sentence_luck, (trials, 4, 201))
        runs[..., 0] += rng.normal(0, seed_luck, (trials, 4))
        runs[..., 1:] += runs[..., :1]  # resampling shows only the sentences' luck
        alarms = [judge(four[:1], four[1:]).verdict != NONE for four in runs]
        rows.append((seed_luck, 100 * np.mean(alarms)))
    return pd.DataFrame(rows, columns=["seeds' standard deviation", "called different, %"])
