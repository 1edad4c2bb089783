"""The paper's Table 1 and Figure 2, on long sentences made by joining captions."""

from collections.abc import Mapping

import pandas as pd

from helpers.data.corpus import Corpus
from helpers.metrics import by_source, course_bleu, course_tokens
from helpers.store.joined import GROUPS, LONG, MODELS, configs, joined, load_joined
from helpers.store.record import Outputs
from helpers.studies.survey import sides, with_languages
from helpers.text import normalise
from helpers.translator import Translator

__all__ = ["GROUPS", "LONG", "MODELS", "configs", "joined", "load_joined"]  # passed on

EDGES = range(1, 62, 10)  # of the buckets of length
PUBLISHED = {  # Table 1, on WMT'14 English to French: all sentences, and "No UNK"
    "RNNencdec-30": ("13.93", "24.19"),
    "RNNsearch-30": ("21.50", "31.44"),
    "RNNencdec-50": ("17.82", "26.71"),
    "RNNsearch-50": ("26.75", "34.16"),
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
    return with_languages(table, long)


def scores(outputs: Mapping[str, Outputs], valid: pd.DataFrame) -> pd.DataFrame:
    """Course BLEU beside the paper's. There is no interval: each caption counts four times."""
    rows = []
    for name, output in outputs.items():
        texts = pd.Series(output.translations["beam"])
        ours = (
            course_bleu(
                list(texts[part.index]), list(part.reference), valid.attrs["language"]
            ).value
            for part in (valid, valid[valid.known])
        )
        rows.append((name, *ours, *PUBLISHED.get(name, ("", ""))))
    columns = [f"all (n = {len(valid):,})", f"No UNK (n = {valid.known.sum():,})"]
    return pd.DataFrame(rows, columns=["model", *columns, "the paper: all", "the paper: No UNK"])


def example(outputs: Mapping[str, Outputs], valid: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each model's translation of a random source of 41 to 50 tokens with no unknown word."""
    [row] = valid[valid.known & valid.length.between(41, 50)].sample(random_state=seed).index
    texts = {sides(valid)["source"]: valid.source[row], "Reference": valid.reference[row][0]}
    texts |= {name: output.translations["beam"][row] for name, output in outputs.items()}
    return pd.DataFrame(texts.items(), columns=["by", "text"])
