"""RNNsearch (Bahdanau, Cho and Bengio, 2015), in the symbols of its appendix A.

The notebook's cells are made from this file, by `python -m tools.cells`.

Sizes: m embedding, n hidden, l maxout. Shapes: B batch, S source length, T target
length, V target vocabulary. The paper leaves biases out; here each sum has one.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from helpers.model import Embedding, Model
from helpers.text import PAD


class GatedUnit(nn.Module):
    """The gated hidden unit (A.1.1)."""

    def __init__(self, m: int, n: int) -> None:
        super().__init__()
        self.n = n
        self.W = nn.Linear(m, 3 * n)  # Wz, Wr and W, stacked
        self.Uzr = nn.Linear(n, 2 * n, bias=False)  # Uz and Ur, stacked
        self.U = nn.Linear(n, n, bias=False)

    def forward(self, inputs: Tensor, s: Tensor) -> Tensor:
        """The next state [B, n]. `inputs` [B, 3n] is W E y, plus C c in the decoder."""
        to_gates, to_proposal = inputs.split([2 * self.n, self.n], dim=-1)
        gates = torch.sigmoid(to_gates + self.Uzr(s))
        z, r = gates.chunk(2, dim=-1)
        proposal = torch.tanh(to_proposal + self.U(r * s))
        # (1 - z) * s + z * proposal. In mixed precision, lerp needs one type.
        return torch.lerp(s.to(z), proposal.to(z), z)


class Encoder(nn.Module):
    """The bidirectional encoder (3.2, A.2.1)."""

    def __init__(
        self,
        vocabulary: int,
        m: int,
        n: int,
        dropout: float = 0.0,
        unit: type = GatedUnit,
    ) -> None:
        super().__init__()
        self.n = n
        self.width = 2 * n  # the size of an annotation
        self.E = Embedding(vocabulary, m)
        self.forward_unit = unit(m, n)
        self.backward_unit = unit(m, n)
        self.dropout = nn.Dropout(dropout)

    def forward(self, source: Tensor) -> Tensor:
        """Annotations h [B, S, 2n] of the source [S, B] (Eq. 7)."""
        Ex = self.dropout(self.E(source))  # [S, B, m]
        real = (source != PAD)[..., None]  # [S, B, 1]
        forwards = self.read(self.forward_unit, Ex, real)
        backwards = self.read(self.backward_unit, Ex.flip(0), real.flip(0))
        forward_h = torch.stack(forwards, dim=1)  # [B, S, n]
        backward_h = torch.stack(backwards[::-1], dim=1)
        return self.dropout(torch.cat([forward_h, backward_h], dim=-1))

    def read(self, unit: GatedUnit, Ex: Tensor, real: Tensor) -> list[Tensor]:
        """The unit's state [B, n] after each word. It is zero on padding."""
        inputs = unit.W(Ex)  # [S, B, 3n]: all words at once
        s = inputs.new_zeros(inputs.shape[1], self.n)
        states = []
        for inputs_j, real_j in zip(inputs, real.to(s), strict=True):
            s = unit(inputs_j, s) * real_j
            states.append(s)
        return states


class State(NamedTuple):
    """What the decoder carries from one word to the next."""

    s: Tensor  # [B, n]: its hidden state, which makes the query
    h: Tensor  # [B, S, 2n]: the annotations, which are the values
    Ua_h: Tensor  # [B, S, n]: the keys. The same for every word, so computed once
    padding: Tensor  # [B, S]: True where a sentence has ended
    memory: dict = {}  # the paper's model leaves this empty


class Attention(nn.Module):
    """The alignment model (A.1.2), and the annotations' weighted mean (Eq. 5, 6)."""

    def __init__(self, n: int, width: int | None = None) -> None:
        super().__init__()
        self.Wa = nn.Linear(n, n, bias=False)
        self.Ua = nn.Linear(width or 2 * n, n)
        self.va = nn.Linear(n, 1, bias=False)  # the softmax would cancel a bias

    def score(self, state: State) -> Tensor:
        """How well each annotation suits the decoder's state: e_i [B, S]."""
        query = self.Wa(state.s)[:, None]  # [B, 1, n]
        hidden = (query + state.Ua_h).tanh_()  # [B, S, n]: the query meets each key
        return self.va(hidden).squeeze(-1)

    def forward(self, state: State) -> tuple[Tensor, Tensor]:
        """The context c_i [B, 2n] and the attention weights alpha_i [B, S]."""
        e = self.score(state)
        e = e.masked_fill(state.padding, -torch.inf)
        alpha = e.softmax(dim=-1)
        c = (alpha[:, None] @ state.h).squeeze(1)  # the values' weighted mean
        return c, alpha


class DeepOutput(nn.Module):
    """One maxout layer, then the logits of p(y_i) (A.2.2)."""

    def __init__(
        self,
        vocabulary: int,
        m: int,
        n: int,
        l: int,
        dropout: float = 0.0,
        width: int | None = None,
    ) -> None:
        super().__init__()
        self.Uo = nn.Linear(n, 2 * l)
        self.Vo = nn.Linear(m, 2 * l, bias=False)
        self.Co = nn.Linear(width or 2 * n, 2 * l, bias=False)
        self.Wo = nn.Linear(l, vocabulary)
        self.dropout = nn.Dropout(dropout)

    def forward(self, s: Tensor, Ey: Tensor, c: Tensor) -> Tensor:
        """Logits [T, B, V] from the states, the words before, and the contexts."""
        mixed = self.Uo(s) + self.Vo(Ey) + self.Co(c)  # [T, B, 2l]
        pairs = mixed.unflatten(-1, (-1, 2))  # [T, B, l, 2]
        t = pairs.max(dim=-1).values
        return self.Wo(self.dropout(t))


def last_word(padding: Tensor) -> Tensor:
    """A mask [B, S] that is True at each sentence's last token."""
    next_is_padding = nn.functional.pad(padding[:, 1:], (0, 1), value=True)
    return ~padding & next_is_padding


class FirstState(nn.Linear):
    """Ws, which makes s_0 of a state that has read the whole source (A.2.2)."""

    def of(self, h: Tensor, padding: Tensor) -> Tensor:
        """s_0 [B, n], from the annotations."""
        n = self.in_features
        if h.shape[-1] > n:  # the backward state at the first word
            summary = h[:, 0, n:]
        else:  # a one-way encoder has none, so the forward state at the last word
            summary = (h * last_word(padding)[..., None]).sum(dim=1)
        return torch.tanh(self(summary))


class Decoder(nn.Module):
    """The attending decoder (3.1, A.2.2)."""

    def __init__(
        self,
        vocabulary: int,  # its sizes
        m: int,
        n: int,
        dropout: float,
        unit: type,  # and its four parts
        first_state: FirstState,
        attention: Attention,
        output: DeepOutput,
        width: int | None = None,
    ) -> None:
        super().__init__()
        self.E = Embedding(vocabulary, m)
        self.Ws = first_state
        self.attention = attention
        self.unit = unit(m, n)
        stacked = self.unit.W.out_features  # 3n, for Cz, Cr and C
        self.C = nn.Linear(width or 2 * n, stacked, bias=False)
        self.output = output
        self.dropout = nn.Dropout(dropout)

    def start(self, h: Tensor, padding: Tensor) -> State:
        """The state before the first word."""
        s_0 = self.Ws.of(h, padding)
        return State(s_0, h, self.attention.Ua(h), padding, memory={})

    def step(self, state: State, W_Ey: Tensor) -> tuple[State, Tensor, Tensor, Tensor]:
        """Read y_{i-1}. Gives the state, and the s_i, c_i and alpha_i behind y_i."""
        c, alpha = self.attention(state)  # [B, 2n] and [B, S]
        s = self.unit(W_Ey + self.C(c), state.s)
        return state._replace(s=s), s, c, alpha

    def forward(self, state: State, y: Tensor) -> tuple[Tensor, State, Tensor]:
        """Logits [T, B, V] after each word of y [T, B], the last state, and alpha."""
        Ey = self.dropout(self.E(y))  # [T, B, m]
        steps = []
        for W_Ey in self.unit.W(Ey):  # [B, 3n]
            state, s_i, c_i, alpha_i = self.step(state, W_Ey)
            steps.append((s_i, c_i, alpha_i))
        s, c, alpha = map(torch.stack, zip(*steps, strict=True))  # each [T, B, ...]
        logits = self.output(s, Ey, c)  # nothing recurs through it, so all at once
        return logits, state, alpha


class Seq2Seq(Model):
    """RNNsearch: the encoder and the decoder together."""

    def __init__(self, encoder: Encoder, decoder: Decoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder

    def start(self, source: Tensor) -> State:
        """Read the source [S, B]."""
        h = self.encoder(source)
        return self.decoder.start(h, padding=source.T == PAD)

    def advance(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        """Read target tokens [T, B]. Gives the logits after each, and the state."""
        logits, state, _ = self.decoder(state, tokens)
        return logits, state

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits [T - 1, B, V] for `target[1:]`, each given the words before it."""
        logits, _ = self.advance(self.start(source), target[:-1])
        return logits

    def attention_maps(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """The weights [B, T - 1, S] behind those predictions."""
        _, _, alpha = self.decoder(self.start(source), target[:-1])
        return {"alignment": alpha.transpose(0, 1)}
