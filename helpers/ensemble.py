"""Several models on one vocabulary, decoded as one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from helpers.errors import UserError
from helpers.model import Model
from helpers.translator import Translator


class Ensemble(Model[Any]):
    """Predicts the mean of its members' probabilities. Its state is the tuple of theirs."""

    def __init__(self, *members: Model) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)

    def start(self, source: Tensor) -> tuple[Any, ...]:
        return tuple(member.start(source) for member in self.members)

    def advance(self, state: tuple[Any, ...], tokens: Tensor) -> tuple[Tensor, tuple[Any, ...]]:
        steps = [m.advance(own, tokens) for m, own in zip(self.members, state, strict=True)]
        log_p = torch.stack([logits.log_softmax(-1) for logits, _ in steps])
        return log_p.logsumexp(0) - math.log(len(steps)), tuple(own for _, own in steps)

    def reorder(self, state: tuple[Any, ...], rows: Tensor) -> tuple[Any, ...]:
        return tuple(m.reorder(own, rows) for m, own in zip(self.members, state, strict=True))

    def attention_maps(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        maps = [member.attention_maps(source, target)["alignment"] for member in self.members]
        return {"alignment": torch.stack(maps).mean(0)}


def as_one(translators: Sequence[Translator]) -> Translator:
    for side in zip(*((each.source, each.target) for each in translators), strict=True):
        if len({tuple(words.lookup_tokens(range(len(words)))) for words in side}) > 1:
            raise UserError("The members' vocabularies differ. Train them again with retrain=True.")
    return replace(translators[0], model=Ensemble(*(each.model for each in translators)))
