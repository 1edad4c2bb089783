"""How fast a configuration trains on this machine, from a few updates that stand for an epoch."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from helpers.batching import epoch_batches
from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.store.checks import check
from helpers.store.fitting import enough_memory, new_trainer
from helpers.training import Trainer


def seconds_per_update(config: Config, corpus: Corpus, count: int = 5) -> float:
    """The mean over `count` typical batches, after a round on them that warms the device up."""
    return _pace(new_trainer(config, corpus), count)


def training_minutes(configs: Sequence[Config], corpus: Corpus) -> float:
    """Roughly how long all their updates take here. Validation comes on top."""
    seconds = 0.0
    models = (replace(model, seed=0) for config in configs for model in config.members or [config])
    for config, seeds in Counter(models).items():
        check(config)
        trainer = new_trainer(config, corpus)
        seconds += seeds * trainer.total_updates * _pace(trainer, count=2)
    return seconds / 60


def _pace(trainer: Trainer, count: int) -> float:
    batches = epoch_batches(
        trainer.examples, trainer.config.batch_size, trainer.config.sort_pool, 0
    )
    batches.sort(key=lambda batch: sum(len(source) + len(target) for source, target in batch))
    with enough_memory(trainer.config):
        for _ in "warm-up", "timed":
            started = time.perf_counter()
            for rank in range(count):  # evenly spaced
                trainer.update(batches[int((rank + 0.5) / count * len(batches))])
    return (time.perf_counter() - started) / count
