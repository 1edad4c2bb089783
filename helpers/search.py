"""Beam search, for any model. Shapes: B sentences, K beam width, N live hypotheses."""

from typing import NamedTuple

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


@torch.inference_mode()
def beam_search(
    model: Model, source: Tensor, width: int = 5, allow_unk: bool = False
) -> list[list[Hypothesis]]:
    """Each source [S, B] sentence's finished hypotheses, best mean log-probability first.

    A hypothesis that ends keeps its place in the beam, so the beam narrows until all have ended.
    Width 1 is therefore greedy search. Only live hypotheses go through the model.
    """
    B, K = source.shape[1], width
    limits = length_limits(source)
    banned = [PAD, SOS] if allow_unk else [PAD, SOS, UNK]
    finished: list[list[Hypothesis]] = [[] for _ in range(B)]
    places = source.new_full((B,), K)  # not yet taken by a finished hypothesis
    ranks = torch.arange(K, device=source.device)

    # The live hypotheses, a row each.
    state = model.start(source)
    sentence, rank = torch.arange(B, device=source.device), source.new_zeros(B)
    prefix = source.new_full((B, 1), SOS)
    score = torch.zeros(B, device=source.device)

    while len(prefix):
        log_p, state = model.step(state, prefix[:, -1])
        log_p[:, banned] = -torch.inf
        out_of_room = prefix.shape[1] >= limits[sentence]
        log_p[out_of_room, :EOS] = log_p[out_of_room, EOS + 1 :] = -torch.inf

        # A sentence's K best continuations are among the K best of each of its hypotheses.
        k = min(K, log_p.shape[1])
        best_log_p, best_token = log_p.topk(k)
        grid = log_p.new_full((B, K, k), -torch.inf)
        grid[sentence, rank] = score[:, None] + best_log_p
        row_at = source.new_zeros(B, K)
        row_at[sentence, rank] = torch.arange(len(prefix), device=source.device)
        top, choice = grid.flatten(1).topk(K)
        sentence, rank = torch.where((ranks < places[:, None]) & (top > -torch.inf))
        score, choice = top[sentence, rank], choice[sentence, rank]
        row = row_at[sentence, choice // k]
        prefix = torch.cat([prefix[row], best_token[row, choice % k, None]], dim=1)

        ended = prefix[:, -1] == EOS
        for b, ids, total in zip(
            *(x[ended].tolist() for x in (sentence, prefix, score)), strict=True
        ):
            finished[b].append(Hypothesis(ids[1:], total))
        places -= torch.bincount(sentence[ended], minlength=B)
        sentence, rank, prefix, score, row = (
            x[~ended] for x in (sentence, rank, prefix, score, row)
        )
        if K > 1 or ended.any():  # else each row has stayed where it was
            state = model.reorder(state, row)

    return [sorted(found, key=lambda h: -h.mean_log_probability) for found in finished]
