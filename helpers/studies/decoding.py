"""Experiments on the search alone: one trained model, decoding the validation split."""

import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from helpers import hardware
from helpers.data.corpus import Corpus
from helpers.metrics import by_source, course_bleu, course_bleu_gain, course_tokens
from helpers.store.measured import remembered
from helpers.store.paths import RUNS
from helpers.store.runs import Run
from helpers.studies.agreement import most_attended
from helpers.text import SOS, SPECIALS, UNK, normalise
from helpers.translator import Translator

WIDTHS = range(1, 11)


class Search(NamedTuple):
    translations: dict[str, list[str]]  # ranked by "mean" or by "sum"; <unk> "replaced"
    seconds: float
    origin: str


def copy_unknown(translator: Translator, source: str, ids: list[int]) -> str:
    """The translation `ids` as text, with each <unk> replaced by its most attended source word."""
    text, source = translator.target.decode(ids), normalise(source)
    if UNK not in ids:
        return text
    [positions] = most_attended(translator, [(translator.source.encode(source), [SOS, *ids])])
    words = translator.source.tokenize(source)[1:-1]
    copies = (words[j] for token, j in zip(ids[:-1], positions, strict=True) if token == UNK)
    return re.sub(SPECIALS[UNK], lambda _: next(copies), text)


def search(run: Run, corpus: Corpus, width: int, allow_unk: bool, runs: str | Path) -> Search:
    """One search, read three ways. Only what differs from the run's own translations is stored."""
    run.check_corpus(corpus)
    sources, usual = by_source(corpus.validation)[0], run.record.validation.translations["beam"]

    def measure() -> dict[str, Any]:
        translator, started = run.translator, time.perf_counter()
        found = translator.hypotheses(sources, width, allow_unk)
        seconds, decode = time.perf_counter() - started, translator.target.decode
        changes: dict[str, list[tuple[int, str]]] = {"mean": [], "sum": [], "replaced": []}
        for i, (source, beam) in enumerate(zip(sources, found, strict=True)):
            likeliest = max(beam, key=lambda hypothesis: hypothesis.log_probability)
            replaced = copy_unknown(translator, source, beam[0].ids)
            texts = decode(beam[0].ids), decode(likeliest.ids), replaced
            for changed, text in zip(changes.values(), texts, strict=True):
                if text != usual[i]:
                    changed.append((i, text))
        machine = hardware.describe(translator.device, "fp32")
        return {"seconds": seconds, "hardware": machine, "changes": changes}

    name = f"search-{run.id}-width-{width}{'-unk' * allow_unk}"
    kept, origin = remembered(name, Path(runs), measure, wait="under a minute")
    translations = {
        reading: list((dict(enumerate(usual)) | dict(changed)).values())
        for reading, changed in kept["changes"].items()
    }
    return Search(translations, kept["seconds"], f"{origin} on {kept['hardware']}")


def beam_widths(
    run: Run, corpus: Corpus, widths: Iterable[int] = WIDTHS, runs: str | Path = RUNS
) -> pd.DataFrame:
    """Each width, ranked by mean log-probability (length normalisation) and by its sum."""
    references, language, rows = by_source(corpus.validation)[1], corpus.languages[1], []

    def length(texts: Iterable[str]) -> int:
        return sum(len(course_tokens(text, language)) for text in texts)

    wanted = length(first for first, *_ in references)
    for width in widths:
        translations, seconds, origin = search(run, corpus, width, False, runs)
        mean, total = translations["mean"], translations["sum"]
        rows.append(
            {
                "width": width,
                "BLEU, normalised": course_bleu(mean, references, language).value,
                "BLEU, not": course_bleu(total, references, language).value,
                "gain from normalising": course_bleu_gain(mean, total, references, language),
                "length ratio, normalised": f"{length(mean) / wanted:.3f}",
                "length ratio, not": f"{length(total) / wanted:.3f}",
                "seconds": seconds,
                "origin": origin,
            }
        )
    return pd.DataFrame(rows)


def unknown_words(
    run: Run, corpus: Corpus, width: int = 5, runs: str | Path = RUNS
) -> pd.DataFrame:
    """<unk> banned, allowed, and replaced by the most attended source word."""
    references, language = by_source(corpus.validation)[1], corpus.languages[1]
    banned, free = (search(run, corpus, width, unk, runs).translations for unk in (False, True))
    policies = {"banned": banned["mean"], "allowed": free["mean"], "replaced": free["replaced"]}
    rows = [
        {
            "<unk>": policy,
            "written": sum(text.count(SPECIALS[UNK]) for text in texts),
            "course BLEU": course_bleu(texts, references, language).value,
            "change from banned": course_bleu_gain(texts, policies["banned"], references, language),
        }
        for policy, texts in policies.items()
    ]
    return pd.DataFrame(rows)
