"""Is attention alignment? Its agreement with an automatic word aligner, on the validation split."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from helpers.batching import Example, chunks, collate
from helpers.data.corpus import Corpus
from helpers.errors import UserError
from helpers.metrics import RESAMPLES, Score, interval
from helpers.store.measured import remembered
from helpers.store.paths import RUNS
from helpers.store.runs import Run
from helpers.studies.aligners import Links, bert_links, ibm_links
from helpers.text import tokenize
from helpers.translator import Alignment, Translator

ITERATIONS = 5


def diagonal(sources: int, targets: int) -> list[int]:
    """For each target word, the source word that is as far through its sentence."""
    return [(2 * i + 1) * sources // (2 * targets) for i in range(targets)]


@torch.inference_mode()
def _maps(translator: Translator, examples: Sequence[Example]) -> Iterator[torch.Tensor]:
    """Each pair's attention, given the true prefix: a row per target word, all the columns."""
    for batch in chunks(examples, 64):
        maps = translator.model.eval().attention_maps(*collate(batch, translator.device))
        for (x, y), alpha in zip(batch, maps["alignment"].cpu(), strict=True):
            yield alpha[: len(y) - 2, : len(x)]


def most_attended(translator: Translator, examples: Sequence[Example]) -> list[list[int]]:
    """For each target word, the position of its most attended source word. Marks don't count."""
    return [alpha[:, 1:-1].argmax(-1).tolist() for alpha in _maps(translator, examples)]


def attended(run: Run, corpus: Corpus, runs: str | Path = RUNS) -> tuple[list[list[int]], float]:
    """`most_attended` on validation, and the mean of each word's largest weight.

    Both are stored, so they outlive the weights.
    """
    run.check_corpus(corpus)
    if run.record.config.subwords or any(each.subwords for each in run.record.config.members):
        raise UserError("The aligner links words, so this needs a model without subwords.")

    def measure() -> dict[str, Any]:
        examples = run.translator.encode(corpus.validation)
        peaks = torch.cat([alpha.amax(-1) for alpha in _maps(run.translator, examples)])
        positions = [" ".join(map(str, row)) for row in most_attended(run.translator, examples)]
        return {"peak": peaks.mean().item(), "positions": positions}

    kept, _ = remembered(f"attention-{run.id}", Path(runs), measure, wait="seconds")
    return [list(map(int, row.split())) for row in kept["positions"]], kept["peak"]


def _linked_words(links: Links, positions: list[list[int]], corpus: Corpus) -> pd.DataFrame:
    """A row per reference word: the source position by the aligner, attention and the diagonal."""
    lengths = (len(tokenize(source, corpus.languages[0])) for source, _ in corpus.validation)
    rows = [
        (sentence, *word)
        for sentence, (linked, ours, length) in enumerate(
            zip(links, positions, lengths, strict=True)
        )
        for word in zip(linked, ours, diagonal(length, len(ours)), strict=True)
    ]
    words = pd.DataFrame(rows, columns=["sentence", "aligner", "attention", "diagonal"]).dropna()
    return words.assign(far=abs(words.aligner - words.diagonal) >= 2)


def _share(words: pd.DataFrame, guess: str) -> Score:
    """Sentences are resampled, since the words of one are not independent."""
    hits = words[guess] == words.aligner
    counts = hits.groupby(words.sentence).agg(["sum", "size"]).to_numpy()
    resampled = np.random.default_rng(0).choice(counts, (RESAMPLES, len(counts)))
    agreed, total = np.concatenate([counts[None], resampled]).sum(axis=1).T
    return interval(100 * agreed / total)


def measures(run: Run, corpus: Corpus, runs: str | Path = RUNS) -> dict[str, float]:
    """A run's mean peak weight, and its agreement with the stronger aligner."""
    positions, peak = attended(run, corpus, runs)
    words = _linked_words(bert_links(corpus, runs), positions, corpus)
    hits = 100 * (words.attention == words.aligner)
    return {
        "peak weight": peak,
        "agrees, %": hits.mean(),
        "off the diagonal, %": hits[words.far].mean(),
    }


def compare(systems: Mapping[str, Run], corpus: Corpus, runs: str | Path = RUNS) -> pd.DataFrame:
    """`measures` with intervals, below a row for simply following the diagonal."""
    rows = {}
    for name, run in systems.items():
        positions, peak = attended(run, corpus, runs)
        words = _linked_words(bert_links(corpus, runs), positions, corpus)
        for row, guess, weight in ("The diagonal", "diagonal", ""), (name, "attention", peak):
            rows[row] = row, weight, _share(words, guess), _share(words[words.far], guess)
    links = f"agrees, % of {len(words):,} links", f"% of the {words.far.sum():,} off the diagonal"
    return pd.DataFrame(rows.values(), columns=["system", "peak weight", *links])


def agreement(
    run: Run, corpus: Corpus, iterations: int = ITERATIONS, runs: str | Path = RUNS
) -> pd.DataFrame:
    """The same against IBM Model 2, which is weaker, but needs no pretrained model."""
    positions, _ = attended(run, corpus, runs)
    words = _linked_words(ibm_links(corpus, iterations, runs), positions, corpus)
    subsets = {
        "All that IBM Model 2 links": words,
        "Linked two or more places off the diagonal": words[words.far],
    }
    return pd.DataFrame(
        {
            "reference words": name,
            f"of {sum(map(len, positions)):,}": len(part),
            **{f"{guess} agrees, %": _share(part, guess) for guess in ("attention", "diagonal")},
        }
        for name, part in subsets.items()
        if len(part)
    )


def readers(alignment: Alignment, source_word: str) -> str:
    """The output words that put at least a fifth of their attention on a source word."""
    if source_word not in alignment.source_tokens:
        return "not one token of this model"
    weights = alignment.attention[:, alignment.source_tokens.index(source_word)]
    pairs = zip(alignment.target_tokens, weights, strict=True)
    found = [f"{word} ({weight:.2f})" for word, weight in pairs if weight >= 0.2]
    return ", ".join(found) or "none"
