"""A model with its vocabularies: text in, text out."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from helpers.batching import Example, collate, pad, sorted_batches
from helpers.corpus import Pair
from helpers.errors import UserError
from helpers.loss import cross_entropy
from helpers.model import Model
from helpers.search import Hypothesis, beam_search
from helpers.subwords import Subwords
from helpers.text import MAX_CHARACTERS, Vocabulary, normalise

MAX_BEAM = 100
SEARCH_TOKENS = 10_000  # source tokens times beam width in one batch, which bounds memory


@dataclass(frozen=True)
class Translator:
    model: Model
    source: Vocabulary | Subwords
    target: Vocabulary | Subwords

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

    def hypotheses(
        self, lines: Sequence[str], beam: int = 5, allow_unk: bool = False
    ) -> list[list[Hypothesis]]:
        """Each line's finished hypotheses, best first; a blank line has one with no ids."""
        if isinstance(lines, str):
            raise UserError("Pass a list of sentences, not one string.")
        if not 1 <= beam <= MAX_BEAM:
            raise UserError(f"The beam width must be from 1 to {MAX_BEAM}, not {beam}.")
        self.model.eval()
        sources = {i: self.source.encode(line) for i, line in enumerate(_clean(lines)) if line}
        waiting = sorted(sources, key=lambda i: -len(sources[i]))
        outputs = [[Hypothesis([], 0.0)] for _ in lines]
        while waiting:
            size = max(1, SEARCH_TOKENS // (len(sources[waiting[0]]) * beam))
            batch, waiting = waiting[:size], waiting[size:]
            source = pad([sources[i] for i in batch], self.device)
            for i, found in zip(
                batch, beam_search(self.model, source, beam, allow_unk), strict=True
            ):
                outputs[i] = found
        return outputs

    def search(
        self, lines: Sequence[str], beam: int = 5, allow_unk: bool = False
    ) -> list[list[int]]:
        """The target ids of each line's best translation."""
        return [best.ids for best, *_ in self.hypotheses(lines, beam, allow_unk)]

    def translate(self, lines: Sequence[str], beam: int = 5, allow_unk: bool = False) -> list[str]:
        """One readable translation per line; a blank line gives a blank line."""
        return [self.target.decode(ids) for ids in self.search(lines, beam, allow_unk)]

    def unknown_words(self, line: str) -> list[str]:
        """The words of a source line that the model reads as <unk>."""
        return self.source.unknown(normalise(line))


def _clean(lines: Sequence[str]) -> list[str]:
    cleaned = [normalise(line) for line in lines]
    for number, line in enumerate(cleaned, start=1):
        if len(line) > MAX_CHARACTERS:
            raise UserError(
                f"Line {number} has {len(line):,} characters, and the limit is "
                f"{MAX_CHARACTERS:,}. Put each sentence on a line of its own."
            )
    return cleaned
