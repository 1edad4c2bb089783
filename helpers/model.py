"""What the trainer and the beam search ask of a model.

Token ids are time-major, as in the starter, and every sentence lies between <sos> and <eos>.
Shapes: B batch, S source length, T target length, V target vocabulary.
"""

import math
from abc import ABC, abstractmethod
from itertools import chain
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

# A state is a tuple of tensors with the batch first, so a beam can reorder it blindly.
StateT = TypeVar("StateT", bound=tuple)


def select(state: Any, rows: Tensor) -> Any:
    """Those rows of each tensor in a state, however its tuples are nested."""
    if isinstance(state, Tensor):
        return state.index_select(0, rows)
    selected = [select(part, rows) for part in state]
    return state._make(selected) if hasattr(state, "_make") else tuple(selected)


class Model(nn.Module, ABC, Generic[StateT]):
    @abstractmethod
    def start(self, source: Tensor) -> StateT:
        """Read the source [S, B] and give the state before the first target token."""

    @abstractmethod
    def advance(self, state: StateT, tokens: Tensor) -> tuple[Tensor, StateT]:
        """Consume tokens [T, B]; give the logits [T, B, V] after each, and the last state."""

    @abstractmethod
    def attention_maps(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """The weights, by name, with which the model predicts `target[1:]`."""

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits [T - 1, B, V] for `target[1:]`, each given the true prefix."""
        return self.advance(self.start(source), target[:-1])[0]

    def step(self, state: StateT, token: Tensor) -> tuple[Tensor, StateT]:
        """Consume one token [B]; give the next one's log-probabilities [B, V], and the state."""
        logits, state = self.advance(state, token[None])
        return logits[0].log_softmax(-1), state

    def reorder(self, state: StateT, rows: Tensor) -> StateT:
        return select(state, rows)

    def branch(self, state: StateT, parents: Tensor, sentences: Tensor | None) -> StateT:
        """`reorder`, for a beam: `parents` [B, K] are the rows that K hypotheses a sentence extend.

        `sentences` are those that go on, or None if all do. A model can use them to keep one copy
        of what a sentence's hypotheses share.
        """
        return self.reorder(state, parents.flatten())

    def stored_tensors(self) -> dict[str, Tensor]:
        """Parameters, tied ones only once, and buffers such as BatchNorm's statistics."""
        persistent = self.state_dict()
        tensors = chain(self.named_parameters(), self.named_buffers())
        return {name: tensor for name, tensor in tensors if name in persistent}

    def half_weights(self) -> dict[str, Tensor]:
        """A copy as it is stored: parameters in float16, and buffers as they are."""
        return {
            name: t.detach().to(
                "cpu", torch.float16 if isinstance(t, nn.Parameter) else t.dtype, copy=True
            )
            for name, t in self.stored_tensors().items()
        }

    def set_weights(self, weights: dict[str, Tensor]) -> None:
        for name, tensor in self.stored_tensors().items():
            tensor.data.copy_(weights[name].view(tensor.shape))


class Ensemble(Model[tuple]):
    """Predicts the mean of its members' probabilities. Its state is the tuple of theirs."""

    def __init__(self, *members: Model) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)

    def start(self, source: Tensor) -> tuple:
        return tuple(member.start(source) for member in self.members)

    def advance(self, state: tuple, tokens: Tensor) -> tuple[Tensor, tuple]:
        steps = [m.advance(own, tokens) for m, own in zip(self.members, state, strict=True)]
        log_p = torch.stack([logits.log_softmax(-1) for logits, _ in steps])
        return log_p.logsumexp(0) - math.log(len(steps)), tuple(own for _, own in steps)

    def reorder(self, state: tuple, rows: Tensor) -> tuple:
        return tuple(m.reorder(own, rows) for m, own in zip(self.members, state, strict=True))

    def branch(self, state: tuple, parents: Tensor, sentences: Tensor | None) -> tuple:
        pairs = zip(self.members, state, strict=True)
        return tuple(member.branch(own, parents, sentences) for member, own in pairs)

    def attention_maps(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        maps = [member.attention_maps(source, target)["alignment"] for member in self.members]
        return {"alignment": torch.stack(maps).mean(0)}


class Embedding(nn.Embedding):
    """`nn.Embedding`, until `store_small` is called."""

    scale = 1.0

    def store_small(self) -> None:
        """Draw small weights and read them at unit variance, so an output layer can share them."""
        self.scale = self.embedding_dim**0.5
        nn.init.normal_(self.weight, std=1 / self.scale)

    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids) * self.scale


class ScaledEmbedding(Embedding):
    """Stored small from the start."""

    def reset_parameters(self) -> None:
        self.store_small()
