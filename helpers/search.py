"""Beam search, for any model. Shapes: B sentences, K hypotheses of each, V vocabulary."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import torch
from torch import Tensor

from helpers.model import Model
from helpers.text import EOS, PAD, SOS, UNK


class Hypothesis(NamedTuple):
    ids: list[int]  # ends with <eos>
    log_probability: float

    @property
    def mean_log_probability(self) -> float:
        return self.log_probability / len(self.ids)


def length_limits(source: Tensor) -> Tensor:
    """The most tokens, <eos> included, that each sentence's translation may have."""
    return 2 * (source != PAD).sum(dim=0) + 6


class Beam(NamedTuple):
    """Each sentence's hypotheses. One that has ended keeps its place, and is padded."""

    sentences: Tensor  # [B]: their places in the batch
    tokens: Tensor  # [B, K, length], from <sos> on
    scores: Tensor  # [B, K]: log-probabilities, or -inf in a place that nothing could fill

    @property
    def ended(self) -> Tensor:
        last = self.tokens[..., -1]
        return (last == EOS) | (last == PAD) | self.scores.isneginf()

    def candidates(self, log_p: Tensor, width: int, must_end: Tensor) -> tuple[Tensor, Tensor]:
        """Each hypothesis's `width` likeliest next tokens, and the scores that they lead to."""
        gains, tokens = top(log_p, width)
        only_one = torch.full_like(gains, -torch.inf)
        only_one[..., 0] = 0
        at_the_limit = must_end, EOS, log_p[..., EOS, None]  # only <eos> may follow
        finished = self.ended, PAD, 0  # only <pad> may follow, and it costs nothing
        for forced, token, gain in at_the_limit, finished:
            gains = torch.where(forced[..., None], only_one + gain, gains)
            tokens = tokens.masked_fill(forced[..., None], token)
        return tokens, self.scores[..., None] + gains

    def keep_best(self, tokens: Tensor, scores: Tensor, width: int) -> tuple[Self, Tensor]:
        """The beam of the best candidates [B, K, k], and the old row that each one extends."""
        B, K, k = scores.shape
        priority = scores.masked_fill(self.ended[..., None] & scores.isfinite(), torch.inf)
        chosen = priority.flatten(1).topk(min(width, K * k)).indices
        parents = chosen // k + K * torch.arange(B, device=chosen.device)[:, None]
        tokens, scores = (each.flatten(1).gather(1, chosen) for each in (tokens, scores))
        longer = torch.cat([self.tokens.flatten(0, 1)[parents], tokens[..., None]], dim=-1)
        return self._replace(tokens=longer, scores=scores), parents

    def hypotheses(self) -> dict[int, list[Hypothesis]]:
        """Those of the sentences that are finished, best mean log-probability first."""
        beam = Beam(*(each.cpu() for each in self))
        done, found = beam.ended.all(dim=1), {}
        for sentence, rows, scores in zip(*(each[done].tolist() for each in beam), strict=True):
            ended = [
                Hypothesis(row[1 : row.index(EOS) + 1], score)
                for row, score in zip(rows, scores, strict=True)
                if score > -torch.inf
            ]
            found[sentence] = sorted(ended, key=lambda h: -h.mean_log_probability)
        return found


def grow(model: Model, source: Tensor, width: int, allow_unk: bool = False) -> Iterator[Beam]:
    """The beam after each token. A sentence leaves it once all its hypotheses have ended."""
    B, limits, state = source.shape[1], length_limits(source), model.start(source)
    start = source.new_full((B, 1, 1), SOS), torch.zeros(B, 1, device=source.device)
    beam = Beam(torch.arange(B, device=source.device), *start)
    while len(beam.sentences):
        log_p, state = model.step(state, beam.tokens[..., -1].flatten())
        log_p = log_p.unflatten(0, beam.scores.shape)
        log_p[..., PAD if allow_unk else UNK : EOS] = -torch.inf  # <unk>, <pad> and <sos>
        must_end = beam.tokens.shape[-1] >= limits[beam.sentences, None]
        beam, parents = beam.keep_best(*beam.candidates(log_p, width, must_end), width)
        yield beam

        going = (~beam.ended).any(dim=1).nonzero()[:, 0]  # the one wait for the device in a step
        if len(going) < len(parents):
            beam = Beam(*(each[going] for each in beam))
            state = model.branch(state, parents[going], going)
        elif width > 1:  # else each row has stayed where it was
            state = model.branch(state, parents, None)


@torch.inference_mode()
def beam_search(
    model: Model, source: Tensor, width: int = 5, allow_unk: bool = False
) -> list[list[Hypothesis]]:
    """Each source [S, B] sentence's finished hypotheses, best first. Width 1 is greedy search."""
    found = {}
    for beam in list(grow(model, source, width, allow_unk)):  # read once the device is done
        found.update(beam.hypotheses())
    return [found[sentence] for sentence in range(source.shape[1])]


def top(x: Tensor, k: int, block: int = 64) -> tuple[Tensor, Tensor]:
    """`x.topk(k)`, but several times as fast: the best lie in the k blocks with the best maxima."""
    V, whole = x.shape[-1], x.shape[-1] // block * block
    if whole <= k * block:
        return x.topk(min(k, V))
    blocks = x[..., :whole].unflatten(-1, (-1, block)).amax(-1).topk(k).indices
    inside = (block * blocks[..., None] + torch.arange(block, device=x.device)).flatten(-2)
    rest = torch.arange(whole, V, device=x.device).expand(*x.shape[:-1], -1)
    places = torch.cat([inside, rest], dim=-1)
    values, chosen = x.gather(-1, places).topk(k)
    return values, places.gather(-1, chosen)
