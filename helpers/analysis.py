"""Tables that describe a system's translations of the test split."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
from spacy.lang.en.stop_words import STOP_WORDS

from helpers.corpus import Corpus, by_source
from helpers.metrics import chrf, course_bleu, course_bleu_gain, course_tokens, sacre_bleu
from helpers.records import Excerpt, Outputs, Run
from helpers.text import SPECIALS, UNK, normalise
from helpers.translator import Translator

DECODINGS = {"greedy": "greedy", "beam": "beam 5", "beam_with_unk": "beam 5, <unk> allowed"}
SHORT = 0.75  # of the reference's length


def sentences(corpus: Corpus, outputs: Outputs, translator: Translator) -> pd.DataFrame:
    """A row per test sentence: its beam translation, and what can be measured about it."""
    rows = []
    beam, with_unk = outputs.translations["beam"], outputs.translations["beam_with_unk"]
    for (source, reference), translation, free in zip(corpus.test, beam, with_unk, strict=True):
        wanted, got = Counter(course_tokens(reference)), Counter(course_tokens(translation))
        repeated = (word for word in got if got[word] > max(1, wanted[word]))
        rows.append(
            {
                "source": source,
                "reference": reference,
                "translation": translation,
                "length": len(course_tokens(source, corpus.languages[0])),
                "chrF": chrf([translation], [reference]),
                "unknown": translator.unknown_words(source),
                "unwritable": translator.target.unknown(normalise(reference)),
                "wants_unk": SPECIALS[UNK] in free,
                "missing": list(filter(_is_content, wanted - got)),
                "added": list(filter(_is_content, got - wanted)),
                "repeated": list(filter(_is_content, repeated)),
                "short": got.total() < SHORT * wanted.total(),
            }
        )
    return pd.DataFrame(rows)


def _is_content(word: str) -> bool:
    return word.isalpha() and word not in STOP_WORDS


def no_unk(test: pd.DataFrame) -> pd.Series:
    """Which sentences have no unknown word in source or reference: the paper's "No UNK"."""
    return ~(test.unknown.map(bool) | test.unwritable.map(bool))


def summary(runs: Mapping[str, Run], corpus: Corpus) -> pd.DataFrame:
    references = [pair.target for pair in corpus.test]
    rows = []
    for name, run in runs.items():
        translations, progress = run.test_outputs(corpus).translations["beam"], run.record.progress
        rows.append(
            {
                "system": name,
                "course BLEU": course_bleu(translations, references),
                "sacreBLEU": sacre_bleu(translations, references),
                "chrF": chrf(translations, references),
                "parameters": run.record.parameters,
                "training, min": round(progress.train_seconds / 60),
                "hardware": "; ".join(progress.hardware),
            }
        )
    return pd.DataFrame(rows)


def gains(
    runs: Mapping[str, Run], corpus: Corpus, split: Literal["validation", "test"]
) -> pd.DataFrame:
    """Each system's scores on a split, and what it gains over the one before it."""
    references = by_source(corpus.splits[split])[1]
    outputs = (
        run.test_outputs(corpus) if split == "test" else run.record.validation
        for run in runs.values()
    )
    texts = [output.translations["beam"] for output in outputs]
    changes = [course_bleu_gain(new, old, references) for old, new in pairwise(texts)]
    columns = {
        "system": list(runs),
        "parameters": [run.record.parameters for run in runs.values()],
        "course BLEU": [course_bleu(each, references).value for each in texts],
        "change from the row above": ["", *changes],
        "sacreBLEU": [sacre_bleu(each, references).value for each in texts],
    }
    return pd.DataFrame(columns)


def samples(excerpt: Excerpt) -> pd.DataFrame:
    rows = [(source, output, " | ".join(wanted)) for source, output, wanted in excerpt.samples]
    return pd.DataFrame(rows, columns=["input", "prediction", "reference"])


def scores(outputs: Mapping[str, Outputs], test: pd.DataFrame) -> pd.DataFrame:
    """Every score of every decoding. "No UNK" is course BLEU, and by its definition bans <unk>."""
    references, known = list(test.reference), no_unk(test)
    rows = []
    for name, output in outputs.items():
        for decoding, label in DECODINGS.items():
            texts = output.translations[decoding]
            subset = course_bleu(list(pd.Series(texts)[known]), list(test.reference[known]))
            rows.append(
                {
                    "system": name,
                    "decoding": label,
                    "course BLEU": course_bleu(texts, references),
                    f"No UNK (n = {known.sum()})": "" if decoding == "beam_with_unk" else subset,
                    "sacreBLEU": sacre_bleu(texts, references),
                    "chrF": chrf(texts, references),
                    "loss": f"{output.loss:.3f}",
                    "perplexity": f"{np.exp(output.loss):.2f}",
                }
            )
    return pd.DataFrame(rows)


def bleu_by_length(
    outputs: Mapping[str, Outputs], test: pd.DataFrame, edges: Iterable[int] | None = None
) -> pd.DataFrame:
    """Course BLEU of the beam's translations, in buckets of source length that start at `edges`."""
    rows = []
    for low, high in pairwise(edges or [1, 9, 12, 15, 19, max(test.length.max(), 19) + 1]):
        bucket = test[test.length.between(low, high - 1)]
        for name, output in outputs.items() if len(bucket) else ():
            texts = [output.translations["beam"][i] for i in bucket.index]
            score = course_bleu(texts, list(bucket.reference))
            rows.append((name, f"{low}–{high - 1}", len(bucket), *score))
    return pd.DataFrame(rows, columns=["system", "length", "sentences", "BLEU", "low", "high"])


def examples(test: pd.DataFrame, kind: str, count: int = 3) -> pd.DataFrame:
    """The "good", "typical" or "bad" sentences: the top, middle or bottom by sentence chrF.

    Among equals, such as exact matches, the longer source ranks first.
    """
    ranked = test.sort_values(["chrF", "length"], ascending=False)
    start = {"good": 0, "typical": (len(ranked) - count) // 2, "bad": len(ranked) - count}[kind]
    return ranked.iloc[start : start + count]


def draw(test: pd.DataFrame, count: int, seed: int) -> list[str]:
    """Sources drawn as for the paper's Figure 3: 10 to 20 tokens, and no unknown word."""
    eligible = test[no_unk(test) & test.length.between(10, 20)]
    return list(eligible.source.sample(count, random_state=seed))


def error_kinds(test: pd.DataFrame) -> pd.DataFrame:
    kinds = {
        "The source has an unknown word": test.unknown.map(bool),
        "The reference has a word outside the vocabulary": test.unwritable.map(bool),
        "The model writes <unk> if allowed to": test.wants_unk,
        "A content word is repeated more than in the reference": test.repeated.map(bool),
        f"The output is under {SHORT:.0%} of the reference's length": test.short,
    }
    kinds["None of these"] = ~pd.DataFrame(kinds).any(axis=1)
    rows = []
    for kind, found in kinds.items():
        texts, references = list(test.translation[found]), list(test.reference[found])
        rows.append((kind, len(texts), course_bleu(texts, references) if texts else ""))
    return pd.DataFrame(rows, columns=["kind", f"sentences, of {len(test):,}", "their course BLEU"])
