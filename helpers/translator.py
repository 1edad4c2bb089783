"""A model with its vocabularies: text in, text out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from helpers.batching import Example, collate, pad, sorted_batches
from helpers.corpus import Pair
from helpers.errors import UserError
from helpers.loss import cross_entropy
from helpers.model import Model
from helpers.search import beam_search
from helpers.text import SOS, Vocabulary, normalise

MAX_CHARACTERS = 1000  # in a line; the longest Multi30k caption has a quarter of that
MAX_BEAM = 100
SEARCH_TOKENS = 10_000  # source tokens times beam width in one batch, which bounds memory


@dataclass(frozen=True)
class Translator:
    model: Model
    source: Vocabulary
    target: Vocabulary

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def encode(self, pairs: Sequence[Pair]) -> list[Example]:
        return [
            (self.source.encode(source), self.target.encode(target)) for source, target in pairs
        ]

    @torch.inference_mode()
    def loss(self, examples: Sequence[Example], batch_size: int = 64) -> float:
        """Cross-entropy per target token given the true prefix, without dropout, in float32."""
        self.model.eval()
        total = 0.0
        for batch in sorted_batches(examples, batch_size):
            source, target = collate(batch, self.device)
            total += cross_entropy(self.model(source, target), target[1:]).item()
        return total / sum(len(target) - 1 for _, target in examples)

    def search(
        self, lines: Sequence[str], beam: int = 5, allow_unk: bool = False
    ) -> list[list[int]]:
        """The target ids of each line's best translation; none for a blank line."""
        if isinstance(lines, str):
            raise UserError("Pass a list of sentences, not one string.")
        if not 1 <= beam <= MAX_BEAM:
            raise UserError(f"The beam width must be from 1 to {MAX_BEAM}, not {beam}.")
        self.model.eval()
        sources = {i: self.source.encode(line) for i, line in enumerate(_clean(lines)) if line}
        waiting = sorted(sources, key=lambda i: -len(sources[i]))
        outputs: list[list[int]] = [[] for _ in lines]
        while waiting:
            size = max(1, SEARCH_TOKENS // (len(sources[waiting[0]]) * beam))
            batch, waiting = waiting[:size], waiting[size:]
            source = pad([sources[i] for i in batch], self.device)
            for i, found in zip(
                batch, beam_search(self.model, source, beam, allow_unk), strict=True
            ):
                outputs[i] = found[0].ids
        return outputs

    def translate(self, lines: Sequence[str], beam: int = 5, allow_unk: bool = False) -> list[str]:
        """One readable translation per line; a blank line gives a blank line."""
        return [self.target.decode(ids) for ids in self.search(lines, beam, allow_unk)]

    def unknown_words(self, line: str) -> list[str]:
        """The words of a source line that the model reads as <unk>."""
        return [word for word in self.source.tokenize(normalise(line)) if word not in self.source]


def _clean(lines: Sequence[str]) -> list[str]:
    cleaned = [normalise(line) for line in lines]
    for number, line in enumerate(cleaned, start=1):
        if len(line) > MAX_CHARACTERS:
            raise UserError(
                f"Line {number} has {len(line):,} characters, and the limit is "
                f"{MAX_CHARACTERS:,}. Put each sentence on a line of its own."
            )
    return cleaned


class Alignment(NamedTuple):
    """A translation and its attention, in the starter's order."""

    target_tokens: list[str]  # ends with <eos>
    source_tokens: list[str]  # as typed, also where the model reads <unk>
    attention: np.ndarray  # [target, source]


@torch.inference_mode()
def translate_sentence(sentence: str, translator: Translator, beam: int = 5) -> Alignment:
    """Translate one sentence, and give the attention behind each word of the translation."""
    [ids] = translator.search([sentence], beam)
    if not ids:
        raise UserError("The sentence is blank, so there is nothing to translate.")
    tokens = translator.source.tokenize(normalise(sentence))
    example = translator.source.lookup_indices(tokens), [SOS, *ids]
    maps = translator.model.attention_maps(*collate([example], translator.device))
    return Alignment(
        translator.target.lookup_tokens(ids), tokens, maps["alignment"][0].cpu().numpy()
    )
