"""The settings of a run."""

import re
from dataclasses import field, fields
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    GetPydanticSchema,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    WrapValidator,
)
from pydantic.dataclasses import dataclass

from helpers.errors import UserError

# A record holds no code. There a part of your own is a label: its name, and a tag.
TAG = "@[0-9a-f]{10}$"


def is_own(value: Any) -> bool:
    """Whether a setting is your class or function, or its label."""
    return callable(value) or bool(re.search(TAG, str(value)))


def name_of(value: Any) -> str:
    """A setting as one would type it, with a part of your own by its name."""
    if isinstance(value, partial):
        settings = ", ".join(f"{key}={each}" for key, each in value.keywords.items())
        return f"{name_of(value.func)}({re.sub(r' at 0x[0-9a-f]+', '', settings)})"
    if callable(value):
        return getattr(value, "__name__", type(value).__name__).strip("<>")
    if isinstance(value, tuple):
        return "+".join(map(name_of, value))
    return re.sub(TAG, "", str(value))


OrOwn = WrapValidator(lambda value, check: value if is_own(value) else check(value))
# To pydantic this is None, unless it is a part of your own.
Own = Annotated[Any, GetPydanticSchema(lambda _, schema: schema(None)), OrOwn]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(gt=0, le=32_768)]
Scores = Literal["additive", "dot", "scaled-dot", "general", "coverage", "none"]
Optimizers = Literal["adadelta", "adam", "adamw", "muon"]


@dataclass(
    frozen=True, kw_only=True, config={"extra": "forbid", "allow_inf_nan": False}
)
class Config:
    """docs/settings.md explains each. The defaults are the paper's."""

    # Text and batches
    min_freq: PositiveInt = 2
    subwords: Annotated[int, Field(gt=0, le=1_000_000)] | None = None
    max_length: PositiveInt = 50
    batch_size: PositiveInt = 80
    sort_pool: PositiveInt = 20
    reshuffle: bool = False

    # The model
    architecture: Literal["rnnsearch", "rnnencdec", "transformer"] = "rnnsearch"
    embedding_dim: Width = 620
    hidden_dim: Width = 1000
    maxout_dim: Width = 500
    layers: Annotated[int, Field(gt=0, le=100)] = 3
    heads: PositiveInt = 4
    init: Literal["paper", "modern", "torch"] = "paper"
    dropout: Fraction = 0.0
    tie_weights: bool = False
    bidirectional: bool = True
    gates: Literal["paper", "torch"] = "paper"
    first_state: Annotated[Literal["backward", "both"], OrOwn] = "backward"
    maxout: bool = True
    readout: Literal["current", "previous"] = "current"
    wiring: Literal["printed", "authors", "conditional"] = "printed"
    attention: Annotated[Scores, OrOwn] = "additive"

    # Parts of your own
    unit: Own = None
    encoder: Own = None
    output: Own = None
    decoder: Own = None
    model: Own = None
    loss: Own = None
    edits: tuple[Own, ...] = ()

    # Training
    reduction: Literal["sum", "mean"] = "sum"
    label_smoothing: Fraction = 0.0
    consistency: NonNegativeFloat = 0.0
    teacher_forcing: Annotated[float, Field(ge=0, le=1), OrOwn] = 1.0
    optimizer: Annotated[Optimizers, OrOwn] = "adadelta"
    learning_rate: PositiveFloat = 1.0
    weight_decay: NonNegativeFloat = 0.0
    clip_norm: PositiveFloat = 1.0
    schedule: Annotated[Literal["constant", "linear", "plateau"], OrOwn] = "constant"
    warmup_updates: NonNegativeInt = 0
    plateau_patience: NonNegativeInt = 1
    epochs: PositiveInt = 40
    max_updates: PositiveInt | None = None
    patience: PositiveInt | None = None
    validations_per_epoch: PositiveInt | Annotated[Fraction, Field(gt=0)] = 4
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1234
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"

    # The run
    weight_bits: Literal[16, 8] = 16
    parent: str | None = None
    members: tuple["Config", ...] = ()
    checkpoint_seconds: NonNegativeFloat = field(default=40.0, compare=False)

    def __post_init__(self) -> None:
        m = self.embedding_dim
        n = self.hidden_dim
        size = n * (20 * n + 9 * m + 6 * self.maxout_dim)  # roughly, without embeddings
        if self.architecture == "transformer":
            size = self.layers * m * (12 * m + 4 * n)
        if size > 500_000_000:  # with gradients and Adam's state 8 GB, half of a T4
            raise UserError("Lower the sizes: the limit is 500 million parameters.")
        if self.architecture == "transformer" and m % self.heads:
            raise UserError(f"heads ({self.heads}) must divide embedding_dim ({m}).")
        if self.is_recurrent and self.tie_weights and self.maxout_dim != m:
            raise UserError(f"tie_weights needs maxout_dim to be embedding_dim ({m}).")
        if self.members and len(self.differences()) > 1:
            raise UserError("An ensemble takes no other setting: set the members'.")
        if len({(each.subwords, each.min_freq) for each in self.members}) > 1:
            raise UserError("Members must have the same subwords and min_freq.")

    @property
    def is_recurrent(self) -> bool:
        """Whether the model is put together from RNNsearch's places."""
        return not (self.model or self.members or self.architecture == "transformer")

    @property
    def settings(self) -> dict[str, Any]:
        """All that bear on the result, by name."""
        names = [each.name for each in fields(self) if each.compare]
        return {name: getattr(self, name) for name in names}

    @property
    def own_parts(self) -> dict[str, Any]:
        """The settings that are your classes and functions."""
        return {name: value for name, value in vars(self).items() if is_own(value)}

    def differences(self, base: Any = None) -> dict[str, Any]:
        """The settings that differ from `base`'s, or from the defaults."""
        usual = base or Config
        items = self.settings.items()
        return {name: value for name, value in items if value != getattr(usual, name)}

    def as_typed(self, base: "Config") -> str:
        """Those differences, as one would type them."""
        items = self.differences(base).items()
        return ", ".join(f"{name}={name_of(value)}" for name, value in items)

    def edited(self, ours: Any) -> Any:
        """Your edit of one of the project's definitions, or else that definition."""
        edits = {name_of(edit): edit for edit in self.edits}
        return edits.get(name_of(ours), ours)
