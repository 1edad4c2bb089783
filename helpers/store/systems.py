"""The project's named systems, which `results/` records, and what to call any other run."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.data.multi30k import load_multi30k
from helpers.data.tatoeba import load_tatoeba

# Appendix B to the letter, at about a quarter of the paper's widths.
PAPER = Config(embedding_dim=160, hidden_dim=256, maxout_dim=128, patience=5)

# The same equations under a modern recipe.
RNNSEARCH = Config(
    batch_size=96,
    sort_pool=100,
    reshuffle=True,
    embedding_dim=256,
    hidden_dim=256,
    maxout_dim=256,
    init="modern",
    dropout=0.3,
    tie_weights=True,
    reduction="mean",
    label_smoothing=0.1,
    optimizer="adamw",
    learning_rate=0.002,
    weight_decay=0.05,
    schedule="linear",
    warmup_updates=200,
    epochs=16,
)

RNNENCDEC = replace(RNNSEARCH, architecture="rnnencdec")

# The base of the ablations: few and large updates, since a GPU takes as long over a small one.
# Updates end it, and not epochs, whatever the batch size.
BASE = replace(
    RNNSEARCH,
    batch_size=160,
    embedding_dim=128,
    maxout_dim=128,
    dropout=0.2,
    learning_rate=0.008,
    weight_decay=0.1,
    warmup_updates=100,
    max_updates=1000,
    epochs=100,
    validations_per_epoch=1,
)

# Wired as the authors' code is. Narrower embeddings keep its stored weights small.
RNNSEARCH_AUTHORS = replace(
    RNNSEARCH,
    wiring="authors",
    embedding_dim=128,
    maxout_dim=128,
    dropout=0.25,
    learning_rate=0.003,
    epochs=20,
)

# The recipe of the popular tutorials, at its own sizes. Batches are sorted, for speed.
COMMON = Config(
    batch_size=128,
    sort_pool=100,
    reshuffle=True,
    embedding_dim=256,
    hidden_dim=512,
    maxout_dim=256,
    init="torch",
    dropout=0.5,
    gates="torch",
    first_state="both",
    reduction="mean",
    teacher_forcing=0.5,
    optimizer="adam",
    learning_rate=0.001,
    schedule="plateau",
    epochs=20,
    patience=5,
    validations_per_epoch=1,
)

TRANSFORMER = replace(
    RNNSEARCH,
    architecture="transformer",
    subwords=5000,
    max_length=100,
    hidden_dim=512,
    dropout=0.3,
    warmup_updates=500,
    epochs=28,
)

# RNNsearch on the Transformer's vocabulary, to tell architecture from vocabulary.
RNNSEARCH_SUBWORDS = replace(RNNSEARCH, subwords=5000, max_length=100)

# A consistency loss regularises in place of some of the dropout.
RNNSEARCH_CONSISTENT = replace(RNNSEARCH_SUBWORDS, dropout=0.2, consistency=1.5)
COMPACT = replace(
    TRANSFORMER,
    embedding_dim=160,
    hidden_dim=384,
    dropout=0.2,
    consistency=1.5,
    learning_rate=0.003,
    epochs=40,
)
BEST = Config(members=(RNNSEARCH_CONSISTENT, TRANSFORMER, COMPACT))

SPANISH = replace(TRANSFORMER, batch_size=192, dropout=0.1, epochs=12)

# For the generated corpus of the demo.
DEMO = replace(
    RNNSEARCH,
    embedding_dim=48,
    hidden_dim=48,
    maxout_dim=48,
    dropout=0.1,
    batch_size=32,
    learning_rate=0.01,
    warmup_updates=50,
    epochs=4,
)


class System(NamedTuple):
    config: Config
    load_corpus: Callable[[], Corpus] = load_multi30k
    bits: int = 0  # of each weight in `results/`; with 0, none are kept
    group: str = ""  # a folder in `results/`. Its runs are never scored on the test split


SYSTEMS = {
    "paper": System(PAPER),
    "common": System(COMMON),
    "rnnencdec": System(RNNENCDEC),
    "rnnsearch": System(RNNSEARCH, bits=7),
    "rnnsearch-authors": System(RNNSEARCH_AUTHORS, bits=7),
    "rnnsearch-subwords": System(RNNSEARCH_SUBWORDS),
    "transformer": System(TRANSFORMER, bits=7),
    "compact": System(COMPACT, bits=7),
    "best": System(BEST),
    "spanish": System(SPANISH, load_tatoeba, bits=7),
}
STEPS = {"rnnsearch-consistent": System(RNNSEARCH_CONSISTENT, bits=7, group="steps")}


def nearest(config: Config) -> tuple[str, Config]:
    """The system, or the base, that has the most settings in common with `config`."""
    named = {name: system.config for name, system in SYSTEMS.items()} | {"base": BASE}
    return min(named.items(), key=lambda item: len(config.changes(item[1])))


def describe(changes: Mapping[str, Any]) -> str:
    """Settings as one would type them. A part of your own has the start of its digest."""
    typed = ", ".join(f"{name}={value}" for name, value in changes.items())
    return re.sub(r"(@[0-9a-f]{4})[0-9a-f]{6}", r"\1", typed)


def name_of(config: Config) -> str:
    """The nearest system, and how `config` differs from it."""
    name, system = nearest(config)
    changes = config.changes(system)
    if "members" in changes:
        return f"an ensemble of {len(config.members)}"
    if changes.pop("parent", None):
        return f"{name}, extended"
    if len(changes) > 3:
        own = f" ({describe(config.own_parts)})" if config.own_parts else ""
        return f"{name} with {len(changes)} changes{own}"
    return f"{name} with {describe(changes)}" if changes else name
