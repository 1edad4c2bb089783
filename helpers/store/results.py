"""Make `results/`: train runs side by side, pack them, and score the systems on the test split."""

import multiprocessing
import os
import threading
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from itertools import repeat
from pathlib import Path

import torch

from helpers.data.corpus import Corpus
from helpers.metrics import by_source, sacre_bleu
from helpers.store import disk, fitting
from helpers.store.lookup import combine, run
from helpers.store.record import RECORD, labelled
from helpers.store.runs import Run, changed_since, stored
from helpers.store.systems import System

BITS = 6  # of a recorded weight. It takes a byte, and a zip packs that


def record(systems: Mapping[str, System], results: Path, runs: Path) -> dict[str, Run]:
    """Give each system a folder in `results`. Those that lack one are trained, one per core."""
    singles = {name: system for name, system in systems.items() if not system.config.members}
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(torch.get_num_threads(), spawn, _start_worker) as pool:
        made = pool.map(_record, singles, singles.values(), repeat(results), repeat(runs))
        done = dict(zip(singles, made, strict=True))
    return {name: done.get(name) or _record(name, systems[name], results, runs) for name in systems}


def _start_worker() -> None:
    """It stops as soon as `record` has, however that was killed, and so frees its lock."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    torch.set_num_threads(1)  # the thread count changes the rounding


def _record(name: str, system: System, results: Path, runs: Path) -> Run:
    config, corpus = labelled(system.config), system.load_corpus()
    wanted = (each for each in stored(results) if each.record.config in (config, *config.members))
    current = {each.record.config: each for each in wanted if not each.changes}
    members = [current[member] for member in config.members]
    if (found := current.get(config)) and (not members or found.is_made_of(members)):
        return found
    made = combine(config, members, corpus, runs) if members else None
    made = made or run(config, corpus, runs=runs, use_recorded=False)
    return publish(made, system, corpus, results / system.group / name)


def publish(made: Run, system: System, corpus: Corpus, folder: Path) -> Run:
    """A run's copy for `results/`, scored as it is stored there."""
    kept, translator = made.record, made.translator
    if system.with_weights:
        kept = fitting.store(kept.config, corpus, translator, kept.progress, folder, BITS)
    if not system.group:
        test = fitting.outputs(translator, corpus.test, *fitting.DECODINGS)
        splits = {"valid": (kept.validation, corpus.validation), "test": (test, corpus.test)}
        excerpt = {
            f"{name}_sacre_bleu": sacre_bleu(outputs.translations["beam"], by_source(pairs)[1])
            for name, (outputs, pairs) in splits.items()
        }
        kept = replace(kept, test=test, excerpt=excerpt)
    kept = replace(kept, code=made.record.code if changed_since(None, kept.config) else None)
    disk.write_json(folder / RECORD, asdict(kept))
    return Run(folder, kept, made.trained_now)
