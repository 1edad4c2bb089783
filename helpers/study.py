"""Compare variants with a base on the validation split, training only what is not yet known."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from helpers.ablations import SEEDS, VARIANTS, seeded
from helpers.config import Config
from helpers.corpus import Corpus, by_source
from helpers.errors import UserError
from helpers.experiments import has_weights, known, run
from helpers.metrics import Score, course_bleus, interval
from helpers.paths import RUNS
from helpers.records import Record, Run, stored
from helpers.timing import training_minutes


def run_all(configs: Mapping[str, Config], corpus: Corpus, runs: str | Path) -> dict[str, Run]:
    """Each configuration's run, by name. It first says how long the new ones will take."""
    if new := [name for name, config in configs.items() if not known(config, corpus, runs)]:
        models = {model for name in new for model in configs[name].members or [configs[name]]}
        untrained = (model for model in models if not has_weights(model, corpus, runs))
        minutes = sum(training_minutes(model, corpus) for model in untrained)
        print(f"New to train, in about {max(1, minutes):.0f} min on this machine: {'; '.join(new)}")
    return {name: run(config, corpus, runs=runs) for name, config in configs.items()}


def _verdict(change: Score, spread: float) -> str:
    if change.low <= 0 <= change.high or abs(change.value) <= spread:
        return "no difference"
    return "better" if change.value > 0 else "worse"


@dataclass(frozen=True)
class Study:
    """Its methods remember nothing, so a notebook's cells can call them in any order."""

    base: Config
    corpus: Corpus
    runs: str | Path = RUNS

    def compare(self, *variants: Config, seeds: int = 1) -> pd.DataFrame:
        """A row for the base, with its three seeds, and one for each variant, with `seeds`."""
        if any(variant.members for variant in variants):
            raise UserError("A study compares single models, and not ensembles.")
        if seeds < 1:
            raise UserError(f"A variant needs at least one seed, not {seeds}.")
        groups = {config: seeded(config, seeds) for config in (self.base, *variants)}
        return self._table(groups | {self.base: seeded(self.base, SEEDS)})

    def steps(self, *variants: Config) -> pd.DataFrame:
        """`compare` for a path that ends at the base. A verdict is on its own row's step."""
        path = [*dict.fromkeys(config for config in variants if config != self.base)]
        table = self.compare(*path).iloc[[*range(1, len(path) + 1), 0]]
        groups = [*([config] for config in path), seeded(self.base, SEEDS)]
        bleus = [self._bleus(group).mean(axis=0) for group in groups]
        gains = [interval(new - old) for old, new in pairwise(bleus)]
        spread = table["base's seed spread"].max()
        table.insert(table.columns.get_loc("verdict"), "this step", ["", *gains])
        return table.assign(verdict=["", *(_verdict(gain, spread) for gain in gains)])

    def everything(self) -> pd.DataFrame:
        """`compare` for all finished runs, yours too, with the base's corpus and updates."""
        groups = defaultdict(list, {self.base: seeded(self.base, SEEDS)})
        for record in map(Record.load, stored(Path(self.runs))):
            if record.config.members or record.progress.updates != self.base.max_updates:
                continue
            config, variant = record.config, replace(record.config, seed=self.base.seed)
            if (
                variant != self.base
                and config not in groups.get(variant, [])
                and known(config, self.corpus, self.runs)
            ):
                groups[variant].append(config)
        return self._table(groups)

    def _table(self, groups: Mapping[Config, Sequence[Config]]) -> pd.DataFrame:
        """Each variant's scores are means over its group, which holds it at one seed or more."""
        named = {self._name(config): config for group in groups.values() for config in group}
        runs = run_all(named, self.corpus, self.runs)
        base = self._bleus(groups[self.base])
        spread, rows = np.ptp(base[:, 0]), []
        for variant, group in groups.items():
            scores, members = self._bleus(group), [runs[self._name(config)] for config in group]
            change = interval(scores.mean(axis=0) - base.mean(axis=0))
            rows.append(
                {
                    "variant": self._name(variant),
                    "parameters": members[0].record.parameters,
                    "kept update": min(done.record.progress.best.update for done in members),
                    "loss": f"{np.mean([done.record.validation.loss for done in members]):.3f}",
                    "by seed": ", ".join(f"{bleu:.1f}" for bleu in scores[:, 0]),
                    "course BLEU": scores[:, 0].mean(),
                    "change from the base": "" if variant == self.base else change,
                    "base's seed spread": spread,
                    "verdict": "" if variant == self.base else _verdict(change, spread),
                    "origin": "; ".join(dict.fromkeys(done.origin for done in members)),
                }
            )
        return pd.DataFrame(rows)

    def _bleus(self, group: Sequence[Config]) -> np.ndarray:
        """A row per finished run: its course BLEU, and then its resamples'."""
        references, language = by_source(self.corpus.validation)[1], self.corpus.languages[1]
        outputs = (run(config, self.corpus, runs=self.runs).record.validation for config in group)
        return np.array(
            [course_bleus(o.translations["beam"], references, language) for o in outputs]
        )

    def _name(self, config: Config) -> str:
        """A named variant's name, or else its settings: a label can't outlive its value."""
        names = {variant: name for name, variant in VARIANTS.items()}
        if self.base == VARIANTS["base"] and config in names:
            return names[config]
        base = asdict(self.base)
        changes = [f"{key}={value}" for key, value in asdict(config).items() if value != base[key]]
        return ", ".join(changes) or "base"
