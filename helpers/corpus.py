"""Parallel corpora, and where Multi30k comes from."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

from helpers.errors import NoCorpusError

MULTI30K = "bentrevett/multi30k"
MULTI30K_SIZES = {"train": 29_000, "validation": 1_014, "test": 1_000}
MULTI30K_DIGEST = "d4aed6f6b8deed37e554f21da838fb08b3a02d8ef0fd65f2d0bf94d915c927fd"


class Pair(NamedTuple):
    source: str
    target: str


@dataclass(frozen=True)
class Corpus:
    name: str
    languages: tuple[str, str]
    train: tuple[Pair, ...] = field(repr=False)
    validation: tuple[Pair, ...] = field(repr=False)
    test: tuple[Pair, ...] = field(repr=False)

    @property
    def splits(self) -> dict[str, tuple[Pair, ...]]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @cached_property
    def digest(self) -> str:
        """Names the contents, whatever files they came from."""
        return hashlib.sha256(json.dumps([self.languages, self.splits]).encode()).hexdigest()


def by_source(pairs: Iterable[Pair]) -> tuple[list[str], list[list[str]]]:
    """The distinct sources in order, and all the references of each."""
    references: dict[str, list[str]] = {}
    for source, target in pairs:
        references.setdefault(source, []).append(target)
    return list(references), list(references.values())


def load_multi30k() -> Corpus:
    """German-English Multi30k, from the folder in MULTI30K_DIR or else the Hugging Face hub."""
    folder = os.environ.get("MULTI30K_DIR")
    return _load_multi30k(Path(folder).expanduser().absolute() if folder else None)


@cache
def _load_multi30k(folder: Path | None) -> Corpus:
    import datasets  # slow to import, and translating doesn't need it

    datasets.disable_progress_bars()
    origin = str(folder or MULTI30K)
    advice = (
        f"Connect to the internet and leave MULTI30K_DIR unset, or download train.jsonl, val.jsonl "
        f"and test.jsonl from https://huggingface.co/datasets/{MULTI30K} and set MULTI30K_DIR to "
        "their folder."
    )
    if folder and not folder.is_dir():
        raise NoCorpusError(f"MULTI30K_DIR is {folder}, which is not a folder. {advice}")
    try:
        if not folder:
            _reach_the_hub()
        data = datasets.load_dataset(origin)
        splits = {
            name: tuple(Pair(row["de"], row["en"]) for row in data[name].to_list())
            for name in MULTI30K_SIZES
        }
    except Exception as error:  # the hub, its HTTP client and Arrow share no base class
        cause = f"{type(error).__name__}: {shorten(str(error), 100)}"
        raise NoCorpusError(f"Cannot load Multi30k from {origin} ({cause}). {advice}") from error

    corpus = Corpus("Multi30k", ("de", "en"), **splits)
    if corpus.digest != MULTI30K_DIGEST:
        sizes = {name: len(pairs) for name, pairs in splits.items()}
        fault = "text differs" if sizes == MULTI30K_SIZES else f"sizes are {sizes}"
        raise NoCorpusError(f"{origin} is not the expected Multi30k: its {fault}. {advice}")
    return corpus


def _reach_the_hub() -> None:
    """Fail in seconds if nothing is cached and no one answers: `datasets` retries far longer."""
    import huggingface_hub as hub

    if not hub.try_to_load_from_cache(MULTI30K, "train.jsonl", repo_type="dataset"):
        hub.get_session().head(hub.HfApi().endpoint, timeout=5)
