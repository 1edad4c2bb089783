"""The recorded ablations: variants of one base, and the paper's four models on long sentences."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.data.multi30k import load_multi30k
from helpers.store.systems import BASE, STEPS, SYSTEMS, System
from helpers.text import Pair

SEEDS = 3  # of a base, whose variation is the yardstick for every difference
AUTHORS = replace(BASE, wiring="authors")
# Appendix B.2's optimiser, with the cost and the schedule that go with it: all are the defaults.
_OPTIMISATION = "optimizer learning_rate reduction weight_decay schedule warmup_updates"
ADADELTA = {name: getattr(Config, name) for name in _OPTIMISATION.split()}
GROUPS = range(1, 5)  # captions to a long sentence
# Each caption is seen once per group size, so this keeps the starter's words.
LONG = replace(BASE, min_freq=BASE.min_freq * len(GROUPS), batch_size=96)


def seeded(config: Config, count: int) -> list[Config]:
    return [replace(config, seed=config.seed + i) for i in range(count)]


def with_budget(config: Config, updates: int) -> Config:
    """`config` on a schedule of that many updates, whose warm-up shrinks with it."""
    whole = config.max_updates or max(updates, 10 * config.warmup_updates)
    warmup = config.warmup_updates * updates // whole
    return replace(config, max_updates=updates, warmup_updates=warmup)


def joined(corpus: Corpus | None = None) -> Corpus:
    """Each split's pairs alone, and again joined at random in twos, threes and fours."""

    def join(pairs: Sequence[Pair]) -> tuple[Pair, ...]:
        rng, groups = random.Random(0), []
        for size in GROUPS:
            order = rng.sample(pairs, len(pairs))
            groups += [order[start : start + size] for start in range(0, len(order), size)]
        return tuple(Pair(*map(" ".join, zip(*group, strict=True))) for group in groups)

    corpus = corpus or load_multi30k()
    return Corpus(f"{corpus.name}, joined", corpus.languages, *map(join, corpus.splits.values()))


def long_models(limits: Sequence[int] = (30, 50), base: Config = LONG) -> dict[str, Config]:
    """Both models, trained on sentences of up to each limit, under the paper's names for them."""
    models = ("RNNencdec", replace(base, architecture="rnnencdec")), ("RNNsearch", base)
    return {f"{name}-{n}": replace(config, max_length=n) for n in limits for name, config in models}


class LSTM(nn.Module):  # the notebook's example of a part of one's own
    def __init__(self, m: int, n: int) -> None:
        super().__init__()
        self.W = nn.Linear(m, 4 * n)
        self.U = nn.Linear(n, 4 * n, bias=False)

    def start(self, s: Tensor) -> tuple[Tensor, Tensor]:
        return s, torch.zeros_like(s)

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        s, cell = state
        keep, write, show, proposal = (x + self.U(s)).chunk(4, dim=-1)
        cell = keep.sigmoid() * cell + write.sigmoid() * proposal.tanh()
        return show.sigmoid() * cell.tanh(), cell


_BARE = replace(BASE, init="paper", dropout=0, label_smoothing=0, tie_weights=False)
_VARIANTS = {
    "no-attention": replace(BASE, architecture="rnnencdec"),
    "forcing-0.5": replace(BASE, teacher_forcing=0.5),
    "hidden-128": replace(BASE, hidden_dim=128),
    "dropout-0": replace(BASE, dropout=0),
    "authors": AUTHORS,
    "dot": replace(BASE, attention="dot"),
    "scaled-dot": replace(BASE, attention="scaled-dot"),
    "paper-recipe": replace(_BARE, **ADADELTA),
    "paper-recipe+adamw": _BARE,
    "lstm": replace(BASE, unit=LSTM),
    **dict(zip(["base", "base-seed-1235", "base-seed-1236"], seeded(BASE, SEEDS), strict=True)),
}
RECORDED = STEPS | SYSTEMS | {k: System(v, group="ablations") for k, v in _VARIANTS.items()}
RECORDED |= {k.lower(): System(v, joined, group="ablations") for k, v in long_models().items()}
