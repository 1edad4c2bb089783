"""Compare variants with a base on the validation split, training only what is not yet known."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from helpers.batching import epoch_batches
from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.errors import UserError
from helpers.metrics import by_source, course_bleus, interval
from helpers.store import checks, fitting, identity
from helpers.store.lookup import Wanted, run
from helpers.store.paths import RUNS
from helpers.store.runs import Run, stored
from helpers.store.systems import describe, name_of
from helpers.studies import agreement, analysis

SEEDS = 3  # of a base, whose variation is the yardstick for every difference


def run_all(
    configs: Sequence[Config], corpus: Corpus, runs: str | Path = RUNS, retrain: bool = False
) -> list[Run]:
    """Each configuration's run; with `retrain`, never a recorded one. It first says the wait."""
    if new := [c for c in dict.fromkeys(configs) if not Wanted(c, corpus, runs).known(not retrain)]:
        models = Counter(replace(m, seed=0) for config in new for m in config.members or [config])
        seconds = sum(n * math.prod(_pace(model, corpus, count=2)) for model, n in models.items())
        names = "; ".join(name_of(identity.labelled(config)) for config in new)
        print(f"New to train, in about {max(1, seconds / 60):.0f} min on this machine: {names}")
    return [run(config, corpus, runs=runs, use_recorded=not retrain) for config in configs]


def seconds_per_update(config: Config, corpus: Corpus, count: int = 5) -> float:
    return _pace(config, corpus, count)[0]


def _pace(config: Config, corpus: Corpus, count: int) -> tuple[float, int]:
    """The seconds of an update, on batches of evenly spaced sizes, and how many the run has."""
    checks.check(config, corpus)
    with fitting.enough_memory(config):
        trainer = fitting.new_trainer(config, corpus)
        batches = epoch_batches(trainer.examples, config.batch_size, config.sort_pool, seed=0)
        batches.sort(key=lambda batch: sum(len(source) + len(target) for source, target in batch))
        for _ in "warm-up", "timed":
            started = time.perf_counter()
            for rank in range(count):
                trainer.update(batches[int((rank + 0.5) / count * len(batches))])
    return (time.perf_counter() - started) / count, trainer.total_updates


@dataclass(frozen=True)
class Study:  # it remembers nothing, so a notebook's cells can call it in any order
    base: Config
    corpus: Corpus
    runs: str | Path = RUNS
    retrain: bool = False  # use runs of your own in place of the recorded ones

    def compare(self, *variants: Config, seeds: int | Mapping[Config, int] = 1) -> pd.DataFrame:
        """A row for the base, with its three seeds, and one for each variant, with `seeds`."""
        base, *others = self._finished(variants, seeds)
        return pd.DataFrame([self._row(base, None), *(self._row(each, base) for each in others)])

    def steps(self, *variants: Config, seeds: int = 1) -> pd.DataFrame:
        """`compare` for a path that ends at the base. Each row is set against the one above."""
        base, *path = self._finished(variants, seeds)
        rows = [self._row([*path, base][0], None) | {"variant": "the start"}]
        return pd.DataFrame(rows + [self._row(b, a, base) for a, b in pairwise([*path, base])])

    def everything(self) -> pd.DataFrame:
        """`compare` for every finished run that is comparable. `attrs` counts your other runs."""
        groups, yours = {identity.labelled(self.base): self._finished([], 1)[0]}, stored(self.runs)
        fair = self.base.max_updates, (), self.corpus.digest
        for each in yours + ([] if self.retrain else stored()):
            config, code, digest = each.record.config, each.record.code, each.record.corpus_digest
            if (config.max_updates, config.parent or config.members, digest) == fair:
                group = groups.setdefault(replace(config, seed=self.base.seed), [])
                is_current = (code or each.is_recorded) and not each.changes
                if is_current and config not in [other.record.config for other in group]:
                    group.append(each)
        base, *others = shown = [group for group in groups.values() if group]
        table = pd.DataFrame([self._row(base, None), *(self._row(each, base) for each in others)])
        table.attrs["left out"] = len(yours) - sum(not r.is_recorded for g in shown for r in g)
        return table

    def alignment(self, *variants: Config) -> pd.DataFrame:
        """How sharp each variant's attention is, how like an aligner, and what it gets wrong."""
        rows = []
        for done in run_all(variants, self.corpus, self.runs, self.retrain):
            words = analysis.sentences(done, self.corpus, "validation")
            faults = {kind: words[kind].map(len).sum() for kind in ("repeated", "missing")}
            measures = agreement.measures(done, self.corpus, self.runs)
            rows.append({"variant": self._label(done, self.base), **measures, **faults})
        return pd.DataFrame(rows)

    def learning_curve(self, *shares: float) -> pd.DataFrame:
        """The base on shares of the training split. Those are soon overfitted, and stop early."""
        rows = []
        for share in sorted({*shares, 1}):
            config = self.base if share == 1 else replace(self.base, patience=4)
            [done] = run_all([config], part := self.corpus.fraction(share), self.runs, self.retrain)
            score = interval(self._scores([done])[0])
            rows.append((len(part.train), done.record.progress.best.update, score, done.origin))
        return pd.DataFrame(rows, columns=["pairs", "kept update", "course BLEU", "origin"])

    def false_alarms(self) -> pd.DataFrame:
        scores = self._scores(self._finished([], 1)[0])
        return analysis.false_alarms((scores[0, 1:] - scores[1, 1:]).std() / 2**0.5)

    def _finished(self, variants: Sequence[Config], seeds: Any) -> list[list[Run]]:
        """The base's runs, and then each other variant's."""
        counts = {v: seeds.get(v, 1) if isinstance(seeds, Mapping) else seeds for v in variants}
        counts = {self.base: SEEDS} | {v: count for v, count in counts.items() if v != self.base}
        for variant, count in counts.items():
            if variant.members or count < 1:
                raise UserError("A study compares single models, each with at least one seed.")
            checks.refuse_idle_settings(variant, self.corpus, self.base)
        configs = [replace(v, seed=v.seed + i) for v, count in counts.items() for i in range(count)]
        done = iter(run_all(configs, self.corpus, self.runs, self.retrain))
        return [[next(done) for _ in range(count)] for count in counts.values()]

    def _row(self, new: list[Run], old: list[Run] | None, *yardstick: list[Run]) -> dict[str, Any]:
        scores, first = self._scores(new), new[0].record
        row: dict[str, Any] = {
            "variant": self._label(new[0], old[0].record.config if old else self.base),
            "parameters": first.parameters,
            "kept update": min(each.record.progress.best.update for each in new),
            "loss": np.mean([each.record.validation.loss for each in new]),
            "by seed": ", ".join(f"{bleu:.1f}" for bleu in scores[:, 0]),
            "course BLEU": scores[:, 0].mean(),
            "origin": "; ".join(dict.fromkeys(each.origin for each in new)),
        }
        ours = [r for each in new for r in Wanted(each.record.config, self.corpus).recorded()]
        if ours and not all(each.is_recorded for each in new) and not ours[0].changes:
            row["recorded"] = np.mean([each.record.valid_bleu for each in ours])
        if old:
            row |= analysis.judge(scores, self._scores(old), list(map(self._scores, yardstick)))
            updates, usual = first.progress.updates, old[0].record.progress.updates
            row["variant"] += f" ({updates:,} updates, not {usual:,})" * (updates != usual)
        return row

    def _label(self, done: Run, against: Config) -> str:
        changes = done.record.config.changes(identity.labelled(against))
        own = [label for name, label in done.record.config.own_parts.items() if name in changes]
        version = " (current)" if all(map(identity.is_latest, own)) else " (earlier)"
        is_named = any(not label.startswith("lambda@") for label in own)
        return (describe(changes) or "base") + version * is_named + done.flags

    def _scores(self, runs: Sequence[Run]) -> np.ndarray:
        references, language = by_source(self.corpus.validation)[1], self.corpus.languages[1]
        texts = (each.record.validation.translations["beam"] for each in runs)
        return np.array([course_bleus(each, references, language) for each in texts])
