"""What a configuration stands for: a model with its initial weights, and an optimiser."""

from typing import Any

import torch
from torch import nn

from helpers import own, parts
from helpers.config import Config
from helpers.model import Embedding, Ensemble, Model
from helpers.rnnsearch import (
    Attention,
    Decoder,
    DeepOutput,
    Encoder,
    FirstState,
    GatedUnit,
    Seq2Seq,
)
from helpers.transformer import Transformer

WIRINGS = {
    "printed": Decoder,
    "authors": parts.AuthorsDecoder,
    "conditional": parts.ConditionalDecoder,
}
SCORES = {
    "additive": Attention,
    "dot": parts.Dot,
    "general": parts.General,
    "coverage": parts.Coverage,
}


def build_model(config: Config, source_vocabulary: int, target_vocabulary: int) -> Model:
    """A new model on the CPU, for vocabularies of the given sizes."""
    sizes = source_vocabulary, target_vocabulary
    if config.members:
        return Ensemble(*(build_model(member, *sizes) for member in config.members))
    if config.model:
        return own.find(config.model)(config, *sizes)
    model: Any
    if config.architecture == "transformer":
        shape = config.embedding_dim, config.hidden_dim, config.heads, config.layers
        model = Transformer(sizes, *shape, config.dropout)
        source, target, output = model.source_embedding, model.target_embedding, model.output
    else:
        model = assemble(config, *sizes)
        INITIALISATIONS[config.init](model)
        if not config.tie_weights:
            return model
        source, target, output = model.encoder.E, model.decoder.E, model.decoder.output.Wo
    if config.tie_weights:
        output.weight = target.weight
        if config.subwords:
            source.weight = target.weight
    return model


def choose_parts(config: Config) -> dict[str, Any]:
    """The classes of RNNsearch's parts: the paper's, unless a setting names another."""
    attends = config.architecture == "rnnsearch"
    return {
        "unit": GatedUnit if config.gates == "paper" else parts.TorchUnit,
        "encoder": Encoder if attends and config.bidirectional else parts.ForwardEncoder,
        "attention": SCORES.get(config.attention) if attends else parts.FixedContext,
        "output": DeepOutput if config.maxout else parts.LinearOutput,
    } | {setting: own.find(label) for setting, label in config.own_parts.items()}


def assemble(config: Config, source_vocabulary: int, target_vocabulary: int) -> Seq2Seq:
    """RNNsearch, composed of the chosen parts.

    A part hears of `unit` and `width` only if they are not the paper's, so yours can ignore them.
    """
    m, n, l, dropout = config.embedding_dim, config.hidden_dim, config.maxout_dim, config.dropout
    chosen, sizes = choose_parts(config), (target_vocabulary, m, n, l, dropout)
    unit = {} if chosen["unit"] is GatedUnit else {"unit": chosen["unit"]}
    encoder = chosen["encoder"](source_vocabulary, m, n, dropout, **unit)
    width = {} if encoder.width == 2 * n else {"width": encoder.width}
    backward = config.first_state == "backward" and not width
    appendix = config.readout == "previous" and config.wiring == "printed"
    wiring: Any = parts.AppendixDecoder if appendix else WIRINGS[config.wiring]
    decoder = wiring(
        *sizes,
        first_state=FirstState(n, n) if backward else parts.BothEnds(encoder.width, n),
        attention=chosen["attention"](n, **width),
        output=chosen["output"](*sizes, **width),
        **unit,
        **width,
    )
    return Seq2Seq(encoder, decoder)


def initialise_as_the_paper(model: nn.Module) -> None:
    """Appendix B.1."""
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            nn.init.zeros_(parameter)
        elif parameter.dim() > 1:  # a normalisation's gain stays 1
            nn.init.normal_(parameter, std=0.01)
    for module in model.modules():
        if isinstance(module, Attention):
            nn.init.normal_(module.Wa.weight, std=0.001)
            nn.init.normal_(module.Ua.weight, std=0.001)
            nn.init.zeros_(module.va.weight)
    make_recurrence_orthogonal(model)


def make_recurrence_orthogonal(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, GatedUnit):
            for matrix in (*module.Uzr.weight.data.chunk(2), module.U.weight):
                nn.init.orthogonal_(matrix)


def initialise_as_torch(model: Seq2Seq) -> None:
    """Each layer keeps PyTorch's default, but what `nn.GRU` would hold is drawn as it draws it."""
    units = [module for module in model.modules() if isinstance(module, GatedUnit)]
    bound = model.decoder.unit.n**-0.5
    for parameter in nn.ModuleList([*units, model.decoder.C]).parameters():
        nn.init.uniform_(parameter, -bound, bound)


def initialise_modern(model: nn.Module) -> None:
    """PyTorch's defaults, with orthogonal recurrence and embeddings that can be tied."""
    for module in model.modules():
        if isinstance(module, Embedding):
            module.store_small()
    make_recurrence_orthogonal(model)


INITIALISATIONS: dict[str, Any] = {
    "paper": initialise_as_the_paper,
    "torch": initialise_as_torch,
    "modern": initialise_modern,
}


def build_optimizer(config: Config, model: nn.Module) -> torch.optim.Optimizer:
    weights, rate, decay = model.parameters(), config.learning_rate, config.weight_decay
    if config.optimizer == "adadelta":
        return torch.optim.Adadelta(weights, rate, rho=0.95, eps=1e-6, weight_decay=decay)
    if config.optimizer == "adam":
        return torch.optim.Adam(weights, rate, weight_decay=decay, fused=True)
    return torch.optim.AdamW(weights, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
