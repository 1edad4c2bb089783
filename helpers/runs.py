"""The way in: load, resume or train a run.

A stored result is reused only by code that would make it again: see identity.py.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from os.path import getmtime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from helpers import checks, files, fitting, identity, records
from helpers.config import Config
from helpers.corpus import Corpus, load_multi30k
from helpers.errors import UserError, warn
from helpers.extras.spelling import SPELLINGS, learn_spellings
from helpers.extras.typist import Typist
from helpers.files import RESULTS, Folder, runs_folder
from helpers.model import Ensemble
from helpers.records import RECORD, WEIGHTS, Record
from helpers.training import Progress, Trainer
from helpers.translator import Translator

KEYS = RESULTS / "keys.json"  # the recorded runs' folders by key; see `make accept`
NAME = "name.txt"

used: set[Path] = set()  # the folders that this process has opened, for the hand-in


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run."""

    folder: Path
    record: Record
    trained_now: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        used.add(self.folder.resolve())
        progress = self.record.progress
        if progress.curve and not progress.best.update:
            warn(f"{self.name} learnt nothing. Try a lower learning_rate.")

    def __repr__(self) -> str:
        record = self.record
        progress = record.progress
        return (
            f"{self.name}: {progress.updates:,} updates in "
            f"{progress.train_seconds / 60:.1f} min, on {'; '.join(progress.hardware)}"
            f"\nValidation loss {record.validation.loss:.3f}, "
            f"course BLEU {record.valid_bleu:.1f}"
        )

    @property
    def config(self) -> Config:
        """Its settings."""
        return self.record.config

    @property
    def parameters(self) -> int:
        """How many its model has."""
        return self.record.parameters

    @property
    def is_recorded(self) -> bool:
        """Whether it is one of the project's, and not yours."""
        return self.folder.resolve().is_relative_to(RESULTS)

    @property
    def name(self) -> str:
        """What tables call it, and what `load` knows it by."""
        return self.folder.name if self.is_recorded else name_of_yours(self.folder)

    @cached_property
    def translator(self) -> Translator:
        """Its model, with its weights and vocabularies."""
        if self.record.members:
            translator = as_one(map(load, self.record.members))
        elif self.is_recorded and not (self.folder / WEIGHTS).exists():
            raise UserError(
                f"{self.name} is recorded without its weights. For a run of your own, "
                "pass use_recorded=False."
            )
        else:
            translator = records.read_translator(self.folder, self.record)
        return replace(translator, name=self.name)

    @cached_property
    def typist(self) -> Typist:
        """Its translator, for text as people type it."""
        return Typist(self.translator, self.folder / SPELLINGS)


def name_of_yours(folder: Path) -> str:
    """The name that you gave a run, or else one that no other has."""
    if (folder / NAME).exists():
        return (folder / NAME).read_text("utf-8").strip()
    return f"your run {identity.digest(folder.name)[:6]}"


def named(runs: Folder = None) -> dict[str, Path]:
    """Your finished runs' folders by name, oldest first."""
    paths = sorted(runs_folder(runs).glob(f"*/{RECORD}"), key=getmtime)
    return {name_of_yours(path.parent): path.parent for path in paths}


def recorded() -> dict[str, Path]:
    """The recorded runs' folders by name, with their group's and without."""
    names = files.read_json(KEYS).values()
    folders = {name: RESULTS / name for name in names}
    return {folder.name: folder for folder in folders.values()} | folders


def load(model: str | Path, *parts: Any, runs: Folder = None) -> Run:
    """A finished run of any release, by its name or folder, with your `parts` in it."""
    folder = (named(runs) | recorded()).get(str(model), Path(model))
    if not (folder / RECORD).exists():
        names = ", ".join([*named(runs), *filter(str.isalpha, recorded())])
        raise UserError(f"No run is called '{model}'. Try a folder, or one of {names}.")
    return Run(folder, records.read_record(folder, parts))


def settings_digest(config: Config, corpus: Corpus) -> str:
    """How a folder's name starts, in every release. It finds half-trained runs."""
    changed = replace(config, edits=()).differences()
    text = json.dumps([changed, corpus.digest], sort_keys=True, default=records.as_json)
    return sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Job:
    """A run that is wanted, with its key."""

    config: Config
    corpus: Corpus
    runs: Path
    key: str

    @classmethod
    def of(cls, config: Config, corpus: Corpus | None, runs: Folder) -> "Job":
        """This rehearses the run, so it may fail as the real one would."""
        corpus = corpus or load_multi30k()
        config = identity.pared(config)
        return cls(config, corpus, runs_folder(runs), identity.key(config, corpus))

    @property
    def behaviour(self) -> str:
        """The half of its key that stands for its rehearsal and its plan."""
        return self.key.partition("-")[0]

    @property
    def ending(self) -> str:
        """What tells its folder from all others."""
        return f"{self.key}-{self.config.seed}"

    @property
    def folder(self) -> Path:
        """Where it is, or will be, among your runs."""
        new = self.runs / f"{settings_digest(self.config, self.corpus)}-{self.ending}"
        return next(self.runs.glob(f"*-{self.ending}"), new)

    def find(self, use_recorded: bool = True) -> Run | None:
        """Your finished run if its files are whole, or else the recorded one."""
        folder = self.folder
        if (folder / RECORD).exists():
            try:
                record = self._record_in(folder)
                records.read_files(folder, record)
                return Run(folder, record)
            except files.DamagedError as error:
                warn(f"{error} So that run counts as unfinished.")
        name = use_recorded and files.read_json(KEYS).get(self.ending)
        return Run(RESULTS / name, self._record_in(RESULTS / name)) if name else None

    def _record_in(self, folder: Path) -> Record:
        return replace(records.read_record(folder), config=self.config)

    def has_no_effect(self, base: "Job") -> bool:
        """Whether its rehearsal at full size, its plan and its seed are the base's."""
        is_ours = [not (it.config.own_parts or it.config.edits) for it in (self, base)]
        if all(is_ours) and self.behaviour != base.behaviour:  # which saves rehearsing
            return False
        _, changed = checks.behaviour(self.config, self.corpus)
        _, usual = checks.behaviour(base.config, base.corpus)
        return changed == usual and self.config.seed == base.config.seed

    def train(self, resume: Folder = None, parent: Run | None = None) -> Run:
        """Go on from its own checkpoints, or from those in `resume`, or else start."""
        config = self.config
        corpus = self.corpus
        folder = self.folder
        translator = checks.check(config, corpus)
        if identity.key(config, corpus) != self.key:
            raise UserError(
                "Your code changes a global value that it reads, such as a list that "
                "it appends to, so no run of it would repeat. Keep that on the model."
            )
        if parent:
            translator.model.load_state_dict(parent.translator.model.state_dict())
        elif config.parent:
            raise UserError("Only helpers.extend can train a run that has a parent.")
        trainer = Trainer(config, translator, corpus)
        print(f"Training for up to {trainer.total_updates:,} updates, in {folder}.")
        left_out = len(corpus.train) - len(trainer.examples)
        if left_out:
            print(f"Leaving out {left_out:,} pairs of over {config.max_length} tokens.")
        with _locked(folder):
            self._resume(trainer, Path(resume or folder))
            fitting.fit(trainer, folder)
            before = parent.record.progress if parent else Progress()
            return self.store(translator, before + trainer.progress)

    def _resume(self, trainer: Trainer, other: Path) -> None:
        """Go on from its own folder, or adopt `other` if that has come further."""
        folder = self.folder
        start = settings_digest(self.config, self.corpus)
        if other != folder and not fitting.last_update(other):
            raise UserError(f"{other} holds no checkpoint to resume.")
        if fitting.last_update(other) > fitting.last_update(folder):
            # Earlier releases hashed the text of your parts, so then any key will do.
            has_parts = self.config.own_parts or self.config.edits
            fitting.resume(trainer, other, "" if has_parts else start)
            return
        fitting.resume(trainer, folder, folder.name)
        for each in filter(fitting.checkpoints, self.runs.glob(f"{start}*")):
            if fitting.last_update(each) > trainer.progress.updates:
                print(
                    "Other code, or an older release, left this run half trained. "
                    f"To go on from there, pass resume={str(each)!r}, or --resume."
                )

    def store(self, translator: Translator, progress: Progress) -> Run:
        """Write the finished run's files."""
        folder = self.folder
        config = self.config
        record = records.save(
            folder, config, self.corpus, translator, progress, config.weight_bits
        )
        files.write_json(folder / SPELLINGS, learn_spellings(self.corpus))
        records.write_record(folder, record)
        fitting.retire(folder)
        return Run(folder, record, trained_now=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other processes out. The lock dies with its process."""
    try:
        with FileLock(folder / "lock", timeout=0):
            fitting.discard(list(folder.glob("*.tmp")))  # a kill may have left one
            yield
    except Timeout:
        raise UserError(f"Another process is already training {folder}.") from None


def find(
    config: Config, corpus: Corpus | None = None, runs: Folder = None
) -> Run | None:
    """The stored run that `run` would give, if there is one. This never trains."""
    return Job.of(config, corpus, runs).find()


def run(
    config: Config,
    corpus: Corpus | None = None,
    *,
    runs: Folder = None,
    name: str = "",
    retrain: bool = False,
    use_recorded: bool = True,
    resume: Folder = None,
) -> Run:
    """The finished run of `config`: a stored one of this code, or else a new one.

    With `retrain` it trains even so. Without `use_recorded`, only your own runs count.
    A `name` stands for the run in tables, and for `load`. `resume` is a folder that
    other code, or an earlier release, left half trained.
    """
    name = name.strip()
    if name in recorded():
        raise UserError(f"{name!r} is a recorded run's name. Choose another.")
    if config.members:
        done = _ensemble(config, corpus, runs, retrain, use_recorded)
    else:
        job = Job.of(config, corpus, runs)
        if retrain:
            fitting.discard(fitting.checkpoints(job.folder, "spare"))
        found = None if retrain else job.find(use_recorded and not resume)
        done = found or job.train(resume)
    if name and done.is_recorded:
        print(f"This is the recorded run {done.name}, which keeps its name.")
    elif name:
        holder = named(runs).get(name)
        if holder:  # a name that is given again moves
            (holder / NAME).unlink(missing_ok=True)
        files.write(done.folder / NAME, name.encode())
    return done


def run_all(configs: Iterable[Config], corpus: Corpus, **options: Any) -> list[Run]:
    """`run` for each."""
    return [run(config, corpus, **options) for config in configs]


def ensemble_job(members: list[Run], corpus: Corpus, runs: Folder) -> Job:
    """An ensemble is known by its members' weights and keys."""
    config = Config(members=tuple(each.config for each in members))
    keys = [identity.key(each.config, corpus) for each in members]
    weights = [each.record.weights_sha256 for each in members]
    key = f"{identity.digest(weights)}-{identity.digest(keys)}"
    return Job(config, corpus, runs_folder(runs), key)


def _ensemble(
    config: Config,
    corpus: Corpus | None,
    runs: Folder,
    retrain: bool,
    use_recorded: bool,
) -> Run:
    corpus = corpus or load_multi30k()
    members = []
    for each in config.members:
        done = run(each, corpus, runs=runs, retrain=retrain, use_recorded=use_recorded)
        if not (done.folder / WEIGHTS).exists():
            done = run(each, corpus, runs=runs, use_recorded=False)
        members.append(done)
    job = ensemble_job(members, corpus, runs)
    progress = sum((each.record.progress for each in members), Progress())
    progress.curve.clear()
    return job.find(use_recorded) or job.store(as_one(members), progress)


def as_one(members: Iterable[Run]) -> Translator:
    """The ensemble of finished runs."""
    translators = [each.translator for each in members]
    models = [each.model for each in translators]
    return replace(translators[0], model=Ensemble(*models))


def extend(
    parent: Run, epochs: int, corpus: Corpus | None = None, *, runs: Folder = None
) -> Run:
    """A new run that trains `parent`'s weights for more epochs, on a fresh schedule."""
    config = replace(
        parent.config,
        parent=parent.record.weights_sha256[:12],
        epochs=epochs,
        max_updates=None,
        seed=parent.config.seed + 1,  # for other batches than the parent began with
    )
    job = Job.of(config, corpus, runs)
    if job.corpus.digest != parent.record.corpus_digest:
        raise UserError(
            f"Pass the corpus that it was trained on: {parent.record.corpus}."
        )
    return job.find() or job.train(parent=parent)
