"""What run.json holds. docs/format.md describes each field."""

from dataclasses import asdict
from pathlib import Path
from typing import Self

import pydantic

from helpers.config import Config, SettingError
from helpers.errors import UserError
from helpers.metrics import Score
from helpers.store import disk
from helpers.training import Point, Progress

RECORD = "run.json"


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
    languages: tuple[str, str] | None = None  # format 1 has neither this
    vocabularies_sha256: str | None = None  # nor this

    @property
    def key(self) -> str:
        return self.config.key(self.corpus_digest)

    @property
    def kept(self) -> Point:
        """Where on the curve the stored weights are from."""
        return self.progress.kept(self.config)

    def save(self, folder: Path) -> None:
        disk.write_json(folder / RECORD, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with disk.reading(folder / RECORD):
            content = disk.read_json(folder / RECORD)
            try:
                content["config"] = Config(**content["config"])
            except SettingError as error:
                raise UserError(f"{folder / RECORD} is of other code than this. {error}") from None
            return cls(**content)
