"""More training pairs from no more text: other runs' translations of the training sources."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from helpers.data.corpus import Corpus
from helpers.store.measured import remembered
from helpers.store.runs import Run
from helpers.text import Pair


def lessons(teachers: Sequence[Run], corpus: Corpus, runs: Path) -> list[Pair]:
    """Each new pair that a teacher makes of the training split."""
    pairs: list[Pair] = []
    for teacher in teachers:
        translate = partial(_translate, teacher, corpus)
        made, _ = remembered(f"lessons-{teacher.id}", runs, translate, "some minutes")
        pairs += map(Pair._make, made["pairs"])
    real = set(corpus.train)
    return [pair for pair in dict.fromkeys(pairs) if pair not in real]


def _translate(teacher: Run, corpus: Corpus) -> dict[str, list[tuple[str, str]]]:
    sources = [pair.source for pair in corpus.train]
    return {"pairs": list(zip(sources, teacher.translator.translate(sources), strict=True))}
