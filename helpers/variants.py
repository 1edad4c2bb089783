"""Parts that stand in for RNNsearch's own in an ablation. Symbols are those of rnnsearch.py."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from helpers.config import Config
from helpers.model import Model
from helpers.rnnsearch import Decoder, DeepOutput, Encoder, GatedUnit, Seq2Seq, State
from helpers.text import PAD


class TorchUnit(GatedUnit):
    """`nn.GRU`'s gates: r acts after U and its bias, and z weights the old state."""

    def __init__(self, m: int, n: int) -> None:
        super().__init__(m, n)
        self.U = nn.Linear(n, n)

    def forward(self, x: Tensor, s: Tensor) -> Tensor:
        x_zr, x_s = x.split([2 * self.n, self.n], dim=-1)
        z, r = torch.sigmoid(x_zr + self.Uzr(s)).chunk(2, dim=-1)
        return torch.lerp(torch.tanh(x_s + r * self.U(s)), s, z)


class LinearOutput(DeepOutput):
    """No maxout: the same sum, but of l numbers, goes straight to Wo."""

    def __init__(self, vocabulary: int, m: int, n: int, l: int, dropout: float) -> None:
        super().__init__(vocabulary, m, n, l, dropout)
        self.Uo = nn.Linear(n, l)
        self.Vo = nn.Linear(m, l, bias=False)
        self.Co = nn.Linear(2 * n, l, bias=False)

    def forward(self, s: Tensor, e: Tensor, c: Tensor) -> Tensor:
        return self.Wo(self.dropout(self.Uo(s) + self.Vo(e) + self.Co(c)))


class ForwardEncoder(Encoder):
    """Reads left to right only, so its annotations are [B, S, n]."""

    def __init__(self, vocabulary: int, m: int, n: int, dropout: float) -> None:
        super().__init__(vocabulary, m, n, dropout)
        del self.backward_unit

    def forward(self, source: Tensor) -> Tensor:
        e, real = self.dropout(self.E(source)), (source != PAD)[..., None]
        return self.dropout(torch.stack(self.read(self.forward_unit, e, real), dim=1))


def last_annotation(h: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
    """Each sentence's last annotation, and the weights [B, S] that pick it."""
    alpha = (~padding & F.pad(padding[:, 1:], (0, 1), value=True)).to(h.dtype)
    return (alpha[:, None] @ h).squeeze(1), alpha


class FixedContext(nn.Module):
    """RNNencdec's context (A.2.2): the last annotation, whatever is being written."""

    def __init__(self) -> None:
        super().__init__()
        self.Ua = nn.Identity()  # there is nothing to score

    def forward(self, state: State) -> tuple[Tensor, Tensor]:
        return last_annotation(state.h, state.padding)


class EndsDecoder(Decoder):
    """s_0 comes from the last forward state, and from the last backward one if there is any."""

    def start(self, h: Tensor, padding: Tensor) -> State:
        last, _ = last_annotation(h, padding)
        ends = torch.cat([last[:, : self.unit.n], h[:, 0, self.unit.n :]], dim=-1)
        return State(torch.tanh(self.Ws(ends)), h, self.attention.Ua(h), padding)


class AppendixDecoder(Decoder):
    """The output reads s_{i-1}, as the appendix has it, rather than Eq. 4's s_i."""

    def forward(self, state: State, y: Tensor) -> tuple[Tensor, State, Tensor]:
        e = self.dropout(self.E(y))
        steps = []
        for W_e in self.unit.W(e):
            c_i, alpha_i = self.attention(state)
            steps.append((state.s, c_i, alpha_i))
            state = state._replace(s=self.unit(W_e + self.C(c_i), state.s))
        s, c, alpha = map(torch.stack, zip(*steps, strict=True))
        return self.output(s, e, c), state, alpha


class EndsAppendixDecoder(EndsDecoder, AppendixDecoder):
    """Both changes at once."""


DECODERS = {  # by whether s_0 is the paper's, and by the read-out
    (True, "current"): Decoder,
    (True, "previous"): AppendixDecoder,
    (False, "current"): EndsDecoder,
    (False, "previous"): EndsAppendixDecoder,
}


def assemble(config: Config, source_vocabulary: int, target_vocabulary: int) -> Seq2Seq:
    """RNNsearch, with whichever parts `config` swaps."""
    m, n, l, dropout = config.embedding_dim, config.hidden_dim, config.maxout_dim, config.dropout
    attends = config.architecture == "rnnsearch"
    both_ways = attends and config.bidirectional
    backward_start = both_ways and config.first_state == "backward"
    encoder = (Encoder if both_ways else ForwardEncoder)(source_vocabulary, m, n, dropout)
    decoder = DECODERS[backward_start, config.readout](target_vocabulary, m, n, l, dropout)
    model = Seq2Seq(encoder, decoder)
    if not config.maxout:
        decoder.output = LinearOutput(target_vocabulary, m, n, l, dropout)
    if not both_ways:  # annotations are half as wide
        decoder.attention.Ua = nn.Linear(n, n)
        decoder.C = nn.Linear(n, 3 * n, bias=False)
        decoder.output.Co = nn.Linear(n, decoder.output.Co.out_features, bias=False)
    elif not backward_start:
        decoder.Ws = nn.Linear(2 * n, n)
    if not attends:
        decoder.add_module("attention", FixedContext())
    if config.gates == "torch":
        for name in [name for name, part in model.named_modules() if type(part) is GatedUnit]:
            model.set_submodule(name, TorchUnit(m, n))
    return model


def partly_forced(model: Model, source: Tensor, target: Tensor, forcing: float) -> Tensor:
    """Logits for `target[1:]`, reading the true word with probability `forcing` and else a guess.

    At each step one toss, made on the host, serves the whole batch.
    """
    if forcing == 1:
        return model(source, target)
    state, token, steps = model.start(source), target[:1], []
    for true, forced in zip(target[1:], torch.rand(len(target) - 1) < forcing, strict=True):
        logits, state = model.advance(state, token)
        steps.append(logits)
        token = true[None] if forced else logits.argmax(-1)
    return torch.cat(steps)
