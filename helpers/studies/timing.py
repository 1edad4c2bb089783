"""How fast a configuration trains on this machine, from a few updates that stand for an epoch."""

import statistics
import time
from collections.abc import Sequence

import torch

from helpers.batching import Example, epoch_batches
from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.hardware import keep_freed_memory
from helpers.store.train import enough_memory, new_trainer
from helpers.training import Trainer


def typical_batches(
    examples: Sequence[Example], size: int, pool: int, count: int
) -> list[Sequence[Example]]:
    """Batches from evenly spaced ranks of padded size."""

    def padded(batch: Sequence[Example]) -> int:
        return len(batch) * sum(max(map(len, side)) for side in zip(*batch, strict=True))

    ranked = sorted(epoch_batches(examples, size, pool, seed=0), key=padded)
    return [ranked[(2 * i + 1) * len(ranked) // (2 * count)] for i in range(count)]


def seconds_per_update(config: Config, corpus: Corpus, count: int = 5) -> float:
    """The mean over `count` typical batches, after a round on them that warms the device up."""
    return _pace(new_trainer(config, corpus), count)


def training_minutes(config: Config, corpus: Corpus) -> float:
    """Roughly how long all of a run's updates take here. Validation comes on top."""
    as_many_as_the_lessons = corpus.train * len(config.teachers)
    trainer = new_trainer(config, corpus, as_many_as_the_lessons)
    return trainer.total_updates * _pace(trainer, count=3) / 60


def _pace(trainer: Trainer, count: int) -> float:
    keep_freed_memory()
    config, seconds = trainer.config, []
    for batch in 2 * typical_batches(trainer.examples, config.batch_size, config.sort_pool, count):
        started = time.perf_counter()
        with enough_memory(config):
            trainer.update(batch)
        if trainer.device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return statistics.mean(seconds[count:])
