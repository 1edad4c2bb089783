"""Automatic word aligners, as yardsticks for attention. Their links are model-labelled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from helpers.data.corpus import Corpus
from helpers.errors import UserError
from helpers.store.measured import remembered
from helpers.store.paths import RUNS
from helpers.text import cased_tokens, tokenize

BERT, LAYER = "google-bert/bert-base-multilingual-cased", 8

Links = list[list[int | None]]  # for each validation reference's words: a source position, or None


def mutual_nearest(source: Tensor, target: Tensor) -> list[int | None]:
    """For each target vector, the nearest source one by cosine, if that one chooses it back."""
    similarity = F.normalize(target, dim=-1) @ F.normalize(source, dim=-1).T
    chosen_by = similarity.argmax(dim=0).tolist()
    return [j if chosen_by[j] == i else None for i, j in enumerate(similarity.argmax(1).tolist())]


def bert_links(corpus: Corpus, runs: str | Path = RUNS) -> Links:
    """Words that are each other's nearest in multilingual BERT (Jalili Sabet et al., 2020).

    Punctuation gets no link.
    """

    def measure() -> dict[str, Any]:
        embed, rows = _bert(), []
        for pair in corpus.validation:
            source, target = map(cased_tokens, pair, corpus.languages)
            links = zip(target, mutual_nearest(embed(source), embed(target)), strict=True)
            kept = (
                j if j is not None and _is_word(word) and _is_word(source[j]) else "-"
                for word, j in links
            )
            rows.append(" ".join(map(str, kept)))
        return {"model": BERT, "layer": LAYER, "links": rows}

    kept, _ = remembered(f"bert-{corpus.digest[:12]}", Path(runs), measure, wait="a few minutes")
    return [[None if j == "-" else int(j) for j in row.split()] for row in kept["links"]]


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def _bert() -> Callable[[list[str]], Tensor]:
    """Gives each word the mean of its pieces' vectors."""
    try:
        from transformers import AutoModel, AutoTokenizer
    except ImportError:
        raise UserError("Aligning a new corpus needs BERT: pip install transformers") from None
    tokenizer = AutoTokenizer.from_pretrained(BERT)
    model = AutoModel.from_pretrained(BERT, num_hidden_layers=LAYER).eval()

    @torch.inference_mode()
    def embed(words: list[str]) -> Tensor:
        pieces = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        belongs = torch.tensor([[w == i for w in pieces.word_ids()] for i in range(len(words))])
        return F.normalize(belongs.float(), p=1, dim=1) @ model(**pieces).last_hidden_state[0]

    return embed


def ibm_links(corpus: Corpus, iterations: int, runs: str | Path) -> Links:
    """By IBM Model 2, which learns from the training split alone."""

    def measure() -> dict[str, Any]:
        from nltk.translate import AlignedSent, IBMModel2

        source, target = corpus.languages
        train, validation = (
            [AlignedSent(tokenize(p.target, target), tokenize(p.source, source)) for p in split]
            for split in (corpus.train, corpus.validation)
        )
        IBMModel2(train, iterations).align_all(validation)
        return {"links": [[j for _, j in sorted(pair.alignment)] for pair in validation]}

    name = f"ibm2-{corpus.digest[:12]}-iterations-{iterations}"
    return remembered(name, Path(runs), measure, wait="a few minutes")[0]["links"]
