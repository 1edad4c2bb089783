"""Tables that describe a corpus."""

from collections import Counter
from collections.abc import Callable

import pandas as pd

from helpers.batching import epoch_batches
from helpers.data.corpus import Corpus
from helpers.text import tokenize

SIDES = {"source": "German", "target": "English"}  # of a table that does not know its corpus


def with_languages(table: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """The table knows its corpus's languages from now on, and so do its slices."""
    table.attrs = {"sides": corpus.language_names, "language": corpus.languages[1]}
    return table


def sides(table: pd.DataFrame) -> dict[str, str]:
    """The names of the source's language and of the target's."""
    return table.attrs.get("sides", SIDES)


def sentences(corpus: Corpus) -> pd.DataFrame:
    """A row per pair, which the other tables read: its split, texts, tokens and lengths."""
    rows = [(split, *pair) for split, pairs in corpus.splits.items() for pair in pairs]
    data = pd.DataFrame(rows, columns=["split", *SIDES])
    for side, language in zip(SIDES, corpus.languages, strict=True):
        data[f"{side}_tokens"] = [tokenize(text, language) for text in data[side]]
        data[f"{side}_length"] = data[f"{side}_tokens"].map(len)
    return with_languages(data, corpus)


def word_counts(data: pd.DataFrame, side: str, split: str = "train") -> Counter[str]:
    return Counter(word for row in data[data.split == split][f"{side}_tokens"] for word in row)


def sizes(data: pd.DataFrame) -> pd.DataFrame:
    splits = data.groupby("split", sort=False)
    columns = {"pairs": splits.size()}
    for side, language in sides(data).items():
        lengths = splits[f"{side}_length"]
        columns[f"{language} tokens"] = lengths.sum()
        columns[f"{language} mean"] = lengths.mean()
        columns[f"{language} longest"] = lengths.max()
    return pd.DataFrame(columns).reset_index()


def unknown_rates(
    data: pd.DataFrame, thresholds: tuple[int, ...] = (1, 2, 3, 5, 10)
) -> pd.DataFrame:
    """Vocabulary sizes, with the four specials, and the validation tokens that they miss."""
    table = pd.DataFrame({"min_freq": thresholds})
    for side, language in sides(data).items():
        train, valid = word_counts(data, side), word_counts(data, side, "validation")
        table[f"{language} entries"] = [4 + sum(n >= t for n in train.values()) for t in thresholds]
        table[f"{language} <unk>, %"] = [
            100 * sum(n for word, n in valid.items() if train[word] < t) / valid.total()
            for t in thresholds
        ]
    return table


def overlap(data: pd.DataFrame) -> pd.DataFrame:
    """How many of a split's sentences also stand in another, as lower-cased tokens."""
    texts = {name: data[f"{side}_tokens"].map(" ".join) for side, name in sides(data).items()}
    texts["both"] = pd.Series(map("\n".join, zip(*texts.values(), strict=True)), data.index)
    rows = [
        {"sentences of": split, "also in": other}
        | {
            name: text[data.split == split].isin(text[data.split == other]).sum()
            for name, text in texts.items()
        }
        for split, other in [("validation", "train"), ("test", "train"), ("test", "validation")]
    ]
    return pd.DataFrame(rows)


def warts(data: pd.DataFrame) -> pd.DataFrame:
    """Oddities of the training split, each with its shortest example."""
    train = data[data.split == "train"]

    def either(test: Callable[[list[str]], bool]) -> pd.Series:
        return train.source_tokens.map(test) | train.target_tokens.map(test)

    kinds = {
        "A side has no letters": either(lambda tokens: not any(map(str.isalpha, tokens))),
        "A white-space token": either(lambda tokens: any(map(str.isspace, tokens))),
        "A side is over twice the other": ~(train.source_length / train.target_length).between(
            0.5, 2
        ),
        "No closing punctuation": either(lambda tokens: tokens[-1][-1].isalnum()),
        "Repeats an earlier pair": train.duplicated(list(SIDES)),
    }
    rows = []
    for kind, found in kinds.items():
        pairs = [f"{row.source!r} → {row.target!r}" for row in train[found].itertuples()]
        rows.append((kind, len(pairs), min(pairs, key=len, default="")))
    return pd.DataFrame(rows, columns=["wart", "pairs", "shortest example"])


def padding_cost(data: pd.DataFrame, batch_size: int = 128) -> pd.DataFrame:
    """The share of an epoch's positions that is padding."""
    lengths = data[data.split == "train"][["source_length", "target_length"]] + 2  # the two marks
    examples = [([0] * source, [0] * target) for source, target in lengths.to_numpy()]
    rows = []
    for name, pool in (
        ("Random", 1),
        ("Sorted within 20 batches (paper)", 20),
        ("Sorted within 100 batches", 100),
    ):
        batches = epoch_batches(examples, batch_size, pool, seed=0)
        row: dict[str, object] = {f"batches of {batch_size}": name}
        for side, language in enumerate(sides(data).values()):
            padded = sum(len(batch) * max(len(pair[side]) for pair in batch) for batch in batches)
            real = sum(len(pair[side]) for pair in examples)
            row[f"{language} padding, %"] = 100 * (1 - real / padded)
        rows.append(row)
    return pd.DataFrame(rows)
