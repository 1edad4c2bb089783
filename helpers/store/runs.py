"""A finished run: its record, its vocabularies and its weights, in one folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import torch

from helpers import own
from helpers.building import build_model
from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.errors import UserError, warn
from helpers.hardware import default_device
from helpers.metrics import by_source
from helpers.model import Ensemble
from helpers.store import disk, probes
from helpers.store.measured import MEASUREMENTS
from helpers.store.paths import RESULTS
from helpers.store.record import RECORD, Outputs, Record
from helpers.store.settings import name_of
from helpers.store.weights import WEIGHTS, checksum, pack, read_vocabularies, read_weights
from helpers.translator import Translator
from helpers.typed.spelling import Spelling
from helpers.typed.typist import Typist

FINGERPRINT, SPELLINGS = "fingerprint.json", "spellings.json"
DIVERGED = "diverged: its validation loss ended no lower than it began, so lower its learning_rate"
OTHER_CODE = "is of other code: the model in helpers/ has been changed since it was trained"


@dataclass(frozen=True, repr=False)
class Run:
    folder: Path
    record: Record
    trained_now: bool = False
    resumed_from: int = 0

    def __repr__(self) -> str:
        record, progress = self.record, self.record.progress
        return (
            f"{self.origin}: "
            f"{progress.updates:,} updates in {progress.train_seconds / 60:.1f} min, "
            f"validation loss {record.validation.loss:.3f} and course BLEU {record.valid_bleu:.1f}"
        )

    @property
    def is_recorded(self) -> bool:
        """Whether the project shipped it. If not, it is yours."""
        return self.folder.resolve().is_relative_to(RESULTS.resolve())

    @property
    def origin(self) -> str:
        earlier = "Recorded" if self.is_recorded else "Trained earlier by you"
        hardware = "; ".join(self.record.progress.hardware)
        origin = f"{'Trained now' if self.trained_now else earlier} on {hardware}"
        return ", and ".join([origin, *self.faults])

    @property
    def name(self) -> str:
        """For tables and plots: it follows from the settings, so it can't outlive them."""
        return f"{'' if self.is_recorded else 'your '}{name_of(self.record.config)}{self.flags}"

    @property
    def flags(self) -> str:
        """`faults`, short enough to follow a name."""
        return "".join(f" ({fault.partition(':')[0]})" for fault in self.faults)

    @cached_property
    def faults(self) -> list[str]:
        """What a reader must know before trusting its scores."""
        found = {DIVERGED: self.record.progress.diverged, OTHER_CODE: not self.fits_the_code}
        return [fault for fault, holds in found.items() if holds]

    def with_warnings(self) -> Self:
        for fault in self.faults:
            warn(f"Warning: the run {self.folder.name} {fault}.")
        return self

    @cached_property
    def fits_the_code(self) -> bool:
        return made_by_this_code(self.folder, self.record.config)

    @property
    def id(self) -> str:
        """Names these very weights: two runs of one configuration share a key, but not an id."""
        return f"{self.record.key}-{self.record.weights_sha256[:8]}"

    @cached_property
    def translator(self) -> Translator:
        """The saved half-precision weights, in a float32 model on the best device."""
        if not (self.folder / WEIGHTS).exists():
            if self.record.config.members:
                return self._from_members()
            raise UserError(
                f"There is no {self.folder / WEIGHTS}: this run is stored without weights. Train "
                "it again (retrain=True, or train --retrain), and use the new run."
            )
        weights = read_weights(self.folder, self.record.weights_sha256)
        source, target = read_vocabularies(self.folder, self.record.vocabularies_sha256)
        with torch.random.fork_rng(devices=[]):
            model = build_model(self.record.config, len(source), len(target))
        wanted = {name: tensor.shape for name, tensor in model.stored_tensors().items()}
        given = {name: tensor.shape for name, tensor in weights.items()}
        if given != wanted or not self.fits_the_code:
            raise UserError(
                f"The weights in {self.folder} are whole, but the model's code has changed since "
                "they were trained. Undo the change to use them, or train anew with helpers.run."
            )
        model.set_weights(weights)
        return Translator(model.to(default_device()).eval(), source, target)

    @cached_property
    def typist(self) -> Typist:
        """`translator`, for text as people type it."""
        shared = RESULTS / MEASUREMENTS / spellings_name(self.record.corpus_digest)
        for path in filter(Path.exists, [self.folder / SPELLINGS, shared]):
            with disk.reading(path):
                spelling = Spelling(**disk.read_json(path))
            return Typist(self.translator, spelling)
        return Typist(self.translator, Spelling.from_vocabulary(self.translator.source))

    def _from_members(self) -> Translator:
        """A recorded ensemble has no weights of its own, so that none are stored twice."""
        folders = (folder for folder in stored(self.folder.parent) if (folder / WEIGHTS).exists())
        beside = {run.record.key: run for run in (Run(f, Record.load(f)) for f in folders)}
        keys = [member.key(self.record.corpus_digest) for member in self.record.config.members]
        if all(key in beside for key in keys):
            translator = as_one([beside[key].translator for key in keys])
            if checksum(pack(translator.model.half_weights())) == self.record.weights_sha256:
                return translator
        raise UserError(f"{self.folder} needs its members' folders beside it, unchanged.")

    def check_weights(self) -> None:
        """If there are any, both they and their vocabularies must be whole."""
        if (self.folder / WEIGHTS).exists():
            read_weights(self.folder, self.record.weights_sha256)
            read_vocabularies(self.folder, self.record.vocabularies_sha256)

    def check_corpus(self, corpus: Corpus) -> None:
        if corpus.digest != self.record.corpus_digest:
            raise UserError(f"This run was trained on another corpus ({self.record.corpus}).")

    def test_outputs(self, corpus: Corpus) -> Outputs:
        """The test split's loss and translations: as recorded, or else computed now."""
        self.check_corpus(corpus)
        if self.record.test:
            return self.record.test
        translator, sources = self.translator, by_source(corpus.test)[0]
        translations = {
            "greedy": translator.translate(sources, beam=1),
            "beam": translator.translate(sources),
            "beam_with_unk": translator.translate(sources, allow_unk=True),
        }
        return Outputs(translator.loss(translator.encode(corpus.test)), translations)


def as_one(translators: Sequence[Translator]) -> Translator:
    for side in zip(*((each.source, each.target) for each in translators), strict=True):
        if len({tuple(words.lookup_tokens(range(len(words)))) for words in side}) > 1:
            raise UserError("The members' vocabularies differ. Train them again with retrain=True.")
    return replace(translators[0], model=Ensemble(*(each.model for each in translators)))


def save_fingerprint(folder: Path, config: Config) -> None:
    disk.write_json(folder / FINGERPRINT, {"values": probes.fingerprint(config)})


def made_by_this_code(folder: Path, config: Config) -> bool:
    """A run of format 1, or one whose fingerprint has not reached Drive whole, is trusted."""
    try:
        with disk.reading(folder / FINGERPRINT):
            values = disk.read_json(folder / FINGERPRINT)["values"]
    except disk.DamagedError:
        return True
    return probes.same(values, probes.fingerprint(config))


def spellings_name(corpus_digest: str) -> str:
    return f"spellings-{corpus_digest[:12]}.json"


def recorded() -> dict[str, Path]:
    """The folders of the named systems, by name."""
    return {path.parent.name: path.parent for path in sorted(RESULTS.glob(f"*/{RECORD}"))}


def stored(runs: Path | None = None) -> list[Path]:
    """The folders of all recorded runs, ablations included, and then of those in `runs`."""
    roots = filter(None, (RESULTS, runs))
    return [path.parent for root in roots for path in sorted(root.rglob(RECORD))]


def load(model: str | Path, *parts: type) -> Run:
    """A recorded run by its name, or any finished run by its folder, with its own `parts`."""
    for part in parts:
        own.label(part)
    names = recorded()
    folder = names.get(str(model), Path(model))
    if not (folder / RECORD).exists():
        raise UserError(
            f"Unknown model {str(model)!r}: give a recorded one ({', '.join(names)}), or the "
            f"folder of a finished run, which holds {RECORD}."
        )
    return Run(folder, Record.load(folder)).with_warnings()
