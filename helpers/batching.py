"""Padded, time-major batches of sentences of similar length."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from helpers.text import PAD

Example = tuple[list[int], list[int]]  # source and target ids, each between <sos> and <eos>


def pad(sentences: Sequence[list[int]], device: torch.device | str = "cpu") -> Tensor:
    """Ids as [time, batch], padded at the end."""
    longest = max(map(len, sentences))
    rows = [ids + [PAD] * (longest - len(ids)) for ids in sentences]
    ids = torch.tensor(rows, device="cpu").T.contiguous()
    if torch.device(device).type == "cuda":  # a copy from ordinary memory would wait for the GPU
        ids = ids.pin_memory()
    return ids.to(device, non_blocking=True)


def collate(batch: Sequence[Example], device: torch.device | str = "cpu") -> tuple[Tensor, Tensor]:
    sources, targets = zip(*batch, strict=True)
    return pad(sources, device), pad(targets, device)


def chunks(examples: Sequence[Example], size: int) -> list[Sequence[Example]]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]


def sorted_batches(examples: Sequence[Example], size: int) -> list[Sequence[Example]]:
    """Batches by target length, then source length.

    Sources run up for one target length and down for the next, so that a batch which straddles
    the two doesn't hold both the longest and the shortest.
    """

    def lengths(example: Example) -> tuple[int, int]:
        source, target = map(len, example)
        return target, source if target % 2 else -source

    return chunks(sorted(examples, key=lengths), size)


def epoch_batches(
    examples: Sequence[Example], size: int, pool: int, seed: int, epoch: int | None = None
) -> list[Sequence[Example]]:
    """Shuffle, then sort `pool` batches' worth at a time and cut it up (appendix B.2).

    With no `epoch` that is all, as in the paper. Each `epoch` has a shuffle of its own, and takes
    its batches in random order rather than from short to long.
    """
    rng = random.Random(f"{seed}/{epoch}")
    pools = chunks(rng.sample(examples, len(examples)), size * pool)
    batches = [batch for part in pools for batch in sorted_batches(part, size)]
    if epoch is not None:
        rng.shuffle(batches)
    return batches
