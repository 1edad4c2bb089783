"""A parallel corpus."""

import hashlib
import json
import random
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from helpers.errors import UserError
from helpers.text import Pair


@dataclass(frozen=True)
class Corpus:
    name: str
    languages: tuple[str, str]
    train: tuple[Pair, ...] = field(repr=False)
    validation: tuple[Pair, ...] = field(repr=False)
    test: tuple[Pair, ...] = field(repr=False)

    @property
    def splits(self) -> dict[str, tuple[Pair, ...]]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @cached_property
    def digest(self) -> str:
        """Names the contents, whatever files they came from."""
        return hashlib.sha256(json.dumps([self.languages, self.splits]).encode()).hexdigest()

    def reversed(self) -> Self:
        """The same pairs, to be translated the other way."""
        splits = {k: tuple(Pair(t, s) for s, t in pairs) for k, pairs in self.splits.items()}
        return type(self)(f"{self.name}, reversed", self.languages[::-1], **splits)

    def fraction(self, share: float) -> Self:
        """With a seeded random share of the training pairs. A larger share holds a smaller one."""
        if not 0 < share <= 1:
            raise UserError(f"A share of the training split must be above 0 and up to 1: {share}.")
        if share == 1:
            return self
        order = random.Random(0).sample(self.train, len(self.train))
        train = tuple(order[: max(1, round(share * len(order)))])
        return replace(self, name=f"{self.name}, {share:.0%}", train=train)
