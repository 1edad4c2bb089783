"""Train the runs that results/ lacks: `python -m tools.record [NAME]...`.

It uses one thread, since their count changes the rounding. To use more cores, start it
several times with other names.
"""

import linecache
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from filelock import FileLock

from helpers import Config, Corpus, files, lengths, records, runs, systems
from helpers.corpus import load_multi30k, load_tatoeba
from helpers.extras.spelling import SPELLINGS, learn_spellings
from helpers.handin import read_notebook

# Only these keep their weights, and in few bits, for the zip to stay within 30 MB.
WITH_WEIGHTS = "rnnsearch rnnencdec rnnsearch-authors transformer compact spanish"
BITS = 6
# Each is the base with these settings.
ABLATIONS: dict[str, dict] = {
    "base": {},
    "no-attention": {"architecture": "rnnencdec"},
    "one-way": {"bidirectional": False},
    "two-way-no-attention": {"attention": "none"},
    "forcing-0": {"teacher_forcing": 0},
    "forcing-0.5": {"teacher_forcing": 0.5},
    "hidden-64": {"hidden_dim": 64},
    "hidden-128": {"hidden_dim": 128},
    "hidden-512": {"hidden_dim": 512},
    "dropout-0": {"dropout": 0},
    "dropout-0.5": {"dropout": 0.5},
    "no-maxout": {"maxout": False},
    "authors": {"wiring": "authors"},
    "dot": {"attention": "dot"},
    "scaled-dot": {"attention": "scaled-dot"},
    "base-rate-0.002": {"learning_rate": 0.002},
    "dot-rate-0.002": {"attention": "dot", "learning_rate": 0.002},
    "scaled-dot-rate-0.002": {"attention": "scaled-dot", "learning_rate": 0.002},
}


class Entry(NamedTuple):
    """A recorded run's settings and corpus."""

    config: Config
    load_corpus: Callable[[], Corpus] = load_multi30k

    def job(self) -> runs.Job:
        """Its key under today's code."""
        corpus = self.load_corpus()
        if self.config.members:
            members = runs.run_all(self.config.members, corpus)
            return runs.ensemble_job(members, corpus, None)
        return runs.Job.of(self.config, corpus, None)


def notebook_lstm() -> type:
    """The notebook's example of a part of one's own, from its cell."""
    cells = read_notebook(files.NOTEBOOK).cells
    [code] = [cell.source for cell in cells if cell.source.startswith("class LSTM")]
    file = "<cell>"
    # Where IPython keeps a cell's text.
    linecache.cache[file] = len(code), None, code.splitlines(True), file
    names = {"__name__": "__main__", "torch": torch, "nn": torch.nn}
    exec(compile(code.partition("\n\n\n")[0], file, "exec"), names)
    return names["LSTM"]  # type: ignore[return-value]


def entries() -> dict[str, Entry]:
    """By folder in results/. Only those at its top are scored on the test split."""
    named = {
        name.lower().replace("_", "-"): Entry(config)
        for name, config in vars(systems).items()
        if isinstance(config, Config) and name != "BASE"
    }
    named["spanish"] = Entry(systems.SPANISH, load_tatoeba)
    named["steps/rnnsearch-consistent"] = named.pop("rnnsearch-consistent")
    named["best"] = named.pop("best")  # after its members
    for name, settings in (ABLATIONS | {"lstm": {"unit": notebook_lstm()}}).items():
        for seed, ending in enumerate(["", "-seed-1235", "-seed-1236"], start=1234):
            config = replace(systems.BASE, **settings, seed=seed)
            named[f"ablations/{name}{ending}"] = Entry(config)
    for name, config in lengths.long_models().items():
        entry = Entry(config, lambda: lengths.joined(load_multi30k()))
        named[f"ablations/{name.lower()}"] = entry
    return named


def record(name: str, entry: Entry) -> runs.Run:
    """Train it, copy it to results/, and score it as it is stored there."""
    folder = files.RESULTS / name
    corpus = entry.load_corpus()
    is_ensemble = bool(entry.config.members)  # which is made of recorded runs
    made = runs.run(entry.config, corpus, use_recorded=is_ensemble)
    kept = made.record
    translator = made.translator
    if name in WITH_WEIGHTS.split() or name.startswith("steps/"):
        kept = records.save(
            folder, kept.config, corpus, translator, kept.progress, BITS
        )
    if is_ensemble:
        members = runs.run_all(entry.config.members, corpus)
        kept = replace(kept, members=tuple(each.name for each in members))
    if is_ensemble or name in WITH_WEIGHTS.split():
        files.write_json(folder / SPELLINGS, learn_spellings(corpus))
    if "/" not in name:
        kept = replace(
            kept, test=records.outputs(translator, corpus.test, records.WIDTHS)
        )
    records.write_record(folder, kept)
    with FileLock(made.folder.parent / "keys.lock"):
        keys = files.read_json(runs.KEYS)
        keys = {key: each for key, each in keys.items() if each != name}
        files.write_json(runs.KEYS, keys | {entry.job().ending: name})
    return runs.load(name)


if __name__ == "__main__":
    torch.set_num_threads(1)
    known = entries()
    for name in sys.argv[1:] or known:
        if not (files.RESULTS / name / records.RECORD).exists():
            print(record(name, known[name]))
