"""The named ablations: one base, and variants that train for as many updates."""

from dataclasses import replace
from typing import Any

from helpers.config import Config
from helpers.systems import RNNSEARCH

# About half of `rnnsearch`'s training. Updates end it, not epochs, whatever the batch size.
BASE = replace(RNNSEARCH, max_updates=2500, epochs=100, validations_per_epoch=1)
SEEDS = 3  # of the base, whose spread is the yardstick for every difference


def seeded(config: Config, count: int) -> list[Config]:
    return [replace(config, seed=config.seed + i) for i in range(count)]


# Appendix B.2's optimiser, with the cost and the schedule that go with it.
ADADELTA: dict[str, Any] = {
    "optimizer": "adadelta",
    "learning_rate": 1,
    "reduction": "sum",
    "weight_decay": 0,
    "schedule": "constant",
    "warmup_updates": 0,
}

# The base's recipe, undone a step at a time until it is the paper's.
_dropout = replace(BASE, label_smoothing=0, tie_weights=False)
_init = replace(_dropout, dropout=0)
_adamw = replace(_init, init="paper")
_paper = replace(_adamw, **ADADELTA)

VARIANTS = {
    "base": BASE,
    "rnnencdec": replace(BASE, architecture="rnnencdec"),
    "paper-recipe": _paper,
    "paper-recipe+adamw": _adamw,
    "paper-recipe+adamw+init": _init,
    "paper-recipe+adamw+init+dropout": _dropout,
    "no-maxout": replace(BASE, maxout=False),
    "forward-encoder": replace(BASE, bidirectional=False),
    "torch-gates": replace(BASE, gates="torch"),
    "previous-readout": replace(BASE, readout="previous"),
    "forcing-0.5": replace(BASE, teacher_forcing=0.5),
    "forcing-0": replace(BASE, teacher_forcing=0),
    "hidden-128": replace(BASE, hidden_dim=128),
    "hidden-512": replace(BASE, hidden_dim=512),
    "dropout-0": replace(BASE, dropout=0),
    "dropout-0.5": replace(BASE, dropout=0.5),
}
ABLATIONS = VARIANTS | {
    f"{name}-seed-{config.seed}": config
    for name in ("base", "rnnencdec")
    for config in seeded(VARIANTS[name], SEEDS)[1:]
}
