"""Make `results/`: train runs side by side, and score the named systems on the test split."""

import random
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import joblib
import torch

from helpers import storage
from helpers.agreement import agreement
from helpers.corpus import Corpus, by_source, load_multi30k
from helpers.decoding import beam_widths, unknown_words
from helpers.experiments import finished, run
from helpers.fitting import train
from helpers.metrics import sacre_bleu
from helpers.records import VOCABULARIES, WEIGHTS, Excerpt, Outputs, Run, load
from helpers.systems import System


def record(systems: Mapping[str, System], results: Path, runs: Path) -> dict[str, Run]:
    """Give each system a folder in `results`. Those that lack one are trained, one per core."""
    corpora = {name: system.load_corpus() for name, system in systems.items()}
    jobs = joblib.Parallel(n_jobs=min(len(systems), joblib.cpu_count(only_physical_cores=True)))
    done: dict[str, Run] = {}
    for ensembles in False, True:  # members first
        turn = {n: s for n, s in systems.items() if bool(s.config.members) == ensembles}
        made = jobs(
            joblib.delayed(_record)(system, corpora[name], results / system.group / name, runs)
            for name, system in turn.items()
        )
        done.update(zip(turn, made, strict=True))
    return done


def _record(system: System, corpus: Corpus, folder: Path, runs: Path) -> Run:
    key = system.config.key(corpus.digest)
    if known := finished(folder, key):
        return known
    torch.set_num_threads(1)  # whatever the list: the thread count changes the rounding
    make = run if system.config.members else train
    made = finished(runs / key, key) or make(system.config, corpus, runs=runs)
    scored = made.record
    if not system.group:
        test = made.test_outputs(corpus)
        scored = replace(scored, test=test, excerpt=excerpt(corpus, scored.validation, test))
    with storage.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    if system.with_weights:
        for name in VOCABULARIES, WEIGHTS:
            storage.write(folder / name, (made.folder / name).read_bytes())
    scored.save(folder)
    return replace(made, folder=folder, record=scored)


def record_measurements(results: Path) -> None:
    """The searches of `rnnsearch` and the word alignments that the notebook's experiments read."""
    torch.set_num_threads(1)  # the searches are timed
    corpus, rnnsearch = load_multi30k(), load("rnnsearch")
    for measure in beam_widths, unknown_words, agreement:
        measure(rnnsearch, corpus, runs=results)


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
