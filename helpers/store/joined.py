"""Long sentences, made by joining captions, and the paper's four models to train on them."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from helpers.config import Config, with_settings
from helpers.data.corpus import Corpus
from helpers.data.multi30k import load_multi30k
from helpers.store.ablations import BASE
from helpers.text import Pair

GROUPS = range(1, 5)  # captions to a sentence
# Each caption is seen once per group size, so this keeps the starter's words. A batch of the
# longer sentences holds about as many tokens as one of the base's.
LONG = replace(BASE, min_freq=BASE.min_freq * len(GROUPS), batch_size=64)
MODELS = {"rnnencdec": "RNNencdec", "rnnsearch": "RNNsearch"}


def joined(corpus: Corpus) -> Corpus:
    """Each split's pairs alone, and again joined at random in twos, threes and fours."""

    def join(pairs: Sequence[Pair]) -> tuple[Pair, ...]:
        rng, groups = random.Random(0), []
        for size in GROUPS:
            order = rng.sample(pairs, len(pairs))
            groups += [order[start : start + size] for start in range(0, len(order), size)]
        return tuple(Pair(*map(" ".join, zip(*group, strict=True))) for group in groups)

    return Corpus(f"{corpus.name}, joined", corpus.languages, *map(join, corpus.splits.values()))


def load_joined() -> Corpus:
    return joined(load_multi30k())


def configs(limits: Sequence[int] = (30, 50), base: Config = LONG) -> dict[str, Config]:
    """Both models, trained on sentences of up to each limit, under the paper's names for them."""
    return {
        f"{MODELS[model]}-{limit}": with_settings(
            base, {"architecture": model, "max_length": limit}
        )
        for limit, model in product(limits, MODELS)
    }
