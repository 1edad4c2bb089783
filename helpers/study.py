"""Compare variants with a base on the validation split, training only what is new."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit  # the quantiles of Student's distribution

from helpers import agreement, analysis
from helpers.config import Config
from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.files import Folder
from helpers.metrics import by_source, course_bleus
from helpers.runs import Job, Run

BASE_SEEDS = 3  # they show how much a score varies by chance
Variants = Config | Mapping[str, Config]
Row = dict[str, Any]


@dataclass
class Study:
    """`base` may be a function that gives it, so as to follow a notebook's edits."""

    base: Config | Callable[[], Config]
    corpus: Corpus
    runs: Folder = None
    retrain: bool = False  # use runs of your own in place of the recorded ones
    train: bool = True  # if not, a variant that is not stored gets no score
    # By the base's key, and then by the variant's name.
    _rows: dict[str, dict[str, Row]] = field(
        default_factory=lambda: defaultdict(dict), repr=False
    )

    def compare(self, *variants: Variants, seeds: int = 1) -> pd.DataFrame:
        """A row for the base, and one for each variant, with at least `seeds` runs.

        Give variants by name in a dictionary, or else their settings name them.
        """
        base, jobs = self._jobs(variants)
        base_runs = self._finished(base, max(seeds, BASE_SEEDS))
        rows = [self._row("base", base, base_runs, base)]
        for name, job in jobs:
            if job.ending == base.ending:
                rows.append({"variant": name, "verdict": "the same as the base"})
            elif self.train and not self._find(job) and job.has_no_effect(base):
                rows.append({"variant": name, "verdict": "no effect, so not trained"})
            else:
                runs = self._finished(job, seeds)
                rows.append(self._row(name, job, runs, base))
                if runs and len(base_runs) > 1:
                    rows[-1] |= judge(self._scores(runs), self._scores(base_runs))
                    self._rows[base.ending][name] = rows[-1]
        return _table(rows)

    def sweep(self, setting: str, *values: Any, seeds: int = 1) -> pd.DataFrame:
        """`compare` for several values of one setting. The base's is always shown."""
        base = self._base()
        usual = getattr(base, setting)
        others = [value for value in values if value != usual]
        variants = [replace(base, **{setting: value}) for value in others]
        table = self.compare(*variants, seeds=seeds)
        table.insert(0, setting, [usual, *others])
        return table

    def everything(self) -> pd.DataFrame:
        """Every variant that this study has judged against the base as it now is."""
        base, _ = self._jobs(())
        first = self._row("base", base, self._finished(base, 0), base)
        rows = {row["run"]: row for row in self._rows[base.ending].values()}
        return _table([first, *rows.values()])  # each under its latest name

    def alignment(self, *variants: Variants) -> pd.DataFrame:
        """Each variant's peak weight, and its agreement with BERT's links."""
        _, jobs = self._jobs(variants)
        rows = []
        for name, job in jobs:
            runs = self._finished(job, 1)
            seeds = pd.DataFrame(agreement.measures(each, self.corpus) for each in runs)
            by_seed = _by_seed(seeds.get("agrees, %", []))
            run = runs[0].name if runs else "not trained"
            rows.append(
                {"variant": name, "run": run, **seeds.mean(), "agrees by seed": by_seed}
            )
        return pd.DataFrame(rows)

    def _base(self) -> Config:
        return self.base() if callable(self.base) else self.base

    def _jobs(
        self, variants: tuple[Variants, ...]
    ) -> tuple[Job, list[tuple[str, Job]]]:
        """The base's and the variants', all rehearsed before any trains."""
        base = self._base()
        named: list[tuple[str, Config]] = []
        for each in variants:
            if isinstance(each, Config):
                named.append((each.as_typed(base) or "base", each))
            else:
                named += each.items()
        if any(config.members for _, config in named):
            raise UserError("A study compares single models, and no ensembles.")
        jobs = [
            (name, Job.of(config, self.corpus, self.runs)) for name, config in named
        ]
        return Job.of(base, self.corpus, self.runs), jobs

    def _find(self, job: Job) -> Run | None:
        return job.find(use_recorded=not self.retrain)

    def _finished(self, job: Job, seeds: int) -> list[Run]:
        """The runs of its first `seeds` seeds, and of any finished ones after them."""
        runs: list[Run] = []
        while True:
            found = self._find(job)
            if not found and (len(runs) >= seeds or not self.train):
                return runs
            if not found:
                print(f"Seed {len(runs) + 1} of {seeds}.", end=" ")
            runs.append(found or job.train())
            job = replace(job, config=replace(job.config, seed=job.config.seed + 1))

    def _row(self, name: str, job: Job, runs: list[Run], base: Job) -> Row:
        row: Row = {"variant": name, "settings": job.config.as_typed(base.config)}
        if not runs:
            return row | {"verdict": "not trained"}
        bleus = self._scores(runs)[:, 0]
        return row | {
            "run": runs[0].name,
            "parameters": runs[0].parameters,
            "kept update": min(each.record.progress.best.update for each in runs),
            "training loss": np.mean(
                [each.record.progress.best.train_loss for each in runs]
            ),
            "loss": np.mean([each.record.validation.loss for each in runs]),
            "stutters": _by_seed(map(analysis.stutters, _written(runs)), "d"),
            "by seed": _by_seed(bleus),
            "course BLEU": bleus.mean(),
        }

    def _scores(self, runs: list[Run]) -> np.ndarray:
        """A row of `course_bleus` for each run."""
        _, references = by_source(self.corpus.validation)
        language = self.corpus.languages[1]
        return np.array(
            [course_bleus(texts, references, language) for texts in _written(runs)]
        )


def _written(runs: list[Run]) -> list[list[str]]:
    return [each.record.validation.translations["beam"] for each in runs]


def _by_seed(values: Any, style: str = ".1f") -> str:
    return ", ".join(format(value, style) for value in values)


def _table(rows: list[Row]) -> pd.DataFrame:
    """It has the columns of a verdict even where no row has one."""
    main = "variant,run,by seed,course BLEU,change,change low,change high,verdict"
    table = pd.DataFrame(rows)
    return table.reindex(columns=list(dict.fromkeys([*main.split(","), *table])))


def judge(new: np.ndarray, old: np.ndarray) -> Row:
    """The change from `old` to `new`, with its 95% interval and a verdict.

    Each array is [seeds, 1 + resamples], with a row of `course_bleus` for each seed:
    column 0 is the score itself, and the rest are the scores of resampled sentences.
    """
    # Every run is scored on the same resamples, so hard sentences lower both sides and
    # cancel. What still varies is the luck of the sentences: a paired bootstrap.
    changes = new.mean(axis=0) - old.mean(axis=0)
    change = changes[0]

    # Seeds are few, so both sides are taken to vary alike, and their squared deviations
    # are pooled. That lets a variant with one seed borrow the base's variance.
    freedom = len(new) + len(old) - 2
    pooled = sum(len(side) * side[:, 0].var() for side in (new, old)) / freedom
    seed_variance = pooled / len(new) + pooled / len(old)  # of a difference of means

    # The two kinds of luck add up. Some of the seeds' is in the bootstrap too, so the
    # sum is cautious. Only the seeds' part is a rough estimate: the smaller its share,
    # the more degrees of freedom the sum has (Welch), and the nearer t is to a normal.
    variance = changes[1:].var() + seed_variance
    share = seed_variance / variance if seed_variance else 0.001
    margin = stdtrit(freedom / share**2, 0.975) * variance**0.5

    verdict = "better" if change > 0 else "worse"
    if len(new) == 1:  # it may vary far more than the base does
        verdict = f"perhaps {verdict}"
    return {
        "change": change,
        "change low": change - margin,
        "change high": change + margin,
        "verdict": verdict if abs(change) > margin else "none detected",
    }
