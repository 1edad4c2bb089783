"""A parallel corpus, and the two that the project uses: Multi30k and Tatoeba."""

import glob
import json
import os
import random
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Self
from urllib.request import urlretrieve

import regex

from helpers.errors import NoCorpusError, UserError
from helpers.text import Pair

MULTI30K = "bentrevett/multi30k"
FILES = {"train": "train.jsonl", "validation": "val.jsonl", "test": "test.jsonl"}
TATOEBA = "https://storage.googleapis.com/download.tensorflow.org/data/spa-eng.zip"
# A published tutorial prints its translations of these, so they are in no split.
RESERVED = [
    "¿De quién es esa carta?",
    "No había nada en juego.",
    "Sé más flexible.",
    "Tom podría haber ganado si hubiera querido.",
    "¿Le gustaría enseñarme a jugar al ajedrez?",
    "No pueden pararme.",
    "¿De quién es este libro?",
    "Tom tiene otros tres perros.",
    "¿Qué tan largo es ese puente?",
    "Me gustaría oír qué tienes que decir sobre esto.",
]
MARKS = regex.compile(r"[\p{P}\s]+")
Pairs = tuple[Pair, ...]


@dataclass(frozen=True)
class Corpus:
    """Pairs to learn from, pairs to choose by, and pairs to report on."""

    name: str
    languages: tuple[str, str]
    train: Pairs = field(repr=False)
    validation: Pairs = field(repr=False)
    test: Pairs = field(repr=False)

    @property
    def splits(self) -> dict[str, Pairs]:
        """The three splits, by name."""
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @cached_property
    def digest(self) -> str:
        """Names the contents, whatever files they came from."""
        contents = json.dumps([self.languages, self.splits])
        return sha256(contents.encode()).hexdigest()

    @cached_property
    def held_out(self) -> str:
        """Names the validation and test splits. Runs that share it can be compared."""
        return replace(self, train=()).digest

    def without_leaks(self) -> Self:
        """With no test source in validation, and no held-out source in training."""
        validation = _apart(self.validation, self.test)
        if self.validation and not validation:
            raise UserError("Every validation source is in the test split too.")
        train = _apart(self.train, self.validation + self.test)
        return replace(self, train=train, validation=validation)

    def reversed(self) -> "Corpus":
        """The same pairs, to be translated the other way."""
        splits = map(_swapped, self.splits.values())
        swapped = Corpus(f"{self.name}, reversed", self.languages[::-1], *splits)
        # The splits were kept apart by source, and may well share a target.
        return swapped.without_leaks()

    def fraction(self, share: float) -> Self:
        """With a seeded share of the training pairs, which holds every smaller one."""
        if not 0 < share <= 1:
            raise UserError(f"A share must be above 0 and at most 1, not {share}.")
        if share == 1:
            return self
        shuffled = random.Random(0).sample(self.train, len(self.train))
        train = tuple(shuffled[: round(share * len(shuffled))])
        name = f"{self.name}, {share:.0%}"
        return replace(self, name=name, train=train).without_leaks()


def _swapped(pairs: Pairs) -> Pairs:
    return tuple(Pair(target, source) for source, target in pairs)


def _apart(pairs: Pairs, held_out: Pairs) -> Pairs:
    """The pairs whose source is not held out, whatever its case and punctuation."""

    def letters(pair: Pair) -> str:
        return MARKS.sub("", pair.source.casefold())

    taken = set(map(letters, held_out))
    kept = tuple(pair for pair in pairs if letters(pair) not in taken)
    if len(kept) < len(pairs):
        print(f"Pairs left out for a held-out source: {len(pairs) - len(kept):,}.")
    return kept


@cache
def load_multi30k() -> Corpus:
    """Multi30k as published: from MULTI30K_DIR, the working folder, or else the hub."""
    import datasets  # slow to import, and translating needs neither
    import huggingface_hub as hub

    datasets.disable_progress_bars()
    is_here = all(map(os.path.exists, FILES.values()))
    folder = os.getenv("MULTI30K_DIR") or ("." if is_here else "")
    try:
        if folder:
            path = glob.escape(os.path.expanduser(folder))  # noqa: PTH111
            files = {split: f"{path}/{name}" for split, name in FILES.items()}
            data = datasets.load_dataset("json", data_files=files)
        else:
            if not hub.try_to_load_from_cache(
                MULTI30K, "test.jsonl", repo_type="dataset"
            ):
                # Offline, this fails at once, where `datasets` would retry for minutes.
                hub.HfApi().dataset_info(MULTI30K, timeout=5)
            data = datasets.load_dataset(MULTI30K)
        tables = [data[split].to_dict() for split in FILES]
        splits = [tuple(map(Pair, table["de"], table["en"])) for table in tables]
        return _checked(Corpus("Multi30k", ("de", "en"), *splits), "d4aed6f6b8deed37")
    except Exception as error:  # the hub, its HTTP client and Arrow share no base class
        raise NoCorpusError(
            f"Cannot load Multi30k from {folder or MULTI30K} ({error!r:.150}). After a "
            "429 from the hub, wait five minutes, or set HF_TOKEN (on Colab, as a "
            "secret) and restart. Or download train.jsonl, val.jsonl and test.jsonl "
            f"from https://huggingface.co/datasets/{MULTI30K}, and put them beside the "
            "notebook or in the folder that MULTI30K_DIR names."
        ) from error


@cache
def load_tatoeba() -> Corpus:
    """Spanish to English, from the archive in TATOEBA_ZIP or else a download."""
    from helpers.extras.importing import load_corpus  # which imports this module

    try:
        archive = Path(os.getenv("TATOEBA_ZIP") or urlretrieve(TATOEBA)[0])
        with redirect_stdout(None):
            corpus = load_corpus(archive, "es:2", "en:1", exclude=RESERVED)
        return _checked(replace(corpus, name="Tatoeba"), "9f8796c423db0880")
    except Exception as error:
        raise NoCorpusError(
            f"Cannot load Tatoeba's export of 2018-05-13 ({error!r:.150}). "
            f"Download {TATOEBA} and set TATOEBA_ZIP to its path."
        ) from error


def _checked(corpus: Corpus, digest: str) -> Corpus:
    if not corpus.digest.startswith(digest):
        raise ValueError("not the expected text")
    return corpus
