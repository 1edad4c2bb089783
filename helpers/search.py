"""Beam search, for any model.

Shapes: B sentences, K hypotheses of each, V vocabulary.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, inf

from helpers import hardware
from helpers.errors import UserError
from helpers.model import Model, select
from helpers.text import EOS, PAD, SOS, UNK

FINISHED = inf  # a finished hypothesis competes with this score, and so keeps its place


class Hypothesis(NamedTuple):
    """A finished translation."""

    ids: list[int]  # ends with <eos>
    log_probability: float

    def score(self, length_penalty: float = 1) -> float:
        """What ranks it: by default, the mean log-probability of a token."""
        length = len(self.ids) or 1  # a blank line's translation has no tokens
        return self.log_probability / length**length_penalty


def length_limits(source: Tensor) -> Tensor:
    """The most tokens, <eos> included, that each sentence's translation may have."""
    return 2 * (source != PAD).sum(dim=0) + 6


class Beam(NamedTuple):
    """Each sentence's hypotheses. One that has ended stays, and grows by <pad>."""

    sentences: Tensor  # [B]: their places in the batch
    tokens: Tensor  # [B, K, length], from <sos> on
    scores: Tensor  # [B, K]: log-probabilities, or -inf in an empty place

    @property
    def ended(self) -> Tensor:
        """Which places [B, K] have nothing left to extend."""
        last = self.tokens[..., -1]
        return (last == EOS) | (last == PAD) | ~self.scores.isfinite()

    def candidates(self, log_p: Tensor, must_end: Tensor) -> Tensor:
        """Turn log_p [B, K, V], in place, into the score with each next token.

        A hypothesis that is growing may take any token. One at its length limit may
        take only <eos>, and one that has finished only <pad>. All else scores -inf.
        """
        ended = self.ended
        growing = self.scores.masked_fill(ended, -inf)
        with_eos = growing + log_p[..., EOS]
        scores = log_p.add_(growing.masked_fill(must_end, -inf)[..., None])
        scores[..., EOS] = with_eos
        is_finished = ended & self.scores.isfinite()  # and not just an empty place
        scores[..., PAD] = torch.where(is_finished, FINISHED, -inf)
        return scores

    def keep_best(self, candidates: Tensor, width: int) -> tuple["Beam", Tensor]:
        """The beam of the best candidates, and the state's row that each extends."""
        B, K, V = candidates.shape
        # To sort all K V candidates is slow, so first rank the tokens by their best.
        # Nothing is lost: any other token's candidates have `width` better ones.
        few = min(width, V)
        likely = candidates.amax(dim=1).topk(few).indices  # [B, few]
        shortlist = candidates.take_along_dim(likely[:, None], dim=-1)  # [B, K, few]
        scores, chosen = shortlist.flatten(1).topk(min(width, K * few))

        sentence = torch.arange(B, device=chosen.device)[:, None]
        parent = chosen // few
        token = likely[sentence, chosen % few]
        so_far = self.tokens[sentence, parent]
        tokens = torch.cat([so_far, token[..., None]], dim=-1)
        own_scores = self.scores[sentence, parent]
        scores = torch.where(scores == FINISHED, own_scores, scores)
        return Beam(self.sentences, tokens, scores), K * sentence + parent

    def finished(self) -> Iterator[tuple[int, list[Hypothesis]]]:
        """Each sentence whose search is over: its place, and its hypotheses."""
        over = select(self, self.ended.all(dim=1).nonzero()[:, 0])
        as_lists = [field.tolist() for field in over]
        for sentence, rows, scores in zip(*as_lists, strict=True):
            hypotheses = [
                Hypothesis(row[1 : row.index(EOS) + 1], score)
                for row, score in zip(rows, scores, strict=True)
                if score > -inf
            ]
            yield sentence, hypotheses


def grow(
    model: Model, source: Tensor, width: int, unknown: str = "ban"
) -> Iterator[Beam]:
    """The beam after each token. A sentence leaves once all its hypotheses end.

    Unless `unknown` is "ban", they may hold <unk>. A `Translator` does the copying.
    """
    state = model.start(source)
    limits = length_limits(source)
    B = source.shape[1]
    beam = Beam(
        sentences=torch.arange(B, device=source.device),
        tokens=source.new_full((B, 1, 1), SOS),
        scores=torch.zeros(B, 1, device=source.device),
    )
    while len(beam.sentences):
        last = beam.tokens[..., -1].reshape(1, -1)
        [logits], state = model.advance(state, last)
        log_p = logits.log_softmax(-1).unflatten(0, beam.scores.shape)  # [B, K, V]
        log_p[..., SOS] = -inf
        if unknown == "ban":
            log_p[..., UNK] = -inf
        must_end = beam.tokens.shape[-1] >= limits[beam.sentences, None]
        beam, parents = beam.keep_best(beam.candidates(log_p, must_end), width)
        yield beam

        # This is a step's one wait for the device.
        going = (~beam.ended).any(dim=1).nonzero()[:, 0]
        if len(going) < len(parents):
            beam = select(beam, going)
            state = model.branch(state, parents[going], going)
        elif width > 1:  # else each row has stayed where it was
            state = model.branch(state, parents, None)


@torch.inference_mode()
def beam_search(
    model: Model,
    source: Tensor,
    width: int = 5,
    unknown: str = "ban",
    length_penalty: float = 1,
) -> list[list[Hypothesis]]:
    """The hypotheses of each sentence of `source` [S, B], best first by their score."""
    hardware.prepare_memory()
    with hardware.quick_products():
        # Reading a beam waits for the device, so none is read until the end.
        beams = list(grow(model, source, width, unknown))
    found = {}
    for beam in beams:
        for sentence, hypotheses in beam.finished():
            found[sentence] = sorted(hypotheses, key=lambda h: -h.score(length_penalty))
    if not all(found.values()) or any(beam.scores.isnan().any() for beam in beams):
        raise UserError(
            "The model's outputs are not numbers (NaN), so it cannot translate. "
            "Look for a division by zero or the log of zero in a part that you "
            "changed, or train again at a lower learning rate."
        )
    return [found[sentence] for sentence in sorted(found)]
