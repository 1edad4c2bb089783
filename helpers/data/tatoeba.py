"""Tatoeba's Spanish-English pairs, from tatoeba.org through manythings.org/anki (CC BY 2.0)."""

import os
import tempfile
from dataclasses import replace
from functools import cache
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from helpers.data.corpus import Corpus
from helpers.data.importing import read_corpus
from helpers.errors import NoCorpusError, UserError

URL = "https://disk.googleapis.com/download.tensorflow.org/data/spa-eng.zip"
DIGEST = "8d22492ea84647a500c70a59c247e3ff9f92a2fd96f2185f35196b6944fba305"

# A published tutorial prints its translations of these, so they are kept out of every split.
RESERVED = (
    "¿De quién es esa carta?",
    "No había nada en juego.",
    "Tom podría haber ganado si hubiera querido.",
    "¿Le gustaría enseñarme a jugar al ajedrez?",
    "Sé más flexible.",
    "No pueden pararme.",
    "¿De quién es este libro?",
    "Tom tiene otros tres perros.",
    "¿Qué tan largo es ese puente?",
    "Me gustaría oír qué tienes que decir sobre esto.",
)


def load_tatoeba() -> Corpus:
    """Spanish to English, from the archive in TATOEBA_ZIP or else a download."""
    return _load_tatoeba(os.environ.get("TATOEBA_ZIP"))


@cache
def _load_tatoeba(local: str | None) -> Corpus:
    advice = f"Download {URL} and set TATOEBA_ZIP to its path."
    try:
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(local) if local else Path(folder, "spa-eng.zip")
            if not local:
                with urlopen(URL, timeout=10) as response:
                    archive.write_bytes(response.read())
            corpus = read_corpus(archive, "es:2", "en:1", exclude=RESERVED)
    except (OSError, HTTPException, UserError) as error:
        raise NoCorpusError(f"Cannot load Tatoeba ({str(error).rstrip('.')}). {advice}") from error
    if corpus.digest != DIGEST:
        raise NoCorpusError(
            f"{local or URL} is not the export of 2018-05-13 that `spanish` was trained on. "
            f"{advice} Any other export can be given to --corpus."
        )
    return replace(corpus, name="Tatoeba")
