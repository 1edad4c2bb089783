"""Is attention alignment? Its agreement with IBM Model 2, an automatic word aligner."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nltk.translate import AlignedSent, IBMModel2

from helpers.alignment import most_attended
from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.metrics import RESAMPLES, Score, interval
from helpers.paths import RUNS
from helpers.records import Run, remembered
from helpers.subwords import Subwords
from helpers.text import tokenize

ITERATIONS = 5


def ibm_links(corpus: Corpus, iterations: int, runs: str | Path) -> list[list[int | None]]:
    """For each validation reference's words, the positions of their source words, or None.

    The aligner learns from the training split alone.
    """

    def measure() -> dict[str, Any]:
        source, target = corpus.languages
        train, validation = (
            [AlignedSent(tokenize(p.target, target), tokenize(p.source, source)) for p in split]
            for split in (corpus.train, corpus.validation)
        )
        IBMModel2(train, iterations).align_all(validation)
        return {"links": [[j for _, j in sorted(pair.alignment)] for pair in validation]}

    name = f"ibm2-{corpus.digest[:12]}-iterations-{iterations}"
    return remembered(name, Path(runs), measure, wait="a few minutes")[0]["links"]


def diagonal(sources: int, targets: int) -> list[int]:
    """For each target word, the source word that is as far through its sentence."""
    return [(2 * i + 1) * sources // (2 * targets) for i in range(targets)]


def agreement(
    run: Run, corpus: Corpus, iterations: int = ITERATIONS, runs: str | Path = RUNS
) -> pd.DataFrame:
    """How often attention, and the diagonal, pick the source word that IBM Model 2 picks."""
    if isinstance(run.translator.source, Subwords):
        raise UserError("IBM Model 2 aligns words, so this needs a model without subwords.")
    run.check_corpus(corpus)
    examples = run.translator.encode(corpus.validation)
    attended, links = most_attended(run.translator, examples), ibm_links(corpus, iterations, runs)
    rows = [
        (sentence, *positions)
        for sentence, (x, y) in enumerate(examples)
        for positions in zip(
            links[sentence], attended[sentence], diagonal(len(x) - 2, len(y) - 2), strict=True
        )
    ]
    words = pd.DataFrame(rows, columns=["sentence", "ibm", "attention", "diagonal"]).dropna()
    subsets = {
        "All that IBM Model 2 links": words,
        "Linked two or more places off the diagonal": words[abs(words.ibm - words.diagonal) >= 2],
    }
    return pd.DataFrame(
        {
            "reference words": name,
            f"of {len(rows):,}": len(part),
            **{f"{guess} agrees, %": _share(part, guess) for guess in ("attention", "diagonal")},
        }
        for name, part in subsets.items()
        if len(part)
    )


def _share(words: pd.DataFrame, guess: str) -> Score:
    """Sentences are resampled, since the words of one are not independent."""
    counts = (words[guess] == words.ibm).groupby(words.sentence).agg(["sum", "size"]).to_numpy()
    resampled = np.random.default_rng(0).choice(counts, (RESAMPLES, len(counts)))
    agreed, total = np.concatenate([counts[None], resampled]).sum(axis=1).T
    return interval(100 * agreed / total)
