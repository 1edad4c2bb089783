"""The project's named systems, which `results/` records."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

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
TRANSFORMER_SMALL = replace(
    TRANSFORMER,
    embedding_dim=160,
    hidden_dim=384,
    dropout=0.2,
    consistency=1.5,
    learning_rate=0.003,
    epochs=40,
)
# Goes on from the stored weights of `transformer-small`.
TRANSFORMER_LONGER = replace(
    TRANSFORMER_SMALL,
    parent="731b094e7b99-9ac22137",
    subword_dropout=0.1,
    learning_rate=0.002,
    weight_decay=0.1,
    warmup_updates=200,
    epochs=30,
    validations_per_epoch=1,
    seed=1235,
    weight_bits=8,
)
TWO_MODELS = Config(members=(RNNSEARCH_CONSISTENT, TRANSFORMER))
THREE_MODELS = Config(members=(*TWO_MODELS.members, TRANSFORMER_SMALL))
COMPACT = replace(TRANSFORMER_LONGER, teachers=(THREE_MODELS,), epochs=10)
BEST = Config(members=(*TWO_MODELS.members, TRANSFORMER_LONGER))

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
    with_weights: bool = False  # in `results/`, where they take 2 MB per million parameters
    group: str = ""  # a folder in `results/`. Its runs are never scored on the test split


SYSTEMS = {
    "paper": System(PAPER),
    "common": System(COMMON),
    "rnnsearch": System(RNNSEARCH, with_weights=True),
    "rnnsearch-authors": System(RNNSEARCH_AUTHORS, with_weights=True),
    "rnnsearch-subwords": System(RNNSEARCH_SUBWORDS),
    "transformer": System(TRANSFORMER, with_weights=True),
    "compact": System(COMPACT, with_weights=True),
    "three-models": System(THREE_MODELS),
    "best": System(BEST),
    "spanish": System(SPANISH, load_tatoeba, with_weights=True),
}

# On the way to `best`.
STEPS = {
    "rnnsearch-consistent": System(RNNSEARCH_CONSISTENT, with_weights=True, group="steps"),
    "transformer-small": System(TRANSFORMER_SMALL, with_weights=True, group="steps"),
    "transformer-longer": System(TRANSFORMER_LONGER, with_weights=True, group="steps"),
    "two-models": System(TWO_MODELS, group="steps"),
}
