"""Experiments on the search alone: one trained model translates validation again."""

from collections.abc import Iterable

import pandas as pd

from helpers.analysis import System, outputs, with_interval
from helpers.corpus import Corpus
from helpers.metrics import by_source, course_bleus


def beam_widths(
    system: System, corpus: Corpus, widths: Iterable[int] = (1, 2, 5, 10)
) -> pd.DataFrame:
    """Each width, with its hypotheses ranked by mean log-probability and by the sum."""
    translator = system.translator
    sources, references = by_source(corpus.validation)
    rows = []
    for width in widths:
        beams = translator.hypotheses(sources, width)  # one search serves both
        by_mean = [beam[0] for beam in beams]
        by_sum = [max(beam, key=lambda each: each.log_probability) for beam in beams]
        row = {"run": system.name, "beam width": width}
        for ranking, chosen in {"mean": by_mean, "sum": by_sum}.items():
            texts = [translator.target.decode(best.ids) for best in chosen]
            bleus = course_bleus(texts, references, corpus.languages[1])
            row |= with_interval(f"BLEU, by the {ranking}", bleus)
        rows.append(row)
    return pd.DataFrame(rows)


def unknown_words(system: System, corpus: Corpus) -> pd.DataFrame:
    """BLEU with <unk> banned, allowed, or replaced by a copy of a source word."""
    translator = system.translator
    sources, references = by_source(corpus.validation)
    found = translator.search(sources, unknown="allow")  # one search serves two rows
    copies = map(translator.copies, sources, found)
    policies = {
        "banned": outputs(system, corpus, "validation").translations["beam"],
        "allowed": list(map(translator.target.decode, found)),
        "copied": list(map(translator.decode, found, copies)),
    }
    rows = []
    for name, texts in policies.items():
        bleus = course_bleus(texts, references, corpus.languages[1])
        rows.append({"run": system.name, "<unk>": name, **with_interval("BLEU", bleus)})
    return pd.DataFrame(rows)
