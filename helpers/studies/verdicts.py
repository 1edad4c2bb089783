"""Is a difference real? It must stand out from the luck of the sentences and of the seeds.

Scores come as rows of `metrics.course_bleus`, one for each seed: the score, then its resamples'.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from helpers.metrics import Score

NONE = "none detected"
POWER = 0.8  # a difference counts as detectable if it would be found this often


class Verdict(NamedTuple):
    change: Score  # with a 95% interval for both kinds of luck
    detectable: float

    @property
    def word(self) -> str:
        if self.change.low <= 0 <= self.change.high:
            return NONE
        return "better" if self.change.value > 0 else "worse"


def judge(new: np.ndarray, old: np.ndarray, repeated: Sequence[np.ndarray] = ()) -> Verdict:
    """Welch's interval, from the paired bootstrap's variance plus that of each side's seeds.

    The variance between seeds is pooled over both sides, or over the groups in `repeated`. A side
    with one seed is taken to vary as much.
    """
    groups, change = repeated or (new, old), new.mean(axis=0) - old.mean(axis=0)
    freedom = sum(len(group) - 1 for group in groups)
    between_seeds = sum(len(group) * group[:, 0].var() for group in groups) / freedom
    seeds = between_seeds * (1 / len(new) + 1 / len(old))
    variance = change[1:].var() + seeds
    welch = freedom * (variance / seeds) ** 2 if seeds else np.inf
    margin, power = variance**0.5 * stdtrit(min(welch, 1e6), np.array([0.975, POWER]))
    value = change[0].item()
    return Verdict(
        Score(value, value - margin.item(), value + margin.item()), (margin + power).item()
    )


def false_alarms(
    sentence_luck: float, seed_lucks: Iterable[float] = (0, 0.25, 0.5, 1), trials: int = 2000
) -> pd.DataFrame:
    """How often one seed of a system is called different from three more of the very same.

    A simulated run's score is off by its seed's luck and by its sentences', both normal with these
    standard deviations. Resampling the sentences shows only the second.
    """
    rng, rows = np.random.default_rng(0), []
    for seed_luck in seed_lucks:
        ours = naive = 0
        for _ in range(trials):
            runs = rng.normal(0, sentence_luck, (4, 201))
            runs[:, 0] += rng.normal(0, seed_luck, 4)
            runs[:, 1:] += runs[:, :1]
            ours += judge(runs[:1], runs[1:]).word != NONE
            low, high = np.percentile(runs[0, 1:] - runs[1:, 1:].mean(axis=0), [2.5, 97.5])
            naive += not low <= 0 <= high
        rows.append((f"{seed_luck:.2f}", 100 * ours / trials, 100 * naive / trials))
    columns = ["seeds' standard deviation", "called different, %", "by the bootstrap alone, %"]
    return pd.DataFrame(rows, columns=columns)
