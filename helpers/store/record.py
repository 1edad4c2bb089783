"""What run.json holds, and the key that it is filed under. docs/format.md describes both."""

import hashlib
import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic.dataclasses import dataclass

from helpers.config import Config
from helpers.errors import UserError
from helpers.store import disk, identity
from helpers.training import Point, Progress

RECORD = "run.json"
RETIRED = ("teachers", "subword_dropout")  # settings of format 2


def labelled(config: Config) -> Config:
    """As a record holds it: with each part of your own replaced by its label."""
    labels: Any = {name: identity.label(v) for name, v in vars(config).items() if callable(v)}
    return replace(config, **labels, members=tuple(map(labelled, config.members)))


def with_parts(config: Config) -> Config:
    """The reverse of `labelled`."""
    parts: Any = {name: identity.given.get(v) for name, v in labelled(config).own_parts.items()}
    for name, label in labelled(config).own_parts.items():
        if not parts[name] or identity.label(parts[name]) != label:
            raise UserError(
                f"This run needs your {label}, and the values that it reads, as they were when it "
                "trained. Define it again, and pass it in: helpers.load(folder, the_class)."
            )
    return replace(config, **parts, members=tuple(map(with_parts, config.members)))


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
    excerpt: dict[str, Any] | None = None  # likewise
    languages: tuple[str, str] | None = None  # since format 2
    vocabularies_sha256: str | None = None
    code: dict[str, str] | None = None  # since format 3
    probe: float | None = None
    attended: dict[str, Any] | None = None
    retired: dict[str, Any] | None = None  # what it had of `RETIRED`

    @property
    def kept(self) -> Point:
        """Where on the curve the stored weights are from."""
        return self.progress.curve[-1] if "teachers" in (self.retired or ()) else self.progress.best


def read_record(folder: Path) -> Record:
    with disk.reading(folder / RECORD):
        return _parse(folder / RECORD, (folder / RECORD).read_bytes())


@lru_cache(maxsize=200)
def _parse(path: Path, data: bytes) -> Record:
    content = disk.without_version(json.loads(data), path)
    for settings in content["config"], *content["config"].get("members", ()):
        if retired := {name: value for name in RETIRED if (value := settings.pop(name, None))}:
            content["retired"] = retired
    return Record(**content)
