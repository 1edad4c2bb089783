"""The paper's experiment on long sentences, which we make by joining captions."""

import random
from collections.abc import Iterable
from dataclasses import replace

from helpers.config import Config
from helpers.corpus import Corpus, Pairs
from helpers.systems import BASE
from helpers.text import Pair

# Each caption is seen four times, so this keeps the starter's words.
LONG = replace(BASE, min_freq=4 * BASE.min_freq, batch_size=96)


def joined(corpus: Corpus) -> Corpus:
    """Each pair alone, and again in a random two, three and four of its split."""
    splits = map(_join, corpus.without_leaks().splits.values())
    return Corpus(f"{corpus.name}, joined", corpus.languages, *splits)


def _join(pairs: Pairs) -> Pairs:
    rng = random.Random(0)
    long_pairs = []
    for size in 1, 2, 3, 4:
        order = rng.sample(pairs, len(pairs))
        for start in range(0, len(order), size):
            sides = zip(*order[start : start + size], strict=True)
            long_pairs.append(Pair(*map(" ".join, sides)))
    return tuple(long_pairs)


def long_models(
    limits: Iterable[int] = (30, 50), base: Config = LONG
) -> dict[str, Config]:
    """Both models on sentences of up to each limit, by the paper's names for them."""
    models = {}
    for limit in limits:
        search = replace(base, max_length=limit)
        models[f"RNNencdec-{limit}"] = replace(search, architecture="rnnencdec")
        models[f"RNNsearch-{limit}"] = search
    return models
