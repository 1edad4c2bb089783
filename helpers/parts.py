"""Parts that stand in for RNNsearch's own. Symbols and shapes are rnnsearch.py's."""

from typing import Any

import torch
from torch import Tensor, nn

from helpers.rnnsearch import (
    Attention,
    Decoder,
    Encoder,
    FirstState,
    GatedUnit,
    State,
    last_word,
)
from helpers.text import PAD


class ForwardEncoder(Encoder):
    """RNNencdec's encoder, which reads from left to right only."""

    def __init__(
        self, vocabulary: int, m: int, n: int, dropout: float, unit: type = GatedUnit
    ) -> None:
        super().__init__(vocabulary, m, n, dropout, unit)
        self.width = n
        del self.backward_unit

    def forward(self, source: Tensor) -> Tensor:
        """Annotations h [B, S, n]."""
        Ex = self.dropout(self.E(source))
        real = (source != PAD)[..., None]
        forwards = self.read(self.forward_unit, Ex, real)
        return self.dropout(torch.stack(forwards, dim=1))


class FixedContext(nn.Module):
    """RNNencdec's context (A.2.2): the last annotation, whatever is being written."""

    def __init__(self, n: int, width: int | None = None) -> None:
        super().__init__()
        self.Ua = nn.Identity()  # there is nothing to score

    def forward(self, state: State) -> tuple[Tensor, Tensor]:
        """As `Attention.forward`, but all the weight is always in one place."""
        alpha = last_word(state.padding).to(state.h)
        c = (alpha[:, None] @ state.h).squeeze(1)
        return c, alpha


class AuthorsDecoder(Decoder):
    """The order of the authors' code: read the word just written, and then attend."""

    def step(self, state: State, W_Ey: Tensor) -> tuple[State, Tensor, Tensor, Tensor]:
        """The first word is predicted from s_0 itself, as there is no context yet."""
        if "c" in state.memory:
            inputs = W_Ey + self.C(state.memory["c"])
            state = state._replace(s=self.unit(inputs, state.s))
        c, alpha = self.attention(state)
        state = state._replace(memory=state.memory | {"c": c})
        return state, state.s, c, alpha


def recur(unit: nn.Module, inputs: Tensor, state: State) -> State:
    """The state after the unit has read `inputs`."""
    return state._replace(s=unit(inputs, state.s))


class ConditionalDecoder(Decoder):
    """The conditional GRU (Sennrich et al., 2017), which has two units."""

    def __init__(
        self, vocabulary: int, m: int, n: int, *rest: Any, width: int | None = None
    ) -> None:
        super().__init__(vocabulary, m, n, *rest)
        self.context_unit = type(self.unit)(width or 2 * n, n)
        self.C = self.context_unit.W

    def step(self, state: State, W_Ey: Tensor) -> tuple[State, Tensor, Tensor, Tensor]:
        """One unit reads the word, attention follows, and the other unit reads c."""
        state = recur(self.unit, W_Ey, state)
        c, alpha = self.attention(state)
        state = recur(self.context_unit, self.C(c), state)
        return state, state.s, c, alpha


class AppendixDecoder(Decoder):
    """The printed wiring, with the appendix's output."""

    def step(self, state: State, W_Ey: Tensor) -> tuple[State, Tensor, Tensor, Tensor]:
        """The output reads s_{i-1}, where Eq. 4 has s_i."""
        after, _, c, alpha = super().step(state, W_Ey)
        return after, state.s, c, alpha


class SoftSearch(Attention):
    """Attention by a dot product. A subclass gives `Ua`, which makes the keys."""

    def __init__(self) -> None:
        nn.Module.__init__(self)  # it has none of the paper's layers

    def score(self, state: State) -> Tensor:
        """e_i [B, S]."""
        return (state.Ua_h * state.s[:, None]).sum(dim=-1)


class General(SoftSearch):
    """e_ij = s . W h_j (Luong et al., 2015). W takes the place of Ua."""

    def __init__(self, n: int, width: int | None = None) -> None:
        super().__init__()
        self.Ua = nn.Linear(width or 2 * n, n, bias=False)


class Dot(SoftSearch):
    """e_ij = s . h_j (Luong et al., 2015)."""

    def __init__(self, n: int, width: int | None = None) -> None:
        super().__init__()
        self.n = n

    def Ua(self, h: Tensor) -> Tensor:
        """To be as wide as s, an annotation's two directions are added up."""
        return h.unflatten(-1, (-1, self.n)).sum(dim=-2)


class ScaledDot(Dot):
    """e_ij = s . h_j / sqrt(n), as in the Transformer."""

    def Ua(self, h: Tensor) -> Tensor:
        """Scaling h once is scaling every score."""
        return super().Ua(h) / self.n**0.5


class Coverage(Attention):
    """The score also sees how much attention a word has had (See et al., 2017)."""

    def __init__(self, n: int, width: int | None = None) -> None:
        super().__init__(n, width)
        self.wc = nn.Linear(1, n, bias=False)

    def remember(self, state: State, alpha: Tensor) -> State:
        """The term is linear in that sum, so it can gather in Ua h_j."""
        return state._replace(Ua_h=state.Ua_h + self.wc(alpha[..., None]))


def both_ends(h: Tensor, padding: Tensor, n: int) -> Tensor:
    """The last forward state, joined with the last backward one if there is any."""
    last = (h * last_word(padding)[..., None]).sum(dim=1)
    return torch.cat([last[:, :n], h[:, 0, n:]], dim=-1)


class FixedEnds(nn.Module):
    """No attention, on a two-way encoder: the context is what each direction ends on.

    The last annotation would not do, since its backward half has read only <eos>.
    """

    def __init__(self, n: int, width: int | None = None) -> None:
        super().__init__()
        self.n = n

    def forward(self, state: State) -> tuple[Tensor, Tensor]:
        """For the map, the two ends share the weight."""
        ends = last_word(state.padding).to(state.h)
        ends[:, 0] = 1
        return both_ends(state.h, state.padding, self.n), ends / 2


class BothEnds(FirstState):
    """A first state from both directions of the encoder."""

    def of(self, h: Tensor, padding: Tensor) -> Tensor:
        """s_0 [B, n]."""
        return torch.tanh(self(both_ends(h, padding, self.out_features)))


class TorchUnit(GatedUnit):
    """`nn.GRU`'s gates."""

    def __init__(self, m: int, n: int) -> None:
        super().__init__(m, n)
        bound = n**-0.5
        self.U.bias = nn.Parameter(torch.empty(n).uniform_(-bound, bound))

    def forward(self, inputs: Tensor, s: Tensor) -> Tensor:
        """r acts after U and its bias, and z weights the old state."""
        to_gates, to_proposal = inputs.split([2 * self.n, self.n], dim=-1)
        gates = torch.sigmoid(to_gates + self.Uzr(s))
        z, r = gates.chunk(2, dim=-1)
        proposal = torch.tanh(to_proposal + r * self.U(s))
        return torch.lerp(proposal.to(z), s.to(z), z)


class LinearOutput(nn.Module):
    """`DeepOutput` without maxout."""

    def __init__(
        self,
        vocabulary: int,
        m: int,
        n: int,
        l: int,
        dropout: float,
        width: int | None = None,
    ) -> None:
        super().__init__()
        self.Uo = nn.Linear(n, l)
        self.Vo = nn.Linear(m, l, bias=False)
        self.Co = nn.Linear(width or 2 * n, l, bias=False)
        self.Wo = nn.Linear(l, vocabulary)
        self.dropout = nn.Dropout(dropout)

    def forward(self, s: Tensor, Ey: Tensor, c: Tensor) -> Tensor:
        """The sum has l numbers, and goes straight to Wo."""
        mixed = self.Uo(s) + self.Vo(Ey) + self.Co(c)
        return self.Wo(self.dropout(mixed))
