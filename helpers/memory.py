"""Carrying what the paper's classes know nothing of: an LSTM's cell, attention's past.

A unit that has a `start` keeps a tuple of tensors, the first of which is s. Attention
that has a `remember` takes notes after each word. Both are fitted onto a built model
from outside, so they work with any encoder and decoder, edited or not.
"""

from functools import partial
from typing import Any

from torch import Tensor, nn


class Carrier:
    """Lets units that keep a tuple take and give s alone, by holding the rest."""

    def __init__(self, *units: nn.Module) -> None:
        self.clear()
        for unit in units:
            unit.register_forward_pre_hook(self.join)
            unit.register_forward_hook(self.split)

    def clear(self, *_: object) -> None:
        """Forget the last sentence."""
        self.rest: list[Tensor] = []

    def join(self, unit: Any, arguments: tuple) -> tuple:
        """Before the unit runs. Where s is zero, as after padding, it starts afresh."""
        inputs, s = arguments
        first = unit.start(s)
        has_begun = s.any(dim=-1, keepdim=True)
        pairs = zip(self.rest or first[1:], first[1:], strict=True)
        rest = [kept.where(has_begun, new) for kept, new in pairs]
        return inputs, (s, *rest)

    def split(self, unit: Any, arguments: tuple, result: tuple) -> Tensor:
        """After it has run."""
        s, *self.rest = result
        return s


def fit_memory(model: Any) -> None:
    """Give a `Seq2Seq` whatever memory its units and its attention ask for."""
    for unit in _keeping_tuples(model.encoder):
        model.encoder.register_forward_hook(Carrier(unit).clear)
    decoder = model.decoder
    units = _keeping_tuples(decoder)
    if hasattr(decoder, "context_unit"):  # these take turns at one state
        carriers = [Carrier(*units)]
    else:
        carriers = list(map(Carrier, units))
    if units or hasattr(decoder.attention, "remember"):
        decoder.step = partial(_step, decoder, carriers)


def _keeping_tuples(part: nn.Module) -> list[nn.Module]:
    _, *inner = part.modules()
    return [module for module in inner if hasattr(module, "start")]


def _step(decoder: Any, carriers: list[Carrier], before: Any, W_Ey: Tensor) -> tuple:
    """Hand the units their cells, step, take them back, and let attention note.

    Between steps all of it lies in the state, which the search reorders. No part can
    drop another's entries from that.
    """
    for i, carrier in enumerate(carriers):
        carrier.rest = before.memory.get(f"unit {i}", [])
    state, s, c, alpha = type(decoder).step(decoder, before, W_Ey)
    memory = before.memory | state.memory
    for i, carrier in enumerate(carriers):
        memory[f"unit {i}"] = carrier.rest
        carrier.clear()
    if hasattr(decoder.attention, "remember"):
        state = decoder.attention.remember(state._replace(memory=memory), alpha)
        memory |= state.memory
    return state._replace(memory=memory), s, c, alpha
