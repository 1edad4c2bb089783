"""The settings that name a run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, field, fields, replace
from typing import Annotated, Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic.dataclasses import dataclass

from helpers.errors import UserError

Fraction = Annotated[float, Field(ge=0, lt=1)]
Precision = Literal["auto", "fp32", "bf16", "fp16"]


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class Config:
    """How to build and train a model; docs/commands.md describes each setting.

    The defaults are the paper's, at its full sizes. They never change, and a new setting's default
    must mean what the code did without it: a run is known by its differences from them.
    """

    # Data
    min_freq: PositiveInt = 2
    subwords: PositiveInt | None = None
    max_length: PositiveInt = 50
    batch_size: PositiveInt = 80
    sort_pool: PositiveInt = 20
    reshuffle: bool = False
    # Model
    architecture: Literal["rnnsearch", "rnnencdec", "transformer"] = "rnnsearch"
    embedding_dim: PositiveInt = 620
    hidden_dim: PositiveInt = 1000
    maxout_dim: PositiveInt = 500
    layers: PositiveInt = 3
    heads: PositiveInt = 4
    init: Literal["paper", "modern", "torch"] = "paper"
    dropout: Fraction = 0.0
    tie_weights: bool = False
    bidirectional: bool = True
    gates: Literal["paper", "torch"] = "paper"
    first_state: Literal["backward", "both"] = "backward"
    maxout: bool = True
    readout: Literal["current", "previous"] = "current"
    # Objective and optimiser
    reduction: Literal["sum", "mean"] = "sum"
    label_smoothing: Fraction = 0.0
    consistency: NonNegativeFloat = 0.0
    teacher_forcing: Annotated[float, Field(ge=0, le=1)] = 1.0
    optimizer: Literal["adadelta", "adam", "adamw"] = "adadelta"
    learning_rate: PositiveFloat = 1.0
    weight_decay: NonNegativeFloat = 0.0
    clip_norm: PositiveFloat = 1.0
    # Schedule
    schedule: Literal["constant", "linear", "plateau"] = "constant"
    warmup_updates: NonNegativeInt = 0
    plateau_patience: NonNegativeInt = 1
    epochs: PositiveInt = 40
    max_updates: PositiveInt | None = None
    patience: PositiveInt | None = None
    validations_per_epoch: PositiveInt = 4
    # The run itself
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1234
    precision: Precision = "auto"
    parent: str | None = None
    members: tuple["Config", ...] = ()
    checkpoint_seconds: NonNegativeFloat = field(default=40.0, compare=False)

    def __post_init__(self) -> None:
        if self.members:
            self._check_ensemble()
        if self.architecture == "transformer":
            if self.embedding_dim % self.heads:
                raise UserError(
                    f"heads ({self.heads}) must divide embedding_dim ({self.embedding_dim})."
                )
        elif self.tie_weights and self.maxout_dim != self.embedding_dim:
            raise UserError(
                f"tie_weights needs maxout_dim ({self.maxout_dim}) to equal embedding_dim "
                f"({self.embedding_dim}). Make them equal, or turn tie_weights off."
            )

    def _check_ensemble(self) -> None:
        if own := [name for name in self._changes() if name != "members"]:
            raise UserError(f"An ensemble has no {own[0]} of its own: set it in the members.")
        vocabularies = {(member.subwords, member.min_freq) for member in self.members}
        if len(vocabularies) > 1 or any(member.members for member in self.members):
            raise UserError("Members must be single models with the same subwords and min_freq.")

    def _changes(self) -> dict[str, Any]:
        return {
            setting.name: value
            for setting in fields(self)
            if setting.compare and (value := getattr(self, setting.name)) != setting.default
        }

    def key(self, corpus_digest: str) -> str:
        """The name of this configuration's run on a corpus."""
        changed = self._changes()
        if self.members:
            changed["members"] = [member.key(corpus_digest) for member in self.members]
        identity = json.dumps([changed, corpus_digest], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:12]


def with_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    """`replace`, for settings as a user types them, with a one-line message for a wrong one."""
    if config.members:
        return Config(members=tuple(with_settings(member, settings) for member in config.members))
    known = asdict(config)
    if unknown := [name for name in settings if name not in known]:
        raise UserError(f"Unknown setting {unknown[0]!r}. The settings are: {', '.join(known)}.")
    try:
        return replace(config, **settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"Cannot set {first['loc'][0]}={first['input']}: {first['msg']}.") from None
