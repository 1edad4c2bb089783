"""Ask for a run by its configuration: it is loaded if known, and else trained or resumed."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from helpers import storage
from helpers.config import Config, with_settings
from helpers.corpus import Corpus, load_multi30k
from helpers.errors import UserError
from helpers.fitting import combine, train
from helpers.paths import RUNS
from helpers.records import RECORD, WEIGHTS, Record, Run, stored


def run(
    config: Config,
    corpus: Corpus | None = None,
    *,
    runs: str | Path = RUNS,
    retrain: bool = False,
    use_recorded: bool = True,
) -> Run:
    """The finished run of `config` on `corpus`, which is Multi30k unless given.

    A recorded run, or a finished one in `runs`, loads at once, unless `retrain` is set. Otherwise
    training starts in `runs`, or goes on from where it was cut off. Without `use_recorded`, only a
    run in `runs` counts as finished.
    """
    corpus, runs = corpus or load_multi30k(), Path(runs)
    if not retrain:
        key = config.key(corpus.digest)
        if found := known(config, corpus, runs) if use_recorded else finished(runs / key, key):
            return found
    if config.members:
        member = partial(run, corpus=corpus, runs=runs, retrain=retrain)
        members = [
            member(m, use_recorded=use_recorded and has_weights(m, corpus, runs))
            for m in config.members
        ]
        return combine(members, corpus, runs)
    return train(config, corpus, runs, _parent(config, runs))


def extend(
    parent: Run, epochs: int, corpus: Corpus | None = None, *, runs: str | Path = RUNS
) -> Run:
    """A new run that trains `parent`'s weights for more epochs, on a schedule of its own."""
    if epochs == 0:
        return parent
    corpus, runs, old = corpus or load_multi30k(), Path(runs), parent.record.config
    parent.check_corpus(corpus)
    if old.members:
        raise UserError("An ensemble can't be extended. Extend its members, and combine those.")
    changes = {"parent": parent.id, "epochs": epochs, "max_updates": None, "seed": old.seed + 1}
    config = with_settings(old, changes)
    return known(config, corpus, runs) or train(config, corpus, runs, parent)


def known(config: Config, corpus: Corpus, runs: str | Path) -> Run | None:
    """The finished run of `config` on `corpus`, if it is recorded or in `runs`."""
    return next(_known(config.key(corpus.digest), Path(runs)), None)


def has_weights(config: Config, corpus: Corpus, runs: str | Path) -> bool:
    """Some runs are recorded without theirs, and must be trained again to join an ensemble."""
    found = known(config, corpus, runs)
    return found is not None and (found.folder / WEIGHTS).exists()


def finished(folder: Path, key: str) -> Run | None:
    """The run in `folder`, if it has this key and is not being trained again."""
    if not (folder / RECORD).exists() or storage.checkpoints(folder):
        return None
    found = Run(folder, Record.load(folder))
    if found.record.key != key:
        return None
    found.check_weights()
    return found


def _known(key: str, runs: Path) -> Iterator[Run]:
    """The finished runs with this key: those with weights first, and then the recorded first."""
    folders = sorted([*stored(), runs / key], key=lambda f: not (f / WEIGHTS).exists())
    return filter(None, (finished(folder, key) for folder in folders))


def _parent(config: Config, runs: Path) -> Run | None:
    if config.parent is None:
        return None
    for candidate in _known(config.parent.partition("-")[0], runs):
        if candidate.id == config.parent:
            return candidate
    raise UserError(f"The parent run {config.parent} is neither recorded nor in {runs}.")
