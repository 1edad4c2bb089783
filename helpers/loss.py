"""The training cost. Logits are [T, B, V] and gold ids [T, B]; costs are summed over tokens."""

import torch
from torch import Tensor
from torch.nn import functional as F

from helpers.config import Config
from helpers.text import PAD


def cross_entropy(logits: Tensor, gold: Tensor, smoothing: float = 0.0) -> Tensor:
    logits, gold = logits.flatten(0, 1), gold.flatten()
    return F.cross_entropy(
        logits, gold, ignore_index=PAD, reduction="sum", label_smoothing=smoothing
    )


def disagreement(logits: Tensor, gold: Tensor) -> Tensor:
    """For a batch whose halves are the same sentences: KL(other || own), the other held fixed."""
    own = logits.log_softmax(-1)
    other = own.detach().roll(gold.shape[1] // 2, dims=1)
    divergence = F.kl_div(own, other, reduction="none", log_target=True).sum(-1)
    return (divergence * (gold != PAD)).sum()


def cost(logits: Tensor, gold: Tensor, config: Config) -> Tensor:
    """What training lowers, computed in float32."""
    # On a CPU, a position at a time takes far less memory. Your own loss gets them all.
    positions = 1 if logits.is_cpu and not config.loss else len(gold)
    costs = []
    for scores, ids in zip(logits.split(positions), gold.split(positions), strict=True):
        scores = scores.float()
        if config.loss:
            costs.append(config.loss(scores, ids))
        else:
            costs.append(cross_entropy(scores, ids, config.label_smoothing))
        if config.consistency:
            costs.append(config.consistency * disagreement(scores, ids))
    return torch.stack(costs).sum()
