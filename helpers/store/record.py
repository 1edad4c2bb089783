"""What run.json holds, and the key that it is filed under. docs/format.md describes both."""

import hashlib
import json
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic.dataclasses import dataclass

from helpers.config import Config, SettingError
from helpers.errors import UserError
from helpers.metrics import Score
from helpers.store import disk, identity
from helpers.training import Point, Progress

RECORD = "run.json"
RETIRED = ("teachers", "subword_dropout")  # settings of format 2


def labelled(config: Config) -> Config:
    """As a record holds it: with each part of your own replaced by its label."""
    labels = {name: identity.label(part) for name, part in vars(config).items() if callable(part)}
    changes: dict[str, Any] = labels | {"members": tuple(map(labelled, config.members))}
    return replace(config, **changes)


def with_parts(config: Config) -> Config:
    """The reverse of `labelled`."""
    changes: dict[str, Any] = {"members": tuple(map(with_parts, config.members))}
    for name, label in labelled(config).own_parts.items():
        if not identity.is_current(label):
            raise UserError(
                f"This run needs your {label}, and the values that it reads, as they were when it "
                "trained. Define it again, and pass it in: helpers.load(folder, the_class)."
            )
        changes[name] = identity.given[label]
    return replace(config, **changes)


def key_of(config: Config, corpus_digest: str) -> str:
    """Names the settings that differ from the defaults, and the corpus."""
    changed = labelled(config).changes()
    if config.members:
        changed["members"] = [key_of(member, corpus_digest) for member in config.members]
    text = json.dumps([changed, corpus_digest], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Outputs:
    """What the saved weights make of one split."""

    loss: float
    translations: dict[str, list[str]]  # by the name of the decoding


@dataclass(frozen=True)
class Attended:
    """Where a model of words attends, as it reads the validation references."""

    peak: float  # the mean of each word's largest weight
    positions: list[str]  # for each sentence, its words' most attended source positions


@dataclass(frozen=True)
class Excerpt:
    """What can be shown of a named system when its corpus is out of reach."""

    valid_sacre_bleu: Score
    test_sacre_bleu: Score


@dataclass(frozen=True)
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
    languages: tuple[str, str] | None = None  # since format 2
    vocabularies_sha256: str | None = None
    code: dict[str, str] | None = None  # since format 3
    probe: float | None = None
    attended: Attended | None = None
    retired: dict[str, Any] | None = None  # what it had of `RETIRED`

    @property
    def key(self) -> str:
        return key_of(self.config, self.corpus_digest)

    @property
    def kept(self) -> Point:
        """Where on the curve the stored weights are from."""
        taught = self.retired and "teachers" in self.retired
        return self.progress.curve[-1] if taught else self.progress.best

    def save(self, folder: Path) -> None:
        disk.write_json(folder / RECORD, asdict(self))


def read_record(folder: Path) -> Record:
    with disk.reading(folder / RECORD):
        return _read(folder / RECORD, (folder / RECORD).read_bytes())


@lru_cache(maxsize=200)
def _read(path: Path, data: bytes) -> Record:
    content = disk.without_version(json.loads(data), path)
    for settings in content["config"], *content["config"].get("members", ()):
        if retired := {name: value for name in RETIRED if (value := settings.pop(name, None))}:
            content["retired"] = retired
    try:
        return Record(**content | {"config": Config(**content["config"])})
    except SettingError as error:
        raise UserError(f"{path} is of other code than this. {error}") from None
