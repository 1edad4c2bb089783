"""The settings of the named systems. What is not set here is the paper's."""

from dataclasses import replace

from helpers.config import Config

# Appendix B to the letter, at about a quarter of the paper's widths.
PAPER = Config(embedding_dim=160, hidden_dim=256, maxout_dim=128, patience=5)
PAPER_RNNENCDEC = replace(PAPER, architecture="rnnencdec")

# The popular tutorials' model and recipe. Batches are sorted, for speed.
COMMON = Config(
    embedding_dim=256,
    hidden_dim=512,
    maxout_dim=256,
    gates="torch",
    first_state="both",
    init="torch",
    dropout=0.5,
    batch_size=128,
    sort_pool=100,
    reshuffle=True,
    reduction="mean",
    teacher_forcing=0.5,
    optimizer="adam",
    learning_rate=0.001,
    schedule="plateau",
    epochs=20,
    patience=5,
    validations_per_epoch=1,
)

# The paper's equations under a modern recipe.
RNNSEARCH = Config(
    embedding_dim=256,
    hidden_dim=256,
    maxout_dim=256,
    init="modern",
    tie_weights=True,
    dropout=0.3,
    batch_size=96,
    sort_pool=100,
    reshuffle=True,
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
RNNSEARCH_AUTHORS = replace(
    RNNSEARCH,
    wiring="authors",
    embedding_dim=128,
    maxout_dim=128,
    dropout=0.25,
    learning_rate=0.003,
    epochs=20,
)
RNNSEARCH_SUBWORDS = replace(RNNSEARCH, subwords=5000, max_length=100)

TRANSFORMER = replace(
    RNNSEARCH_SUBWORDS,
    architecture="transformer",
    hidden_dim=512,
    warmup_updates=500,
    epochs=28,
)
SPANISH = replace(TRANSFORMER, batch_size=192, dropout=0.1, epochs=12)

# In these a consistency loss regularises in place of some of the dropout.
RNNSEARCH_CONSISTENT = replace(RNNSEARCH_SUBWORDS, dropout=0.2, consistency=1.5)
COMPACT = replace(
    TRANSFORMER,
    embedding_dim=224,
    dropout=0.2,
    consistency=1.5,
    optimizer="muon",
    learning_rate=0.006,
    weight_decay=0.15,
    warmup_updates=200,
    epochs=22,
    validations_per_epoch=1,
)
BEST = Config(members=(RNNSEARCH_CONSISTENT, COMPACT))

# The base of the ablations. Its updates are few and large, since a GPU takes as long
# over small ones.
BASE = replace(
    RNNSEARCH,
    embedding_dim=128,
    maxout_dim=128,
    dropout=0.2,
    batch_size=160,
    learning_rate=0.008,
    weight_decay=0.1,
    warmup_updates=100,
    max_updates=1000,
    epochs=100,
    validations_per_epoch=1,
)


def with_budget(config: Config, updates: int) -> Config:
    """`config` with at most that many updates, and a warm-up in proportion."""
    whole = config.max_updates or max(updates, 10 * config.warmup_updates)
    warmup = config.warmup_updates * updates // whole
    return replace(config, max_updates=updates, warmup_updates=warmup)
