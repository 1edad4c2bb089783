"""The optimisers."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn, optim

from helpers import hardware
from helpers.batching import pad
from helpers.config import Config
from helpers.text import EOS, SOS
from helpers.translator import evaluating

# A fused optimiser spares a GPU a wait in each update.
adamw = partial(optim.AdamW, betas=(0.9, 0.98), fused=True)


def word_tables(model: nn.Module) -> set[Tensor]:
    """The weights of the embeddings and of the output layer, whatever their names.

    A trial run finds the output layer: the last to give one number for each word.
    """
    ids = pad([[SOS, EOS]], next(model.parameters()).device)
    called = []
    watching = nn.modules.module.register_module_forward_hook(
        lambda layer, *_: called.append(layer)
    )
    with watching, evaluating(model):
        words = model(ids, ids).shape[-1]
    scorers = [layer for layer in called if getattr(layer, "out_features", 0) == words]
    embeddings = [layer for layer in model.modules() if isinstance(layer, nn.Embedding)]
    return {layer.weight for layer in embeddings + scorers[-1:]}


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values brought near 1, by Newton-Schulz steps.

    The coefficients are those of `torch.optim.Muon`, which always multiplies in bf16.
    """
    if len(matrix) > len(matrix.T):  # the products are smaller the other way round
        return orthogonalise(matrix.T).T
    x = hardware.bf16_if_native(matrix)
    x = x / x.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.T
        polynomial = gram.addmm(gram, gram, beta=-4.775, alpha=2.0315)
        x = x.addmm(polynomial, x, beta=3.4445)
    return x


class Muon(optim.Optimizer):
    """Orthogonalised momentum for the hidden matrices, and AdamW for the rest."""

    def __init__(self, model: nn.Module, lr: float, weight_decay: float) -> None:
        words = word_tables(model)
        matrices = [weight for weight in model.parameters() if weight.dim() == 2]
        vectors = [weight for weight in model.parameters() if weight.dim() != 2]
        groups: list[dict] = [
            {"params": [weight for weight in matrices if weight not in words]},
            {"params": [weight for weight in matrices if weight in words]},
            {"params": vectors, "weight_decay": 0},  # or a norm's gain would shrink
        ]
        self.adamw = adamw(groups[1:], lr, weight_decay=weight_decay)
        super().__init__(groups, self.adamw.defaults)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move each weight that has a gradient."""
        # AdamW works on our groups and state, which loading a checkpoint replaces.
        hidden, *self.adamw.param_groups = self.param_groups
        self.adamw.state = self.state
        self.adamw.step()
        rate = hidden["lr"]
        for weight in hidden["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            momentum = state.setdefault("momentum_buffer", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.05)
            ahead = weight.grad.lerp(momentum, 0.95)  # Nesterov's look ahead
            size = 0.2 * max(weight.shape) ** 0.5  # that of AdamW's steps
            weight.mul_(1 - rate * hidden["weight_decay"])
            weight.sub_(orthogonalise(ahead), alpha=rate * size)


OPTIMIZERS: dict[str, Callable] = {
    "adadelta": partial(optim.Adadelta, rho=0.95, eps=1e-6),
    "adam": partial(optim.Adam, fused=True),
    "adamw": adamw,
    "muon": Muon,
}


def build_optimizer(config: Config, model: nn.Module) -> optim.Optimizer:
    """The optimiser that `config` names, or your own, for the model's weights."""
    weights = model if config.optimizer == "muon" else list(model.parameters())
    if callable(config.optimizer):
        return config.optimizer(weights, config.learning_rate)
    build = OPTIMIZERS[config.optimizer]
    return build(weights, config.learning_rate, weight_decay=config.weight_decay)
