"""The paper's Table 1 and Figure 2, on long sentences made by joining captions."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import pandas as pd

from helpers.ablations import BASE
from helpers.config import Config, with_settings
from helpers.corpus import Corpus, Pair, by_source, load_multi30k
from helpers.metrics import course_bleu, course_tokens
from helpers.records import Outputs
from helpers.text import normalise
from helpers.translator import Translator

GROUPS = range(1, 5)  # captions to a sentence
# Each caption is seen once per group size, so this keeps the starter's words. A batch of the
# longer sentences holds about as many tokens as one of the base's.
LONG = replace(BASE, min_freq=BASE.min_freq * len(GROUPS), batch_size=64)
EDGES = range(1, 62, 10)  # of the buckets of length
MODELS = {"rnnencdec": "RNNencdec", "rnnsearch": "RNNsearch"}
PUBLISHED = {  # Table 1, on WMT'14 English to French: all sentences, and "No UNK"
    "RNNencdec-30": ("13.93", "24.19"),
    "RNNsearch-30": ("21.50", "31.44"),
    "RNNencdec-50": ("17.82", "26.71"),
    "RNNsearch-50": ("26.75", "34.16"),
}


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


def sentences(long: Corpus, translator: Translator) -> pd.DataFrame:
    """A row per validation source, its length, and whether `translator` knows all its words."""
    sources, references = by_source(long.validation)
    table = pd.DataFrame({"source": sources, "reference": references})
    table["length"] = [len(course_tokens(text, long.languages[0])) for text in sources]
    table["known"] = [
        not (translator.unknown_words(source) or translator.target.unknown(normalise(first)))
        for source, (first, *_) in zip(sources, references, strict=True)
    ]
    return table


def scores(outputs: Mapping[str, Outputs], valid: pd.DataFrame) -> pd.DataFrame:
    """Course BLEU beside the paper's. There is no interval: each caption counts four times."""
    rows = []
    for name, output in outputs.items():
        texts = pd.Series(output.translations["beam"])
        ours = (
            course_bleu(list(texts[part.index]), list(part.reference)).value
            for part in (valid, valid[valid.known])
        )
        rows.append((name, *ours, *PUBLISHED.get(name, ("", ""))))
    columns = [f"all (n = {len(valid):,})", f"No UNK (n = {valid.known.sum():,})"]
    return pd.DataFrame(rows, columns=["model", *columns, "the paper: all", "the paper: No UNK"])


def example(outputs: Mapping[str, Outputs], valid: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each model's translation of a random source of 41 to 50 tokens with no unknown word."""
    [row] = valid[valid.known & valid.length.between(41, 50)].sample(random_state=seed).index
    texts = {"German": valid.source[row], "Reference": valid.reference[row][0]}
    texts |= {name: output.translations["beam"][row] for name, output in outputs.items()}
    return pd.DataFrame(texts.items(), columns=["by", "text"])
