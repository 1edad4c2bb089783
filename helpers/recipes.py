"""What a configuration stands for: a model with its initial weights, and an optimiser."""

import torch
from torch import Tensor, nn

from helpers.config import Config
from helpers.model import Model
from helpers.rnnsearch import Attention, Decoder, Encoder, GatedUnit, Seq2Seq


class ScaledEmbedding(nn.Embedding):
    """Stored small and read at unit variance, so that one matrix can also serve as Wo."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids) * self.embedding_dim**0.5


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


def build_model(config: Config, source_vocabulary: int, target_vocabulary: int) -> Model:
    """A new model on the CPU, for vocabularies of the given sizes."""
    m, n, l = config.embedding_dim, config.hidden_dim, config.maxout_dim
    encoder = Encoder(source_vocabulary, m, n, config.dropout)
    decoder = Decoder(target_vocabulary, m, n, l, config.dropout)
    model = Seq2Seq(encoder, decoder)
    if config.init == "paper":
        initialise_as_the_paper(model)
    else:
        encoder.E = ScaledEmbedding(source_vocabulary, m)
        decoder.E = ScaledEmbedding(target_vocabulary, m)
        make_recurrence_orthogonal(model)
    if config.tie_weights:
        decoder.output.Wo.weight = decoder.E.weight
    return model


def build_optimizer(config: Config, model: nn.Module) -> torch.optim.Optimizer:
    weights, rate, decay = model.parameters(), config.learning_rate, config.weight_decay
    if config.optimizer == "adadelta":
        return torch.optim.Adadelta(weights, rate, rho=0.95, eps=1e-6, weight_decay=decay)
    return torch.optim.AdamW(weights, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
