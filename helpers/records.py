"""A finished run: its record, its vocabularies and its weights, in one folder."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pydantic
import safetensors.torch
import torch

from helpers import storage
from helpers.config import Config
from helpers.corpus import Corpus, by_source
from helpers.ensemble import as_one
from helpers.errors import UserError
from helpers.hardware import default_device
from helpers.metrics import Score
from helpers.paths import RESULTS
from helpers.recipes import build_model
from helpers.subwords import Subwords
from helpers.text import Vocabulary
from helpers.training import Progress
from helpers.translator import Translator

RECORD, VOCABULARIES, WEIGHTS = "run.json", "vocabularies.json", "weights.safetensors"
MEASUREMENTS = "measurements"


@pydantic.dataclasses.dataclass(frozen=True)
class Outputs:
    """What the saved weights make of one split."""

    loss: float
    translations: dict[str, list[str]]  # by the name of the decoding


@pydantic.dataclasses.dataclass(frozen=True)
class Excerpt:
    """What can be shown of a named system when its corpus is out of reach."""

    valid_sacre_bleu: Score
    test_sacre_bleu: Score
    samples: list[tuple[str, str, list[str]]]  # of validation: source, translation, references


@pydantic.dataclasses.dataclass(frozen=True)
class Record:
    config: Config
    corpus: str
    corpus_digest: str
    parameters: int
    weights_sha256: str
    progress: Progress  # an extended run's includes its parent's
    valid_bleu: float
    validation: Outputs
    test: Outputs | None = None  # of named systems only
    excerpt: Excerpt | None = None  # likewise

    @property
    def key(self) -> str:
        return self.config.key(self.corpus_digest)

    def save(self, folder: Path) -> None:
        storage.write_json(folder / RECORD, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with storage.reading(folder / RECORD):
            return cls(**storage.read_json(folder / RECORD))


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
            f"validation loss {record.validation.loss:.3f}, course BLEU {record.valid_bleu:.1f}"
        )

    @property
    def origin(self) -> str:
        when = "Trained now" if self.trained_now else "Recorded"
        return f"{when} on {'; '.join(self.record.progress.hardware)}"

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
        self.check_weights()
        with storage.reading(self.folder / VOCABULARIES), torch.random.fork_rng(devices=[]):
            source, target = _read_vocabularies(self.folder / VOCABULARIES)
            model = build_model(self.record.config, len(source), len(target))
            model.set_weights(safetensors.torch.load_file(self.folder / WEIGHTS))
        return Translator(model.to(default_device()).eval(), source, target)

    def _from_members(self) -> Translator:
        """A recorded ensemble has no weights of its own, so that none are stored twice."""
        folders = (folder for folder in stored(self.folder.parent) if (folder / WEIGHTS).exists())
        beside = {run.record.key: run for run in map(load, folders)}
        keys = [member.key(self.record.corpus_digest) for member in self.record.config.members]
        with storage.reading(self.folder, "It needs its members' folders beside it, unchanged."):
            translator = as_one([beside[key].translator for key in keys])
            self._check(safetensors.torch.save(translator.model.half_weights()))
        return translator

    def check_weights(self) -> None:
        if (path := self.folder / WEIGHTS).exists():
            with storage.reading(path):
                self._check(path.read_bytes())

    def _check(self, weights: bytes) -> None:
        if hashlib.sha256(weights).hexdigest() != self.record.weights_sha256:
            raise ValueError(f"not the checksum in {RECORD}")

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


def save_translator(folder: Path, translator: Translator) -> str:
    """Store the vocabularies and the weights, and give the weights' checksum."""
    stored: dict[str, object] = {}
    for side, vocabulary in ("source", translator.source), ("target", translator.target):
        if isinstance(vocabulary, Subwords):
            stored["subwords"] = b64encode(vocabulary.model).decode()
        else:
            stored[side] = {"language": vocabulary.language, "spellings": vocabulary.spellings}
    storage.write_json(folder / VOCABULARIES, stored)
    data = safetensors.torch.save(translator.model.half_weights())
    storage.write(folder / WEIGHTS, data)
    return hashlib.sha256(data).hexdigest()


def _read_vocabularies(path: Path) -> Sequence[Vocabulary | Subwords]:
    stored = storage.read_json(path)
    if "subwords" in stored:
        return [Subwords(b64decode(stored["subwords"]))] * 2
    return [Vocabulary(**stored[side]) for side in ("source", "target")]


def recorded() -> dict[str, Path]:
    """The folders of the named systems, by name."""
    return {path.parent.name: path.parent for path in sorted(RESULTS.glob(f"*/{RECORD}"))}


def stored(runs: Path | None = None) -> list[Path]:
    """The folders of all recorded runs, ablations included, and then of those in `runs`."""
    roots = filter(None, (RESULTS, runs))
    return [path.parent for root in roots for path in sorted(root.rglob(RECORD))]


def remembered(
    name: str, runs: Path, measure: Callable[[], dict[str, Any]], wait: str
) -> tuple[dict[str, Any], str]:
    """A slow measurement and its origin: recorded, kept in `runs`, or made now and kept there."""
    for root in RESULTS, runs:
        if (path := root / MEASUREMENTS / f"{name}.json").exists():
            with storage.reading(path, "Delete it to measure again."):
                return storage.read_json(path), "Recorded"
    print(f"New to measure, in {wait}: {name}")
    with storage.writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    storage.write_json(path, content := measure())
    return content, "Measured now"


def load(model: str | Path) -> Run:
    """A recorded run by its name, or any finished run by its folder."""
    names = recorded()
    folder = names.get(str(model), Path(model))
    if not (folder / RECORD).exists():
        raise UserError(
            f"Unknown model {str(model)!r}: give a recorded one ({', '.join(names)}), or the "
            f"folder of a finished run, which holds {RECORD}."
        )
    return Run(folder, Record.load(folder))
