"""Ask for a run by its configuration: it is loaded if known, and else trained or resumed."""

from functools import partial
from pathlib import Path

from helpers.config import Config, with_settings
from helpers.data.corpus import Corpus
from helpers.data.multi30k import load_multi30k
from helpers.errors import UserError, warn
from helpers.store import checkpoints
from helpers.store.disk import DamagedError
from helpers.store.paths import RUNS
from helpers.store.record import RECORD, Record
from helpers.store.runs import OTHER_CODE, Run, stored
from helpers.store.settings import warn_of_ignored
from helpers.store.teachers import lessons
from helpers.store.train import combine, folder_of, train
from helpers.store.weights import WEIGHTS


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
    warn_of_ignored(config)
    if retrain:
        checkpoints.discard(checkpoints.spares(folder_of(config, corpus, runs)))
    elif found := known(config, corpus, runs) if use_recorded else yours(config, corpus, runs):
        return found.with_warnings()
    elif outdated := [r for r in _with_key(config.key(corpus.digest), runs) if not r.fits_the_code]:
        warn(f"Training anew, since the run {outdated[0].folder.name} {OTHER_CODE}.")
    part = partial(run, corpus=corpus, runs=runs, retrain=retrain)
    parts = [
        part(each, use_recorded=use_recorded and has_weights(each, corpus, runs))
        for each in config.members or config.teachers
    ]
    if config.members:
        return combine(parts, corpus, runs)
    made = train(config, corpus, runs, _parent(config, runs), lessons(parts, corpus, runs))
    return made.with_warnings()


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
    config = with_settings(old, changes | {"teachers": ()})
    return (known(config, corpus, runs) or train(config, corpus, runs, parent)).with_warnings()


def known(config: Config, corpus: Corpus, runs: str | Path) -> Run | None:
    """The finished run of `config` on `corpus`, by today's code, if recorded or in `runs`."""
    candidates = _with_key(config.key(corpus.digest), Path(runs))
    return next((found for found in candidates if found.fits_the_code), None)


def yours(config: Config, corpus: Corpus, runs: Path) -> Run | None:
    """`known`, without the recorded runs."""
    return _trained(folder_of(config, corpus, runs), config.key(corpus.digest))


def has_weights(config: Config, corpus: Corpus, runs: str | Path) -> bool:
    """Some runs are recorded without theirs, and must be trained again to join an ensemble."""
    if config.members:
        return all(has_weights(member, corpus, runs) for member in config.members)
    found = known(config, corpus, runs)
    return found is not None and (found.folder / WEIGHTS).exists()


def finished(folder: Path, key: str) -> Run | None:
    """The run in `folder`, if it has this key and is not being trained again."""
    if not (folder / RECORD).exists() or checkpoints.checkpoints(folder):
        return None
    found = Run(folder, Record.load(folder))
    if found.record.key != key:
        return None
    found.check_weights()
    return found


def _trained(folder: Path, key: str) -> Run | None:
    """`finished`, for a folder of your runs, which may have reached Drive only in part."""
    try:
        return finished(folder, key) if (folder / WEIGHTS).exists() else None
    except DamagedError:
        if checkpoints.on_drive(folder) or checkpoints.spares(folder):
            return None
        raise


def _with_key(key: str, runs: Path) -> list[Run]:
    """The finished runs with this key: those with weights first, and then the recorded first."""
    found = [finished(folder, key) for folder in stored()]
    found += [_trained(folder, key) for folder in sorted(runs.glob(f"{key}*"))]
    return sorted(filter(None, found), key=lambda run: not (run.folder / WEIGHTS).exists())


def _parent(config: Config, runs: Path) -> Run | None:
    if config.parent is None:
        return None
    for candidate in _with_key(config.parent.partition("-")[0], runs):
        if candidate.id == config.parent:
            return candidate
    raise UserError(f"The parent run {config.parent} is neither recorded nor in {runs}.")
