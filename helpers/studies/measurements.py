"""Make results/measurements/: all that the notebook reads and that needs no training."""

from dataclasses import asdict
from pathlib import Path

import torch

from helpers.data.multi30k import load_multi30k
from helpers.store import disk
from helpers.store.ablations import ABLATIONS
from helpers.store.lookup import has_weights, known
from helpers.store.measured import MEASUREMENTS
from helpers.store.paths import RUNS
from helpers.store.runs import load, spellings_name
from helpers.store.systems import SYSTEMS
from helpers.studies.agreement import agreement, attended, measures
from helpers.studies.decoding import beam_widths, unknown_words
from helpers.typed.spelling import Spelling


def record_measurements(results: Path, runs: Path = RUNS) -> None:
    """An ablation's attention is measured while its weights are still in `runs`."""
    torch.set_num_threads(1)  # the searches are timed
    corpus, rnnsearch = load_multi30k(), load("rnnsearch")
    for measure in beam_widths, unknown_words, agreement, measures:
        measure(rnnsearch, corpus, runs=results)
    for config in SYSTEMS["rnnsearch-authors"].config, *ABLATIONS.values():
        if has_weights(config, corpus, runs) and (run := known(config, corpus, runs)):
            attended(run, corpus, results)
    for each in (load_corpus() for load_corpus in {s.load_corpus for s in SYSTEMS.values()}):
        path = results / MEASUREMENTS / spellings_name(each.digest)
        disk.write_json(path, asdict(Spelling.learn(each)))
