"""Multi30k, from a folder or the Hugging Face hub."""

import glob
import os
from functools import cache
from pathlib import Path
from textwrap import shorten

from helpers.data.corpus import Corpus
from helpers.errors import NoCorpusError
from helpers.text import Pair

MULTI30K = "bentrevett/multi30k"
MULTI30K_SIZES = {"train": 29_000, "validation": 1_014, "test": 1_000}
MULTI30K_DIGEST = "d4aed6f6b8deed37e554f21da838fb08b3a02d8ef0fd65f2d0bf94d915c927fd"
FILES = ("train.jsonl", "val.jsonl", "test.jsonl")
BY_HAND = (
    f"download train.jsonl, val.jsonl and test.jsonl from https://huggingface.co/datasets/{MULTI30K}"
    ", and put them beside the notebook or in the folder that MULTI30K_DIR names."
)
LIMITED = (
    "The Hugging Face hub answered 429: it limits requests by address, and Colab's are shared. "
    "Wait five minutes; or set HF_TOKEN, which on Colab is a secret under the key icon; or "
)


def load_multi30k() -> Corpus:
    """German-English Multi30k: from MULTI30K_DIR, the working folder, or else the hub."""
    folder = os.environ.get("MULTI30K_DIR")
    if not folder and _has_the_files(Path()):
        folder = "."
    return _load_multi30k(Path(folder).expanduser().absolute() if folder else None)


def _has_the_files(folder: Path) -> bool:
    return all((folder / name).exists() for name in FILES)


@cache
def _load_multi30k(folder: Path | None) -> Corpus:
    import datasets  # slow to import, and translating doesn't need it

    datasets.disable_progress_bars()
    origin = str(folder or MULTI30K)
    advice = f"Connect to the internet and leave MULTI30K_DIR unset, or {BY_HAND}"
    if folder and not folder.is_dir():
        raise NoCorpusError(f"MULTI30K_DIR is {folder}, which is not a folder. {advice}")
    try:
        if not folder:
            _reach_the_hub()
        if folder and _has_the_files(folder):  # whatever else it holds
            paths = (glob.escape(str(folder / name)) for name in FILES)
            data = datasets.load_dataset(
                "json", data_files=dict(zip(MULTI30K_SIZES, paths, strict=True))
            )
        else:
            data = datasets.load_dataset(origin)
        splits = {
            name: tuple(Pair(row["de"], row["en"]) for row in data[name].to_list())
            for name in MULTI30K_SIZES
        }
    except Exception as error:  # the hub, its HTTP client and Arrow share no base class
        if _is_limited(error):
            raise NoCorpusError(LIMITED + BY_HAND) from error
        cause = f"{type(error).__name__}: {shorten(str(error), 100)}"
        raise NoCorpusError(f"Cannot load Multi30k from {origin} ({cause}). {advice}") from error

    corpus = Corpus("Multi30k", ("de", "en"), **splits)
    if corpus.digest != MULTI30K_DIGEST:
        sizes = {name: len(pairs) for name, pairs in splits.items()}
        fault = "text differs" if sizes == MULTI30K_SIZES else f"sizes are {sizes}"
        raise NoCorpusError(f"{origin} is not the expected Multi30k: its {fault}. {advice}")
    return corpus


def _reach_the_hub() -> None:
    """Fail in seconds if nothing is cached and the hub won't serve: `datasets` retries longer."""
    import huggingface_hub as hub

    if not hub.try_to_load_from_cache(MULTI30K, FILES[0], repo_type="dataset"):
        hub.HfApi().dataset_info(MULTI30K, timeout=5)


def _is_limited(error: BaseException | None) -> bool:
    if error is None:
        return False
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status == 429 or _is_limited(error.__cause__ or error.__context__)
