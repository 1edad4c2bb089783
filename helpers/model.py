"""What the trainer and the beam search ask of a model.

Token ids are time-major, as in the starter, and every sentence lies between <sos> and <eos>.
Shapes: B batch, S source length, T target length, V target vocabulary.
"""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

# A state is a tuple of tensors with the batch first, so a beam can reorder it blindly.
StateT = TypeVar("StateT", bound=tuple[Tensor, ...])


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
        return type(state)(*(tensor.index_select(0, rows) for tensor in state))

    def half_weights(self) -> dict[str, Tensor]:
        """A copy of the weights as they are stored: in float16, and tied ones only once."""
        return {name: w.detach().to("cpu", torch.float16) for name, w in self.named_parameters()}

    def set_weights(self, weights: dict[str, Tensor]) -> None:
        for name, parameter in self.named_parameters():
            parameter.data.copy_(weights[name].view(parameter.shape))


class ScaledEmbedding(nn.Embedding):
    """Stored small and read at unit variance, so that the output layer can share its matrix."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids) * self.embedding_dim**0.5


class Dropout(nn.Dropout):
    """Dropout that cuts four random numbers from each 64-bit draw: on a CPU, draws are slow."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        draws = x.new_empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: x.numel()] >= int(self.p * 2**16) - 2**15
        return x * kept.view(x.shape).to(x.dtype).div_(1 - self.p)
