"""Beam search, for any model. Shapes: B sentences, K hypotheses of each, V vocabulary."""

from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple, Self

import torch
from torch import Tensor

from helpers.errors import UserError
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
        gains, tokens = log_p.topk(min(width, log_p.shape[-1]))
        must_end, ended = must_end[:, None, None], self.ended[..., None]
        tokens = tokens.masked_fill(must_end, EOS).masked_fill(ended, PAD)
        gains = torch.where(must_end, log_p[..., EOS, None], gains).masked_fill(ended, 0)
        gains[..., 1:].masked_fill_(must_end | ended, -torch.inf)  # offer a forced token only once
        return tokens, self.scores[..., None] + gains

    def keep_best(self, tokens: Tensor, scores: Tensor, width: int) -> tuple[Self, Tensor]:
        """The beam of the best candidates [B, K, each], and the old row that each one extends."""
        B, K, each = scores.shape
        finished = self.ended[..., None] & scores.isfinite()
        priority = scores.masked_fill(finished, torch.inf).flatten(1)
        chosen = priority.topk(min(width, K * each)).indices
        sentence = torch.arange(B, device=chosen.device)[:, None]
        parent, choice = chosen // each, chosen % each
        prefix, token = self.tokens[sentence, parent], tokens[sentence, parent, choice, None]
        longer = torch.cat([prefix, token], dim=-1)
        beam = self._replace(tokens=longer, scores=scores[sentence, parent, choice])
        return beam, K * sentence + parent

    def select(self, which: Tensor) -> "Beam":
        return Beam(self.sentences[which], self.tokens[which], self.scores[which])

    def finished(self) -> Iterator[tuple[int, Hypothesis]]:
        """The hypotheses of the sentences whose search is over, each with its sentence."""
        over = self.select(self.ended.all(dim=1))
        for sentence, rows, scores in zip(*(field.tolist() for field in over), strict=True):
            for row, score in zip(rows, scores, strict=True):
                if score > -torch.inf:
                    yield sentence, Hypothesis(row[1 : row.index(EOS) + 1], score)


def grow(model: Model, source: Tensor, width: int, allow_unk: bool = False) -> Iterator[Beam]:
    """The beam after each token. A sentence leaves it once all its hypotheses have ended."""
    state, limits = model.start(source), length_limits(source)
    B, device = source.shape[1], source.device
    only_sos = torch.full((B, 1, 1), SOS, device=device)
    beam = Beam(torch.arange(B, device=device), only_sos, torch.zeros(B, 1, device=device))
    while len(beam.sentences):
        log_p, state = model.step(state, beam.tokens[..., -1].flatten())
        log_p = log_p.unflatten(0, beam.scores.shape)  # [B, K, V]
        for banned in (PAD, SOS) if allow_unk else (PAD, SOS, UNK):
            log_p[..., banned] = -torch.inf
        must_end = beam.tokens.shape[-1] >= limits[beam.sentences]
        tokens, scores = beam.candidates(log_p, width, must_end)
        beam, parents = beam.keep_best(tokens, scores, width)
        yield beam

        going = (~beam.ended).any(dim=1).nonzero()[:, 0]  # the one wait for the device in a step
        if len(going) < len(parents):
            beam, state = beam.select(going), model.branch(state, parents[going], going)
        elif width > 1:  # else each row has stayed where it was
            state = model.branch(state, parents, None)


@torch.inference_mode()
def beam_search(
    model: Model, source: Tensor, width: int = 5, allow_unk: bool = False, length_penalty: float = 1
) -> list[list[Hypothesis]]:
    """Each source [S, B] sentence's hypotheses, best first by log p / length ** length_penalty."""
    if not (isinstance(length_penalty, Real) and 0 <= float(length_penalty) <= 10):
        raise UserError(f"length_penalty must be a number from 0 to 10, not {length_penalty!r}.")
    found: list[list[Hypothesis]] = [[] for _ in range(source.shape[1])]
    for beam in list(grow(model, source, width, allow_unk)):  # read once the device is done
        for sentence, hypothesis in beam.finished():
            found[sentence].append(hypothesis)
    for hypotheses in found:
        hypotheses.sort(key=lambda h: -h.log_probability / len(h.ids) ** length_penalty)
    return found
