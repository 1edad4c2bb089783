"""What a configuration stands for: a model with its initial weights, and an optimiser."""

import torch
from torch import nn

from helpers.config import Config
from helpers.ensemble import Ensemble
from helpers.model import Model, ScaledEmbedding
from helpers.rnnsearch import Attention, GatedUnit, Seq2Seq
from helpers.transformer import Transformer
from helpers.variants import assemble


def initialise_as_the_paper(model: nn.Module) -> None:
    """Appendix B.1."""
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            nn.init.zeros_(parameter)
        else:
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


def build_model(config: Config, source_vocabulary: int, target_vocabulary: int) -> Model:
    """A new model on the CPU, for vocabularies of the given sizes."""
    if config.members:
        sizes = source_vocabulary, target_vocabulary
        return Ensemble(*(build_model(member, *sizes) for member in config.members))
    build = _transformer if config.architecture == "transformer" else _rnnsearch
    return build(config, source_vocabulary, target_vocabulary)


def _rnnsearch(config: Config, source_vocabulary: int, target_vocabulary: int) -> Seq2Seq:
    model = assemble(config, source_vocabulary, target_vocabulary)
    encoder, decoder = model.encoder, model.decoder
    if config.init == "paper":
        initialise_as_the_paper(model)
    elif config.init == "torch":
        initialise_as_torch(model)
    else:
        encoder.E = ScaledEmbedding(source_vocabulary, config.embedding_dim)
        decoder.E = ScaledEmbedding(target_vocabulary, config.embedding_dim)
        make_recurrence_orthogonal(model)
    if config.tie_weights:
        decoder.output.Wo.weight = decoder.E.weight
        if config.subwords:
            encoder.E.weight = decoder.E.weight
    return model


def _transformer(config: Config, source_vocabulary: int, target_vocabulary: int) -> Transformer:
    shape = config.embedding_dim, config.hidden_dim, config.heads, config.layers
    model = Transformer((source_vocabulary, target_vocabulary), *shape, config.dropout)
    if config.tie_weights:
        model.output.weight = model.target_embedding.weight
        if config.subwords:
            model.source_embedding.weight = model.target_embedding.weight
    return model


def build_optimizer(config: Config, model: nn.Module) -> torch.optim.Optimizer:
    weights, rate, decay = model.parameters(), config.learning_rate, config.weight_decay
    if config.optimizer == "adadelta":
        return torch.optim.Adadelta(weights, rate, rho=0.95, eps=1e-6, weight_decay=decay)
    if config.optimizer == "adam":
        return torch.optim.Adam(weights, rate, weight_decay=decay, fused=True)
    return torch.optim.AdamW(weights, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
