"""What the trainer and the beam search ask of a model.

Ids are time-major, as in the starter, and every sentence lies between <sos> and <eos>.
A state is made of tensors with the batch first, in any nest of tuples, lists and dicts.
It may also hold plain values that all rows share, such as a count of the steps.

Shapes: B batch, S source length, T target length, V vocabulary.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

Weights = dict[str, Tensor]


def select(state: Any, rows: Tensor) -> Any:
    """Those rows of each tensor in a state, however it is nested."""
    if isinstance(state, Tensor):
        return state.index_select(0, rows)
    if isinstance(state, dict):
        return {name: select(part, rows) for name, part in state.items()}
    if isinstance(state, tuple | list):
        rebuild = getattr(state, "_make", type(state))  # a named tuple has `_make`
        return rebuild(select(part, rows) for part in state)
    return state


class Model(nn.Module, ABC):
    """A translation model. A subclass writes the first three methods."""

    @abstractmethod
    def start(self, source: Tensor) -> Any:
        """Read the source [S, B] and give the state before the first target token."""

    @abstractmethod
    def advance(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        """Read tokens [T, B]. Gives the logits [T, B, V] after each, and the state."""

    @abstractmethod
    def attention_maps(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """The weights behind `target[1:]`, by name. "alignment" is [B, T - 1, S]."""

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits [T - 1, B, V] for `target[1:]`, each given the true prefix."""
        logits, _ = self.advance(self.start(source), target[:-1])
        return logits

    def branch(self, state: Any, parents: Tensor, sentences: Tensor | None) -> Any:
        """The state of a beam whose hypotheses extend the rows `parents` [B, K].

        `sentences` are those that go on, or None if all do.
        """
        return select(state, parents.flatten())

    def half_weights(self) -> Weights:
        """A copy to store: parameters in float16, tied ones only once, and buffers."""
        buffers = dict(self.named_buffers())
        halves = {name: each.half() for name, each in self.named_parameters()}
        tensors = (buffers | halves).items()
        return {name: each.detach().cpu().clone() for name, each in tensors}

    def set_weights(self, weights: Weights) -> None:
        """Copy in what `half_weights` gave."""
        self.load_state_dict(weights, strict=False)  # a tied weight has one name there


class Ensemble(Model):
    """Predicts the mean of its members' probabilities. Its state holds theirs."""

    def __init__(self, *members: Model) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)

    def start(self, source: Tensor) -> tuple:
        """Each member's first state."""
        return tuple(member.start(source) for member in self.members)

    def advance(self, state: tuple, tokens: Tensor) -> tuple[Tensor, tuple]:
        """The logarithms of the mean probabilities serve as logits."""
        log_ps = []
        states = []
        for member, own in zip(self.members, state, strict=True):
            logits, after = member.advance(own, tokens)
            log_ps.append(logits.log_softmax(-1))
            states.append(after)
        log_sum = torch.stack(log_ps).logsumexp(0)
        return log_sum - math.log(len(states)), tuple(states)

    def branch(self, state: tuple, parents: Tensor, sentences: Tensor | None) -> tuple:
        """Each member branches in its own way."""
        pairs = zip(self.members, state, strict=True)
        return tuple(member.branch(own, parents, sentences) for member, own in pairs)

    def attention_maps(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """The mean of the members' alignments."""
        maps = [member.attention_maps(source, target) for member in self.members]
        alignments = torch.stack([each["alignment"] for each in maps])
        return {"alignment": alignments.mean(0)}


class Embedding(nn.Embedding):
    """`nn.Embedding`, with a scale on what it gives."""

    scale = 1.0

    def store_small(self) -> None:
        """Draw weights small enough for an output layer to share, and scale them up."""
        self.scale = self.embedding_dim**0.5
        nn.init.normal_(self.weight, std=1 / self.scale)

    def forward(self, ids: Tensor) -> Tensor:
        """The vector of each id."""
        return super().forward(ids) * self.scale
