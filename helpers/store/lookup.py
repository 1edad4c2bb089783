"""Ask for a run by its configuration: name it, look for it, and else train it and save it.

A stored result is reused only by code that would make it again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from helpers.config import Config, with_settings
from helpers.data.corpus import Corpus
from helpers.data.multi30k import load_multi30k
from helpers.errors import UserError
from helpers.store import checkpoints, checks, disk, fitting, identity, weights
from helpers.store.paths import RUNS
from helpers.store.record import RECORD, key_of, labelled, read_record, with_parts
from helpers.store.runs import SPELLINGS, Run, as_one, changed_since, code_of, stored
from helpers.store.systems import name_of
from helpers.training import Progress
from helpers.translator import Translator
from helpers.typed.spelling import Spelling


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
    corpus, runs, members = corpus or load_multi30k(), Path(runs), []
    for each in config.members:
        usable = use_recorded and any(found.has_weights for found in recorded(each, corpus))
        members.append(run(each, corpus, runs=runs, retrain=retrain, use_recorded=usable))
    if retrain:
        checkpoints.discard(checkpoints.spares(_folder(config, corpus, runs)))
    elif found := known(config, corpus, runs, use_recorded):
        if not members or found.is_made_of(members):
            return found.with_warnings()
    else:
        others = *_yours(config, corpus, runs), *recorded(config, corpus)
        if changes := min((other.changes for other in others), key=len, default=None):
            print(f"Changed since this run was stored: {', '.join(changes)}.")
    return combine(config, members, corpus, runs) if members else _train(config, corpus, runs)


def extend(
    parent: Run, epochs: int, corpus: Corpus | None = None, *, runs: str | Path = RUNS
) -> Run:
    """A new run that trains `parent`'s weights for more epochs, on a schedule of its own."""
    if epochs == 0:
        return parent
    corpus, runs, old = corpus or load_multi30k(), Path(runs), parent.record.config
    if old.members:
        raise UserError("An ensemble can't be extended. Extend its members, and combine those.")
    name = f"{key_of(old, corpus.digest)}-{parent.record.weights_sha256[:8]}"
    changes = {"parent": name, "epochs": epochs, "max_updates": None, "seed": old.seed + 1}
    config = with_settings(old, changes)
    return known(config, corpus, runs) or _train(config, corpus, runs, parent)


def known(config: Config, corpus: Corpus, runs: Path, use_recorded: bool = True) -> Run | None:
    """The finished run that this code would make again, if there is one: yours, before ours."""
    for found in _yours(config, corpus, runs):
        if not found.changes and (found.record.code or _gives_its_loss(found, corpus)):
            return found
    ours = recorded(config, corpus) if use_recorded else []
    return next((found for found in ours if not found.changes), None)


def recorded(config: Config, corpus: Corpus) -> list[Run]:
    wanted = labelled(config), corpus.digest
    return [run for run in stored() if (run.record.config, run.record.corpus_digest) == wanted]


def _yours(config: Config, corpus: Corpus, runs: Path) -> Iterator[Run]:
    """With these settings, whole, and not being trained again; the newest format first."""
    paths = runs.glob(f"{key_of(config, corpus.digest)}*/{RECORD}")
    for folder in sorted((path.parent for path in paths), key=lambda path: -len(path.name)):
        try:
            found = Run(folder, read_record(folder))
            usable = found.has_weights and not checkpoints.checkpoints(folder)
            if usable and found.record.config == labelled(config):
                weights.read(folder, found.record)
                yield found
        except disk.DamagedError:  # a run may have reached Drive only in part
            if not (checkpoints.on_drive(folder) or any(folder.glob("*.pt"))):
                raise


def _gives_its_loss(old: Run, corpus: Corpus) -> bool:
    """Formats 1 and 2 don't name their code, so the weights must show that it is the same."""
    loss = old.translator.loss(old.translator.encode(corpus.validation))
    return abs(loss - old.record.validation.loss) < 1e-4


def _folder(config: Config, corpus: Corpus, runs: Path) -> Path:
    """Each version of the code has its own, so a checkpoint is only ever resumed by its maker."""
    key = key_of(config, corpus.digest)
    if checkpoints.checkpoints(runs / key) and not changed_since(None, config):
        return runs / key  # begun in format 1 or 2
    return runs / f"{key}-{identity.digest(map(str, code_of(config).items()))[:6]}"


def _train(config: Config, corpus: Corpus, runs: Path, parent: Run | None = None) -> Run:
    config, key = with_parts(config), key_of(config, corpus.digest)
    folder = _folder(config, corpus, runs)
    if not (config.parent or checkpoints.checkpoints(folder)):
        checks.refuse_idle_settings(config)
    checks.check(config)
    print(f"Training {name_of(labelled(config))}.")
    with fitting.enough_memory(config):
        trainer = fitting.new_trainer(config, corpus)
        if config.parent:
            parent = parent or _parent(config.parent, runs)
            _start_from(parent, trainer.translator, corpus)
        if left_out := len(corpus.train) - len(trainer.examples):
            print(f"Leaving out {left_out:,} training pairs of over {config.max_length} tokens.")
        with disk.locked(folder):
            start = checkpoints.resume(trainer, folder, key)
            fitting.fit(trainer, folder, key)
            earlier = [parent.record.progress] if parent else []
            progress = _total([*earlier, trainer.progress])
            made = _save(config, corpus, trainer.translator, progress, folder)
    return replace(made, resumed_from=start).with_warnings()


def combine(config: Config, members: Sequence[Run], corpus: Corpus, runs: Path) -> Run:
    """The ensemble of these runs. Its folder holds all their weights."""
    progress = replace(_total([member.record.progress for member in members]), curve=[])
    with disk.locked(folder := _folder(config, corpus, runs)):
        made = _save(config, corpus, as_one(members), progress, folder)
    return replace(made, trained_now=any(member.trained_now for member in members))


def _save(
    config: Config, corpus: Corpus, made: Translator, progress: Progress, folder: Path
) -> Run:
    record = fitting.store(config, corpus, made, progress, folder, config.weight_bits)
    record = replace(record, code=code_of(config))
    disk.write_json(folder / SPELLINGS, asdict(Spelling.learn(corpus)))
    disk.write_json(folder / RECORD, asdict(record))
    checkpoints.retire(folder)
    return Run(folder, record, trained_now=True)


def _total(parts: Sequence[Progress]) -> Progress:
    """As if they had been trained one after another."""
    total = replace(parts[0], curve=list(parts[0].curve))
    for part in parts[1:]:
        end = total.curve[-1]
        for point in part.curve[1:]:
            when = {name: getattr(end, name) + getattr(point, name) for name in ("update", "epoch")}
            total.curve.append(replace(point, **when, seconds=end.seconds + point.seconds))
        total.updates += part.updates
        total.target_tokens += part.target_tokens
        total.train_seconds += part.train_seconds
        total.hardware = list(dict.fromkeys(total.hardware + part.hardware))
    return total


def _parent(name: str, runs: Path) -> Run:
    for candidate in *stored(runs), *stored():
        if candidate.record.weights_sha256.startswith(name[-8:]):
            return candidate
    raise UserError(f"The parent run {name} is neither recorded nor in {runs}.")


def _start_from(parent: Run, translator: Translator, corpus: Corpus) -> None:
    parent.check_corpus(corpus)
    try:
        translator.model.load_state_dict(parent.translator.model.state_dict())
    except RuntimeError:
        raise UserError("The parent run has other sizes or parts. Keep its own.") from None
