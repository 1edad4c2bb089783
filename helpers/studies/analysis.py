"""Tables that describe a system's translations of the test split."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch

from helpers.batching import collate, sorted_batches
from helpers.data.corpus import Corpus
from helpers.metrics import (
    Score,
    by_source,
    chrf,
    course_bleu,
    course_bleu_gain,
    course_tokens,
    sacre_bleu,
)
from helpers.store.record import Excerpt, Outputs
from helpers.store.runs import Run
from helpers.studies.survey import with_languages
from helpers.text import SPECIALS, UNK, normalise, spacy_language
from helpers.training import cross_entropy, partly_forced
from helpers.translator import Translator

DECODINGS = {"greedy": "greedy", "beam": "beam 5", "beam_with_unk": "beam 5, <unk> allowed"}
SHORT = 0.75  # of the reference's length
KINDS = {  # of fault, by content words
    "Repeats a word": lambda row: row["repeated"],
    "Swaps a word": lambda row: row["missing"] and row["added"],
    "Drops a word": lambda row: row["missing"],
    "Adds a word": lambda row: row["added"],
    "Same content words": lambda row: True,
}


def compare_words(translation: str, references: list[str], language: str) -> dict[str, Any]:
    """A translation against the nearest of its references. Content words are not stop words."""
    reference = (
        max(references, key=lambda r: chrf([translation], [r])) if references[1:] else references[0]
    )
    wanted, got = (Counter(course_tokens(text, language)) for text in (reference, translation))
    stop_words = spacy_language(language).Defaults.stop_words

    def content(words: Iterable[str]) -> list[str]:
        return [word for word in words if word.isalpha() and word not in stop_words]

    return {
        "reference": reference,
        "missing": content(wanted - got),
        "added": content(got - wanted),
        "repeated": content(word for word in got if got[word] > max(1, wanted[word])),
        "short": got.total() < SHORT * wanted.total(),
    }


def sentences(corpus: Corpus, outputs: Outputs, translator: Translator) -> pd.DataFrame:
    """A row per test source: its beam translation, and what can be measured about it."""
    rows, (source_language, language) = [], corpus.languages
    beam, with_unk = outputs.translations["beam"], outputs.translations["beam_with_unk"]
    for source, references, translation, free in zip(
        *by_source(corpus.test), beam, with_unk, strict=True
    ):
        words = compare_words(translation, references, language)
        rows.append(
            {
                "source": source,
                "translation": translation,
                **words,
                "references": references,
                "length": len(course_tokens(source, source_language)),
                "chrF": chrf([translation], [references]),
                "unknown": translator.unknown_words(source),
                "unwritable": translator.target.unknown(normalise(words["reference"])),
                "wants_unk": SPECIALS[UNK] in free,
            }
        )
    return with_languages(pd.DataFrame(rows), corpus)


def _bleu(texts: Iterable[str], rows: pd.DataFrame) -> Score:
    """Against all the references of rows of `sentences`, in their language."""
    references = rows.get("references", rows.reference)
    return course_bleu(list(texts), list(references), rows.attrs.get("language", "en"))


def repeated_and_dropped(run: Run, corpus: Corpus) -> dict[str, int]:
    """On validation: content words written more often than in the reference, or missing from it."""
    pairs = zip(
        run.record.validation.translations["beam"], by_source(corpus.validation)[1], strict=True
    )
    rows = [compare_words(*pair, corpus.languages[1]) for pair in pairs]
    return {kind: sum(len(row[kind]) for row in rows) for kind in ("repeated", "missing")}


def faults(runs: Mapping[str, Run], corpus: Corpus) -> pd.DataFrame:
    """How many of each system's test translations fall in each kind: the first that fits."""
    counts = {name: Counter(table.kind) for name, table in _by_kind(runs, corpus).items()}
    return pd.DataFrame(counts, index=list(KINDS)).fillna(0).astype(int).reset_index(names="kind")


def side_by_side(
    runs: Mapping[str, Run], corpus: Corpus, kinds: Iterable[str], seed: int = 0
) -> list[pd.DataFrame]:
    """For each kind of fault, a random short sentence on which the first system makes it."""
    tables, sources, shown = _by_kind(runs, corpus), by_source(corpus.test)[0], []
    first = next(iter(tables.values()))
    short = pd.Series([len(source.split()) <= 12 for source in sources])
    for kind in kinds:
        for i in first[short & (first.kind == kind)].sample(frac=1, random_state=seed).index[:1]:
            rows = [
                (corpus.language_names["source"], sources[i], ""),
                ("Reference", first.reference[i], ""),
            ]
            rows += [(name, table.translation[i], table.kind[i]) for name, table in tables.items()]
            shown.append(pd.DataFrame(rows, columns=["by", "text", "kind"]))
    return shown


def _by_kind(runs: Mapping[str, Run], corpus: Corpus) -> dict[str, pd.DataFrame]:
    tables = {}
    for name, run in runs.items():
        texts = run.test_outputs(corpus).translations["beam"]
        pairs = zip(texts, by_source(corpus.test)[1], strict=True)
        rows = [compare_words(*pair, corpus.languages[1]) for pair in pairs]
        kinds = [next(kind for kind, fits in KINDS.items() if fits(row)) for row in rows]
        tables[name] = pd.DataFrame(rows).assign(translation=texts, kind=kinds)
    return tables


@torch.inference_mode()
def forced_and_free(translator: Translator, corpus: Corpus) -> pd.DataFrame:
    """The validation loss when the decoder reads the reference, and when it reads its guesses."""
    examples, rows = translator.encode(corpus.validation), []
    tokens = sum(len(target) - 1 for _, target in examples)
    for reads, forcing in ("the reference's words (forced)", 1), ("its own guesses (free)", 0):
        total = 0.0
        for batch in sorted_batches(examples, 64):
            source, target = collate(batch, translator.device)
            logits = partly_forced(translator.model.eval(), source, target, forcing)
            total += cross_entropy(logits, target[1:]).item()
        rows.append((reads, f"{total / tokens:.3f}"))
    return pd.DataFrame(rows, columns=["the decoder reads", "validation loss"])


def no_unk(test: pd.DataFrame) -> pd.Series:
    """Which sentences have no unknown word in source or reference: the paper's "No UNK"."""
    return ~(test.unknown.map(bool) | test.unwritable.map(bool))


def _flagged(name: str, run: Run) -> str:
    return name if name.endswith(run.flags) else name + run.flags


def summary(runs: Mapping[str, Run], corpus: Corpus) -> pd.DataFrame:
    references, rows = by_source(corpus.test)[1], []
    for name, run in runs.items():
        translations, progress = run.test_outputs(corpus).translations["beam"], run.record.progress
        rows.append(
            {
                "system": _flagged(name, run),
                "course BLEU": course_bleu(translations, references, corpus.languages[1]),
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
    references, language = by_source(corpus.splits[split])[1], corpus.languages[1]
    outputs = (
        run.test_outputs(corpus) if split == "test" else run.record.validation
        for run in runs.values()
    )
    texts = [output.translations["beam"] for output in outputs]
    changes = [course_bleu_gain(new, old, references, language) for old, new in pairwise(texts)]
    columns = {
        "system": [_flagged(name, run) for name, run in runs.items()],
        "parameters": [run.record.parameters for run in runs.values()],
        "course BLEU": [course_bleu(each, references, language).value for each in texts],
        "change from the row above": ["", *changes],
        "sacreBLEU": [sacre_bleu(each, references).value for each in texts],
    }
    return pd.DataFrame(columns)


def samples(excerpt: Excerpt) -> pd.DataFrame:
    rows = [(source, output, " | ".join(wanted)) for source, output, wanted in excerpt.samples]
    return pd.DataFrame(rows, columns=["input", "prediction", "reference"])


def scores(outputs: Mapping[str, Outputs], test: pd.DataFrame) -> pd.DataFrame:
    """Every score of every decoding. "No UNK" is course BLEU, and by its definition bans <unk>."""
    references, known = list(test.references), no_unk(test)
    rows = []
    for name, output in outputs.items():
        for decoding, label in DECODINGS.items():
            texts = output.translations[decoding]
            subset = _bleu(pd.Series(texts)[known], test[known]) if known.any() else ""
            rows.append(
                {
                    "system": name,
                    "decoding": label,
                    "course BLEU": _bleu(texts, test),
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
            score = _bleu(texts, bucket)
            rows.append((name, f"{low}–{high - 1}", len(bucket), *score))
    table = pd.DataFrame(rows, columns=["system", "length", "sentences", "BLEU", "low", "high"])
    table.attrs = test.attrs
    return table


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
    return list(eligible.source.sample(min(count, len(eligible)), random_state=seed))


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
        texts = list(test.translation[found])
        rows.append((kind, len(texts), _bleu(texts, test[found]) if texts else ""))
    return pd.DataFrame(rows, columns=["kind", f"sentences, of {len(test):,}", "their course BLEU"])
