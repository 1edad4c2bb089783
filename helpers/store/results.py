"""Make `results/`: train runs side by side, and score the named systems on the test split."""

import os
import random
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from helpers.data.corpus import Corpus
from helpers.data.multi30k import load_multi30k
from helpers.metrics import by_source, sacre_bleu
from helpers.store import disk, joined
from helpers.store.ablations import ABLATIONS, AUTHORS, SHARES, on_a_fraction
from helpers.store.lookup import finished, run, yours
from helpers.store.record import Excerpt, Outputs
from helpers.store.runs import Run, save_fingerprint
from helpers.store.systems import System
from helpers.store.train import train
from helpers.store.weights import VOCABULARIES, WEIGHTS

EXPERIMENTS = {name: System(config, group="ablations") for name, config in ABLATIONS.items()}
EXPERIMENTS |= {
    name.lower(): System(config, joined.load_joined, group="ablations")
    for name, config in joined.configs().items()
}
EXPERIMENTS |= {
    f"pairs-1-in-{1 / share:.0f}": System(
        on_a_fraction(AUTHORS),
        partial(lambda s: load_multi30k().fraction(s), share),
        group="ablations",
    )
    for share in SHARES
}


def record(systems: Mapping[str, System], results: Path, runs: Path) -> dict[str, Run]:
    """Give each system a folder in `results`. Those that lack one are trained, one per core."""
    import joblib  # translating doesn't need it

    corpora = {name: system.load_corpus() for name, system in systems.items()}
    workers = min(len(systems), joblib.cpu_count(only_physical_cores=True))
    jobs = joblib.Parallel(workers, initializer=_end_with, initargs=(os.getpid(),))
    done: dict[str, Run] = {}
    for needs in sorted({len(system.config.needs) for system in systems.values()}):
        turn = {n: s for n, s in systems.items() if len(s.config.needs) == needs}
        made = jobs(
            joblib.delayed(_record)(system, corpora[name], results / system.group / name, runs)
            for name, system in turn.items()
        )
        done.update(zip(turn, made, strict=True))
    return done


def _record(system: System, corpus: Corpus, folder: Path, runs: Path) -> Run:
    if (known := finished(folder, system.config.key(corpus.digest))) and known.fits_the_code:
        return known
    torch.set_num_threads(1)  # whatever the list: the thread count changes the rounding
    make = run if system.config.needs or system.config.parent else train
    made = yours(system.config, corpus, runs) or make(system.config, corpus, runs=runs)
    scored = made.record
    if not system.group:
        test = made.test_outputs(corpus)
        scored = replace(scored, test=test, excerpt=excerpt(corpus, scored.validation, test))
    with disk.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    if system.with_weights:
        for name in VOCABULARIES, WEIGHTS:
            disk.write(folder / name, (made.folder / name).read_bytes())
    save_fingerprint(folder, system.config)
    scored.save(folder)
    return replace(made, folder=folder, record=scored)


def _end_with(parent: int) -> None:
    """In a worker: stop as soon as `record` has, however it was killed, and so free the lock."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def excerpt(corpus: Corpus, validation: Outputs, test: Outputs, seed: int = 0) -> Excerpt:
    """Both splits' sacreBLEU, and ten validation sentences drawn with `seed`."""
    sources, references = by_source(corpus.validation)
    translations = validation.translations["beam"]
    rows = list(zip(sources, translations, references, strict=True))
    return Excerpt(
        sacre_bleu(translations, references),
        sacre_bleu(test.translations["beam"], by_source(corpus.test)[1]),
        random.Random(seed).sample(rows, min(10, len(rows))),
    )
