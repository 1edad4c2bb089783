"""The training objective."""

from typing import Any

import torch
from torch import Tensor

from helpers.text import PAD


class _CrossEntropy(torch.autograd.Function):
    """`F.cross_entropy`, with its gradient (predicted minus wanted) written in place.

    A batch's logits are tens of megabytes, and autograd would fill and add several more such
    tensors on the way back.
    """

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, gold: Tensor, smoothing: float, consistency: float
    ) -> Tensor:
        log_p = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
        losses = -log_p.gather(-1, gold)
        if smoothing:
            losses = losses.lerp(-log_p.mean(-1, keepdim=True), smoothing)
        gap = torch.sub(*log_p.chunk(2, dim=1)) if consistency else None
        p, difference = log_p.exp_(), None
        if gap is not None:  # the two divergences add up to the sum of (p - q)(log p - log q)
            difference = torch.sub(*p.chunk(2, dim=1)).mul_(consistency)
            losses.chunk(2, dim=1)[0].add_(gap.mul_(difference).sum(-1, keepdim=True))
        ctx.save_for_backward(p, difference, gold)
        ctx.smoothing = smoothing
        return losses.masked_fill(gold == PAD, 0).sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, None, None]:
        p, difference, gold = ctx.saved_tensors
        gradient = p.sub_(ctx.smoothing / p.shape[-1])
        gradient.scatter_add_(-1, gold, p.new_full(gold.shape, ctx.smoothing - 1))
        if difference is not None:
            first, second = gradient.chunk(2, dim=1)
            first += difference
            second -= difference
        return gradient.mul_(scale * (gold != PAD)), None, None, None


def cross_entropy(
    logits: Tensor, gold: Tensor, smoothing: float = 0.0, consistency: float = 0.0
) -> Tensor:
    """The loss of logits [T, B, V] against gold ids [T, B], summed over all but padding.

    With `consistency`, the batch's halves are the same sentences under different dropout. Each
    also learns from the other: that weight times KL(other || own), with the other held fixed.
    """
    return _CrossEntropy.apply(logits, gold[..., None], smoothing, consistency)
