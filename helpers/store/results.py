"""Make `results/`: train runs side by side, pack them, and name the code that they are of."""

import multiprocessing
import os
import threading
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import torch

from helpers.building import CHOICES
from helpers.config import Config, with_settings
from helpers.data.corpus import Corpus
from helpers.data.demo import demo_corpus
from helpers.errors import UserError
from helpers.metrics import by_source, sacre_bleu
from helpers.store import disk, fitting
from helpers.store.ablations import ABLATIONS
from helpers.store.lookup import combine, run
from helpers.store.record import Excerpt, labelled
from helpers.store.runs import RELEASED, Run, changed_since, code_of, stored
from helpers.store.systems import BASE, STEPS, SYSTEMS, System
from helpers.store.weights import VOCABULARIES, WEIGHTS

RECORDED = STEPS | SYSTEMS | ABLATIONS
TINY = {"embedding_dim": 16, "hidden_dim": 16, "maxout_dim": 16, "batch_size": 16}
TINY |= {"max_updates": 8, "warmup_updates": 2}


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
    config, corpus = system.config, system.load_corpus()
    current = {each.record.config: each for each in stored(results) if not each.changes}
    if found := current.get(labelled(config)):
        return found
    if config.members:
        made = combine(config, [current[member] for member in config.members], corpus, runs)
    else:
        made = run(config, corpus, runs=runs, use_recorded=False)
    return publish(made, system, corpus, results / system.group / name)


def publish(made: Run, system: System, corpus: Corpus, folder: Path) -> Run:
    """A run's copy for `results/`, scored as it is stored there."""
    kept, translator = made.record, made.translator
    for stale in folder / VOCABULARIES, folder / WEIGHTS:
        stale.unlink(missing_ok=True)
    if system.bits:
        kept = fitting.store(kept.config, corpus, translator, kept.progress, folder, system.bits)
    if not system.group:
        test = fitting.outputs(translator, corpus.test, *fitting.DECODINGS)
        splits = (kept.validation, corpus.validation), (test, corpus.test)
        scores = (sacre_bleu(ours.translations["beam"], by_source(p)[1]) for ours, p in splits)
        kept = replace(kept, test=test, excerpt=Excerpt(*scores))
    kept = replace(kept, code=made.record.code if changed_since(None, kept.config) else None)
    kept.save(folder)
    return Run(folder, kept, made.trained_now)


def accept() -> None:
    """After a refactoring: name this code as the recorded runs', if it computes what theirs did."""
    choices = {
        f"{setting}={value}": replace(BASE, **{setting: value})
        for setting, values in CHOICES.items()
        for value in values
    }
    systems = {name: system.config for name, system in (STEPS | SYSTEMS).items()}
    configs = {name: config for name, config in (choices | systems).items() if not config.members}
    before, now = disk.read_json(RELEASED)["golden"], golden_runs(configs)
    differing = [name for name in now if abs(now[name] - before.get(name, now[name])) > 1e-4]
    for name, system in (STEPS | SYSTEMS).items():
        for found in stored(RELEASED.parent / system.group / name) if system.bits else ():
            differing += [name] * (not found.gives_its_outputs(system.load_corpus()))
    if differing:
        raise UserError(
            f"This code computes something else for {', '.join(differing)}, so the recorded runs "
            "are not of it. Undo the change, or train them again with `record`."
        )
    code = {name: mark for config in configs.values() for name, mark in code_of(config).items()}
    disk.write_json(RELEASED, {"code": dict(sorted(code.items())), "golden": now})


def golden_runs(configs: Mapping[str, Config]) -> dict[str, float]:
    """The validation loss of each after a few updates, at a tiny size, on a generated corpus."""
    corpus, losses = demo_corpus(train=64, held_out=16), {}
    for name, config in configs.items():
        trainer = fitting.new_trainer(with_settings(config, TINY | {"precision": "fp32"}), corpus)
        while not trainer.finished:
            trainer.step()
        losses[name] = round(trainer.progress.curve[-1].valid_loss, 6)
    return losses
