"""Ask for a run by its configuration: name it, look for it, and else train it and save it.

A stored result is reused only by code that would make it again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from helpers.config import Config, with_settings
from helpers.data.corpus import Corpus
from helpers.data.multi30k import load_multi30k
from helpers.errors import UserError, interruptible
from helpers.store import checkpoints, checks, disk, fitting, identity
from helpers.store.paths import RUNS
from helpers.store.record import RECORD, Record, key_of, labelled, read_record, with_parts
from helpers.store.runs import SPELLINGS, Run, as_one, changed_since, code_of, stored
from helpers.store.systems import name_of
from helpers.store.weights import read_vocabularies, read_weights
from helpers.training import Progress, Trainer
from helpers.translator import Translator
from helpers.typed.spelling import Spelling


@interruptible()
def run(
    config: Config,
    corpus: Corpus | None = None,
    *,
    runs: str | Path = RUNS,
    retrain: bool = False,
    use_recorded: bool = True,
) -> Run:
    """The finished run of `config` on `corpus`, which is Multi30k unless given.

    Your own in `runs`, or else a recorded one, loads at once, unless `retrain` is set. Otherwise
    training starts in `runs`, or goes on from where it was cut off.
    """
    corpus, runs = corpus or load_multi30k(), Path(runs)
    if config.members:
        return _ensemble(config, corpus, runs, retrain, use_recorded)
    if retrain:
        checkpoints.discard(checkpoints.spares(folder_of(config, corpus, runs)))
    elif found := known(config, corpus, runs, use_recorded):
        return found.with_warnings()
    elif changes := outdated(config, corpus, runs):
        print(f"Changed since this run was stored: {', '.join(changes)}.")
    return _train(config, corpus, runs, _parent(config, runs))


@interruptible()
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
    return known(config, corpus, runs) or _train(config, corpus, runs, parent)


def known(config: Config, corpus: Corpus, runs: Path, use_recorded: bool = True) -> Run | None:
    """The finished run that this code would make again, if there is one."""
    yours = [found for found in _yours(config, corpus, runs) if not found.changes]
    if marked := [found for found in yours if found.record.code]:
        return marked[0]
    if use_recorded and (found := recorded(config, corpus)):
        return found
    # Formats 1 and 2 don't name their code, so the weights must show that the model is the same.
    return next((found for found in yours if found.gives_its_outputs(corpus)), None)


def recorded(config: Config, corpus: Corpus) -> Run | None:
    return next((found for found in _recorded(config, corpus) if not found.changes), None)


def outdated(config: Config, corpus: Corpus, runs: Path) -> list[str]:
    """What has changed since the nearest run with these settings was stored."""
    others = *_yours(config, corpus, runs), *_recorded(config, corpus)
    return min((found.changes for found in others), key=len, default=[])


def folder_of(config: Config, corpus: Corpus, runs: Path) -> Path:
    """Each version of the code has its own, so a checkpoint is only ever resumed by its maker."""
    key = key_of(config, corpus.digest)
    if checkpoints.checkpoints(runs / key) and not changed_since(None, config):
        return runs / key  # begun in format 1 or 2
    return runs / f"{key}-{identity.digest(map(str, code_of(config).items()))[:6]}"


def _recorded(config: Config, corpus: Corpus) -> list[Run]:
    wanted = labelled(config), corpus.digest
    return [run for run in stored() if (run.record.config, run.record.corpus_digest) == wanted]


def _yours(config: Config, corpus: Corpus, runs: Path) -> Iterator[Run]:
    """With these settings, whole, and not being trained again."""
    for path in sorted(runs.glob(f"{key_of(config, corpus.digest)}*/{RECORD}")):
        if checkpoints.checkpoints(folder := path.parent):
            continue
        try:
            found = Run(folder, read_record(folder))
            if found.has_weights and found.record.config == labelled(config):
                read_weights(folder, found.record.weights_sha256)
                read_vocabularies(folder, found.record.vocabularies_sha256)
                yield found
        except disk.DamagedError:  # a run may have reached Drive only in part
            if not (checkpoints.on_drive(folder) or checkpoints.spares(folder)):
                raise


def _train(config: Config, corpus: Corpus, runs: Path, parent: Run | None) -> Run:
    config, key = with_parts(config), key_of(config, corpus.digest)
    folder, code = folder_of(config, corpus, runs), code_of(config)
    if not (parent or checkpoints.checkpoints(folder)):
        checks.refuse_idle_settings(config)
    checks.check(config)
    print(f"Training {name_of(labelled(config))}.")
    with fitting.enough_memory(config):
        trainer = fitting.new_trainer(config, corpus)
        if parent:
            _start_from(parent, trainer, corpus)
        if left_out := len(corpus.train) - len(trainer.examples):
            print(f"Leaving out {left_out:,} training pairs of over {config.max_length} tokens.")
        with disk.locked(folder):
            checkpoints.resume(trainer, folder, key)
            resumed_from = trainer.progress.updates
            fitting.fit(trainer, folder, key)
            own = trainer.progress
            progress = _joined(parent.record.progress, own) if parent else own
            record = _save(config, corpus, trainer.translator, progress, folder, code)
    return Run(folder, record, True, resumed_from).with_warnings()


def _ensemble(config: Config, corpus: Corpus, runs: Path, retrain: bool, recorded: bool) -> Run:
    """Of the members as they are now."""
    members = []
    for each in config.members:
        usable = recorded and any(found.has_weights for found in _recorded(each, corpus))
        members.append(run(each, corpus, runs=runs, retrain=retrain, use_recorded=usable))
    for found in *_yours(config, corpus, runs), *_recorded(config, corpus) * recorded:
        if not (retrain or found.changes) and found.is_made_of(members):
            return found
    return combine(config, members, corpus, runs)


def combine(config: Config, members: Sequence[Run], corpus: Corpus, runs: Path) -> Run:
    """The ensemble of these runs. Its folder holds all their weights."""
    folder = folder_of(config, corpus, runs)
    progress = _total([member.record.progress for member in members])
    with disk.locked(folder):
        record = _save(config, corpus, as_one(members), progress, folder, code_of(config))
    return Run(folder, record, trained_now=any(member.trained_now for member in members))


def _save(
    config: Config,
    corpus: Corpus,
    translator: Translator,
    progress: Progress,
    folder: Path,
    code: dict[str, str],
) -> Record:
    record = fitting.store(config, corpus, translator, progress, folder, config.weight_bits)
    disk.write_json(folder / SPELLINGS, asdict(Spelling.learn(corpus)))
    (record := replace(record, code=code)).save(folder)
    checkpoints.retire(folder)
    return record


def _total(parts: Sequence[Progress]) -> Progress:
    return Progress(
        sum(part.updates for part in parts),
        sum(part.target_tokens for part in parts),
        sum(part.train_seconds for part in parts),
        list(dict.fromkeys(name for part in parts for name in part.hardware)),
    )


def _joined(first: Progress, then: Progress) -> Progress:
    end, curve = first.curve[-1], list(first.curve)
    for point in then.curve[1:]:
        update, epoch = end.update + point.update, end.epoch + point.epoch
        curve.append(replace(point, update=update, epoch=epoch, seconds=end.seconds + point.seconds))
    return replace(_total([first, then]), curve=curve)


def _parent(config: Config, runs: Path) -> Run | None:
    if config.parent is None:
        return None
    for candidate in *stored(runs), *stored():
        if candidate.id[-8:] == config.parent[-8:]:
            return candidate
    raise UserError(f"The parent run {config.parent} is neither recorded nor in {runs}.")


def _start_from(parent: Run, trainer: Trainer, corpus: Corpus) -> None:
    parent.check_corpus(corpus)
    weights = parent.translator.model.state_dict()
    try:
        trainer.model.load_state_dict(weights)
    except RuntimeError:
        raise UserError(
            f"The parent {parent.id} has other sizes or parts. Keep its own, or set parent=None."
        ) from None
