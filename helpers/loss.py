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
    def forward(ctx: Any, logits: Tensor, gold: Tensor, smoothing: float) -> Tensor:
        log_p = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
        ctx.save_for_backward(log_p, gold)
        ctx.smoothing = smoothing
        losses = -log_p.gather(-1, gold)
        if smoothing:
            losses = losses.lerp(-log_p.mean(-1, keepdim=True), smoothing)
        return losses.masked_fill(gold == PAD, 0).sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, None]:
        log_p, gold = ctx.saved_tensors
        gradient = log_p.exp_().sub_(ctx.smoothing / log_p.shape[-1])
        gradient.scatter_add_(-1, gold, log_p.new_full(gold.shape, ctx.smoothing - 1))
        return gradient.mul_(scale * (gold != PAD)), None, None


def cross_entropy(logits: Tensor, gold: Tensor, smoothing: float = 0.0) -> Tensor:
    """The loss of logits [T, B, V] against gold ids [T, B], summed over all but padding."""
    return _CrossEntropy.apply(logits, gold[..., None], smoothing)
