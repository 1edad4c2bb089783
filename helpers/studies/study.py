"""Compare variants with a base on the validation split, training only what is not yet known."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.errors import UserError, warn
from helpers.metrics import by_source, course_bleus, interval
from helpers.store.ablations import LABELS, SEEDS, VARIANTS, on_a_fraction, seeded, with_budget
from helpers.store.lookup import has_weights, known, run
from helpers.store.paths import RUNS
from helpers.store.record import Record
from helpers.store.runs import Run, stored
from helpers.store.settings import describe
from helpers.studies import agreement, analysis, verdicts
from helpers.studies.timing import training_minutes
from helpers.text import Pair

Groups = dict[Config, list[Config]]  # each variant, at one seed or more
Seeds = int | Mapping[Config, int]  # how many every variant has, or those that have more than one


def run_all(configs: Mapping[str, Config], corpus: Corpus, runs: str | Path) -> dict[str, Run]:
    """Each configuration's run, by name. It first says how long the new ones will take."""
    if new := [name for name, config in configs.items() if not known(config, corpus, runs)]:
        needed = {each for name in new for each in (*configs[name].needs, configs[name])}
        untrained = (c for c in needed if not (c.members or has_weights(c, corpus, runs)))
        minutes = sum(training_minutes(model, corpus) for model in untrained)
        print(f"New to train, in about {max(1, minutes):.0f} min on this machine: {'; '.join(new)}")
    return {name: run(config, corpus, runs=runs) for name, config in configs.items()}


@lru_cache(maxsize=100)
def _bleus(texts: tuple[str, ...], pairs: tuple[Pair, ...], language: str) -> np.ndarray:
    return course_bleus(texts, by_source(pairs)[1], language)


def _origins(runs: Iterable[Run]) -> str:
    return "; ".join(dict.fromkeys(done.origin for done in runs))


@dataclass(frozen=True)
class Study:
    """Its methods remember nothing, so a notebook's cells can call them in any order."""

    base: Config
    corpus: Corpus
    runs: str | Path = RUNS

    def compare(self, *variants: Config, seeds: Seeds = 1) -> pd.DataFrame:
        """A row for the base, with its three seeds, and one for each variant, with `seeds`."""
        return self._table(self._finished(self._groups(variants, seeds)))

    def steps(self, *variants: Config) -> pd.DataFrame:
        """`compare` for a path that ends at the base. Each row is judged against the one above."""
        done = self._finished(self._groups(variants, 1))
        base, *path = map(self._scores, done.values())
        table = self._table(done).iloc[[*range(1, len(done)), 0]]
        found = [verdicts.judge(new, old, [base]) for old, new in pairwise([*path, base])]
        table.insert(
            table.columns.get_loc("verdict"), "this step", ["", *(v.change for v in found)]
        )
        return table.assign(
            verdict=["", *(verdict.word for verdict in found)],
            detectable=["", *(verdict.detectable for verdict in found)],
        )

    def alignment(self, *variants: Config) -> pd.DataFrame:
        """How sharp each variant's attention is, how like an aligner, and what it gets wrong."""
        rows = (
            {"variant": self._label(variant)}
            | agreement.measures(done, self.corpus, self.runs)
            | analysis.repeated_and_dropped(done, self.corpus)
            for variant, [done] in self._finished({each: [each] for each in variants}).items()
        )
        return pd.DataFrame(rows)

    def learning_curve(self, *shares: float) -> pd.DataFrame:
        """The base on shares of the training split, each with a vocabulary of its own."""
        rows = []
        for share in sorted({*shares, 1}):
            part = self.corpus.fraction(share)
            config = self.base if share == 1 else on_a_fraction(self.base)
            [done] = run_all({part.name: config}, part, self.runs).values()
            score = interval(self._scores([done])[0])
            rows.append((len(part.train), done.record.kept.update, score, done.origin))
        return pd.DataFrame(rows, columns=["pairs", "kept update", "course BLEU", "origin"])

    def false_alarms(self) -> pd.DataFrame:
        """`verdicts.false_alarms`, with the luck of the sentences that the base's seeds show."""
        [scores] = map(self._scores, self._finished(self._groups([], 1)).values())
        return verdicts.false_alarms((scores[0, 1:] - scores[1, 1:]).std() / 2**0.5)

    def everything(self) -> pd.DataFrame:
        """`compare` for the recorded variants with the base's updates, and for all of your own."""
        groups = defaultdict(list, self._groups([], 1))
        for folder in stored(Path(self.runs)):
            try:
                found = Run(folder, Record.load(folder))
            except UserError as error:
                warn(f"Leaving a run out. {error}")
                continue
            config = found.record.config
            variant = self.base if config.members else replace(config, seed=self.base.seed)
            if (
                variant != self.base
                and (
                    found.record.progress.updates == self.base.max_updates or not found.is_recorded
                )
                and config not in groups.get(variant, [])
                and known(config, self.corpus, self.runs)
            ):
                groups[variant].append(config)
        return self._table(self._finished(groups))

    def _groups(self, variants: Sequence[Config], seeds: Seeds) -> Groups:
        if any(variant.members for variant in variants):
            raise UserError("A study compares single models, and not ensembles.")
        counts = seeds if isinstance(seeds, Mapping) else dict.fromkeys(variants, seeds)
        if (fewest := min(counts.values(), default=1)) < 1:
            raise UserError(f"A variant needs at least one seed, not {fewest}.")
        groups = {each: seeded(each, counts.get(each, 1)) for each in (self.base, *variants)}
        return groups | {self.base: seeded(self.base, SEEDS)}

    def _finished(self, groups: Groups) -> dict[Config, list[Run]]:
        configs = list(dict.fromkeys(config for group in groups.values() for config in group))
        named = run_all(self._named(configs), self.corpus, self.runs)
        done = dict(zip(configs, named.values(), strict=True))
        return {variant: [done[config] for config in group] for variant, group in groups.items()}

    def _named(self, configs: Iterable[Config]) -> dict[str, Config]:
        """Two versions of your class share a name, so the later one gets a mark."""
        named: dict[str, Config] = {}
        for config in configs:
            name = self._name(config)
            while name in named:
                name += "'"
            named[name] = config
        return named

    def _table(self, done: Mapping[Config, Sequence[Run]]) -> pd.DataFrame:
        base, rows = self._scores(done[self.base]), []
        for name, variant in self._named(done).items():
            runs, is_base = done[variant], variant == self.base
            scores = self._scores(runs)
            verdict, flags = verdicts.judge(scores, base), self._flags(runs, done[self.base][0])
            rows.append(
                {
                    "variant": name,
                    "label": name.replace(self._name(variant), self._label(variant)) + flags,
                    "parameters": runs[0].record.parameters,
                    "kept update": min(each.record.kept.update for each in runs),
                    "loss": f"{np.mean([each.record.validation.loss for each in runs]):.3f}",
                    "by seed": ", ".join(f"{bleu:.1f}" for bleu in scores[:, 0]),
                    "course BLEU": scores[:, 0].mean(),
                    "change from the base": "" if is_base else verdict.change,
                    "base's seed spread": np.ptp(base[:, 0]),
                    "verdict": "" if is_base else verdict.word + flags,
                    "detectable": "" if is_base else verdict.detectable,
                    "origin": _origins(runs),
                }
            )
        return pd.DataFrame(rows)

    @staticmethod
    def _flags(runs: Sequence[Run], base: Run) -> str:
        """Whatever makes the comparison unfair."""
        updates, usual = runs[0].record.progress.updates, base.record.progress.updates
        diverged = any(each.record.progress.diverged for each in runs)
        other_length = f" ({updates:,} updates, not {usual:,})" * (updates != usual)
        return other_length + " (diverged)" * diverged

    def _scores(self, runs: Sequence[Run]) -> np.ndarray:
        """A row per run: its course BLEU, and then its resamples'."""
        texts = (tuple(each.record.validation.translations["beam"]) for each in runs)
        return np.array(
            [_bleus(t, self.corpus.validation, self.corpus.languages[1]) for t in texts]
        )

    def _name(self, config: Config) -> str:
        """A named variant's name, or else its settings: a label can't outlive its value."""
        updates = self.base.max_updates or 1
        names = {with_budget(variant, updates): name for name, variant in VARIANTS.items()}
        if names.get(self.base) == "base" and config in names:
            return names[config]
        return describe(config.changes(self.base)) or "base"

    def _label(self, config: Config) -> str:
        return LABELS.get(name := self._name(config), name)
