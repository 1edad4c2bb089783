"""The named ablations: one base, and variants that train for as many updates."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from helpers.config import Config
from helpers.rnnsearch import Attention, State
from helpers.store.systems import RNNSEARCH

# About half of `rnnsearch`'s training. Updates end it, not epochs, whatever the batch size.
BASE = replace(RNNSEARCH, max_updates=2500, epochs=100, validations_per_epoch=1)
AUTHORS = replace(BASE, wiring="authors")
SEEDS = 3  # of a base, whose variation is the yardstick for every difference
SHARES = (1 / 16, 1 / 8, 1 / 4)  # of the training split, on the recorded learning curve


def seeded(config: Config, count: int) -> list[Config]:
    return [replace(config, seed=config.seed + i) for i in range(count)]


def with_budget(config: Config, updates: int) -> Config:
    """`config` on a schedule of that many updates, whose warm-up shrinks with it."""
    warmup = config.warmup_updates
    warmup = (
        warmup * updates // config.max_updates if config.max_updates else min(warmup, updates // 10)
    )
    return replace(config, max_updates=updates, warmup_updates=warmup)


def on_a_fraction(config: Config) -> Config:
    """A share of the corpus is soon overfitted, so its run stops once its best is well past."""
    return replace(config, patience=4)


class Sharp(Attention):
    """The notebook's worked example of a part of one's own."""

    def forward(self, state: State) -> tuple[Tensor, Tensor]:
        e = self.score(state).masked_fill(state.padding, -torch.inf)
        alpha = (4 * e).softmax(dim=-1)
        return (alpha[:, None] @ state.h).squeeze(1), alpha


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
    "base-fp32": replace(BASE, precision="fp32"),
    "authors": AUTHORS,
    "conditional": replace(BASE, wiring="conditional"),
    "dot": replace(AUTHORS, attention="dot"),
    "general": replace(AUTHORS, attention="general"),
    "coverage": replace(AUTHORS, attention="coverage"),
    "sharp": replace(BASE, attention=Sharp),  # type: ignore[arg-type]
}
LABELS = {
    "base": "The base",
    "rnnencdec": "No attention (RNNencdec)",
    "paper-recipe": "The paper's recipe",
    "paper-recipe+adamw": "The paper's recipe with AdamW",
    "paper-recipe+adamw+init": "No dropout, smoothing or tying",
    "paper-recipe+adamw+init+dropout": "No smoothing or tying",
    "no-maxout": "No maxout",
    "forward-encoder": "No backward encoder",
    "torch-gates": "PyTorch's gates",
    "previous-readout": "Output from the previous state",
    "forcing-0.5": "Teacher forcing half the time",
    "forcing-0": "No teacher forcing",
    "hidden-128": "128 hidden units",
    "hidden-512": "512 hidden units",
    "dropout-0": "No dropout",
    "dropout-0.5": "Dropout of 0.5",
    "base-fp32": "The base, in float32",
    "authors": "Authors' wiring",
    "conditional": "Conditional GRU",
    "dot": "Authors' wiring, dot score",
    "general": "Authors' wiring, general score",
    "coverage": "Authors' wiring, coverage",
    "sharp": "attention=Sharp",
}
ABLATIONS = VARIANTS | {
    f"{name}-seed-{config.seed}": config
    for name in ("base", "rnnencdec", "authors")
    for config in seeded(VARIANTS[name], SEEDS)[1:]
}
