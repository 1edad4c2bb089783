"""Make `results/`: train the named systems side by side, then score each on the test split."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import joblib
import torch

from helpers import storage
from helpers.config import RECORDED_WITH_WEIGHTS, Config
from helpers.corpus import Corpus
from helpers.experiments import finished, train
from helpers.records import VOCABULARIES, WEIGHTS, Run


def record(
    systems: Mapping[str, Config], corpus: Corpus, results: Path, runs: Path
) -> dict[str, Run]:
    """Give each system a folder in `results`. Those that lack one are trained, one per core."""
    jobs = joblib.Parallel(n_jobs=min(len(systems), joblib.cpu_count(only_physical_cores=True)))
    done = jobs(
        joblib.delayed(_record)(config, corpus, results / name, runs)
        for name, config in systems.items()
    )
    return dict(zip(systems, done, strict=True))


def _record(config: Config, corpus: Corpus, folder: Path, runs: Path) -> Run:
    key = config.key(corpus.digest)
    if known := finished(folder, key):
        return known
    torch.set_num_threads(1)  # whatever the list: the thread count changes the rounding
    run = finished(runs / key, key) or train(config, corpus, runs)
    scored = replace(run.record, test=run.test_outputs(corpus))
    with storage.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    if folder.name in RECORDED_WITH_WEIGHTS:
        for name in VOCABULARIES, WEIGHTS:
            storage.write(folder / name, (run.folder / name).read_bytes())
    scored.save(folder)
    return replace(run, folder=folder, record=scored)
