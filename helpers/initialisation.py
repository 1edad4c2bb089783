"""A recurrent model's first weights. Those that a class sets for itself stay."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from helpers.config import Config
from helpers.errors import UserError
from helpers.model import Embedding


@contextmanager
def noting_defaults() -> Iterator[set[Tensor]]:
    """Gives a set, and fills it with the weights that are still as PyTorch drew them.

    To tell, each layer that was built meanwhile is drawn again from the same random
    state. Any other value, copied or random, was set on purpose.
    """
    random_states: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, *_: object) -> None:
        random_states.setdefault(layer, torch.get_rng_state())

    defaults: set[Tensor] = set()
    with register_module_parameter_registration_hook(note):
        yield defaults
    with torch.random.fork_rng(devices=[]):
        for layer, state in random_states.items():
            torch.set_rng_state(state)
            twin = _twin(layer).state_dict()
            for name, weight in layer.named_parameters():
                if name in twin and weight.equal(twin[name]):
                    defaults.add(weight)


def _twin(layer: nn.Module) -> nn.Module:
    if isinstance(layer, nn.Linear):
        return nn.Linear(layer.in_features, layer.out_features)
    if isinstance(layer, nn.Embedding):
        return nn.Embedding(
            layer.num_embeddings, layer.embedding_dim, layer.padding_idx
        )
    return nn.Module()  # any other, such as a normalisation, keeps its own


def initialise(model: Any, init: str, yours: set[Tensor]) -> None:
    """Draw the first weights by the scheme `init`, except for `yours`."""
    kept = {weight: weight.clone() for weight in yours}
    kind = type(model.decoder.unit)
    units = [module for module in model.modules() if isinstance(module, kind)]
    if init == "paper":
        as_the_paper(model, units)
    elif init == "torch":  # the units' weights, and C, as in `nn.GRU`
        bound = model.decoder.Ws.out_features**-0.5
        for weight in nn.ModuleList([*units, model.decoder.C]).parameters():
            nn.init.uniform_(weight, -bound, bound)
    else:  # PyTorch's, with embeddings fit for tying
        for module in model.modules():
            if isinstance(module, Embedding) and module.weight not in yours:
                module.store_small()
        make_recurrence_orthogonal(units)
    for each, first in kept.items():
        each.data.copy_(first)


def as_the_paper(model: Any, units: list) -> None:
    """The first weights of appendix B.1."""
    for weight in model.parameters():
        if weight.dim() > 1:
            nn.init.normal_(weight, std=0.01)
        else:
            nn.init.zeros_(weight)
    attention = dict(model.decoder.attention.named_parameters())
    if attention.keys() >= {"Wa.weight", "Ua.weight", "va.weight"}:
        nn.init.normal_(attention["Wa.weight"], std=0.001)
        nn.init.normal_(attention["Ua.weight"], std=0.001)
        nn.init.zeros_(attention["va.weight"])
    make_recurrence_orthogonal(units)


def make_recurrence_orthogonal(units: list) -> None:
    """U, Uz and Ur, each on its own: all of a unit's matrices but W."""
    for unit in units:
        for weight in unit.parameters():
            if weight.dim() == 2 and weight is not unit.W.weight:
                for matrix in weight.data.split(weight.shape[1]):
                    nn.init.orthogonal_(matrix)


def tie(
    config: Config,
    source: Any,
    target: Any,
    output: Any,
    yours: Container = frozenset(),
) -> None:
    """Share the target's embeddings with the output, and with a source of subwords."""
    for layer in [output, source] if config.subwords else [output]:
        if layer.weight in yours:
            raise UserError("Tying would replace your weights. Set tie_weights=False.")
        layer.weight = target.weight
