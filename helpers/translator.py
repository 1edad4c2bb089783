"""A model with its vocabularies: text in, text out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from helpers.batching import Example, collate, pad, sorted_batches
from helpers.errors import UserError
from helpers.model import Model
from helpers.search import Hypothesis, beam_search
from helpers.text import (
    EOS,
    MAX_CHARACTERS,
    PAD,
    SOS,
    UNK,
    Pair,
    Subwords,
    Vocabulary,
    cased_tokens,
    detokenize,
    normalise,
)

SEARCH_TOKENS = 10_000  # a batch's source tokens times the beam width, on a CPU


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """No dropout and no gradients. Afterwards each submodule has its mode back."""
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, training in modes.items():
            module.training = training


def cross_entropy(logits: Tensor, gold: Tensor, smoothing: float = 0.0) -> Tensor:
    """Minus the summed log-probability of the gold ids [T, B], padding aside."""
    return F.cross_entropy(
        logits.flatten(0, 1),
        gold.flatten(),
        ignore_index=PAD,
        reduction="sum",
        label_smoothing=smoothing,
    )


@dataclass(frozen=True, eq=False)
class Translator:
    """Translates text exactly as it is given, which is how scores are made."""

    model: Model
    source: Vocabulary | Subwords
    target: Vocabulary | Subwords
    name: str = "your model"  # in tables and figures

    @property
    def translator(self) -> Self:
        """Itself, so that it can stand wherever a run does."""
        return self

    @property
    def device(self) -> torch.device:
        """Where the model is."""
        return next(self.model.parameters()).device

    @property
    def parameters(self) -> int:
        """How many the model has."""
        return sum(weight.numel() for weight in self.model.parameters())

    @property
    def room(self) -> int:
        """A GPU takes as long over a small batch as over one that many times larger."""
        return 5 if self.device.type == "cuda" else 1

    def encode(self, pairs: Sequence[Pair]) -> list[Example]:
        """The ids of both sides of each pair."""
        return [
            (self.source.encode(text), self.target.encode(gold)) for text, gold in pairs
        ]

    def loss(self, examples: Sequence[Example], batch_size: int = 64) -> float:
        """Cross-entropy per target token, given the true prefix, without dropout."""
        sums = []
        with evaluating(self.model):
            for batch in sorted_batches(examples, self.room * batch_size):
                source, target = collate(batch, self.device)
                sums.append(cross_entropy(self.model(source, target), target[1:]))
        return sum(map(float, sums)) / sum(len(target) - 1 for _, target in examples)

    def hypotheses(
        self,
        lines: Sequence[str],
        beam: int = 5,
        unknown: str = "ban",
        length_penalty: float = 1,
    ) -> list[list[Hypothesis]]:
        """Each line's hypotheses, best first."""
        if isinstance(lines, str):
            raise UserError("Pass a list of sentences, not one string.")
        is_policy = unknown in ("ban", "allow", "copy")
        if not (is_policy and 1 <= beam <= 100 and 0 <= length_penalty <= 10):
            raise UserError(
                "beam must be from 1 to 100, length_penalty from 0 to 10, and unknown "
                f"'ban', 'allow' or 'copy': not {beam}, {length_penalty}, {unknown!r}."
            )
        if unknown == "copy" and not self._can_copy():
            unknown = "ban"
        sources = {}
        for place, line in enumerate(map(normalise, lines)):
            if len(line) > MAX_CHARACTERS:
                raise UserError(
                    f"A sentence may have {MAX_CHARACTERS:,} characters, and this has "
                    f"{len(line):,}: {line:.40}…"
                )
            if line:
                sources[place] = self.source.encode(line)

        found = [[Hypothesis([], 0.0)] for _ in lines]  # what a blank line keeps
        waiting = sorted(sources, key=lambda place: -len(sources[place]))
        while waiting:
            longest = len(sources[waiting[0]])
            size = max(1, self.room * SEARCH_TOKENS // (longest * beam))
            batch = waiting[:size]
            del waiting[:size]
            source = pad([sources[place] for place in batch], self.device)
            with evaluating(self.model):
                beams = beam_search(self.model, source, beam, unknown, length_penalty)
            for place, hypotheses in zip(batch, beams, strict=True):
                found[place] = hypotheses
        return found

    def search(
        self, lines: Sequence[str], beam: int = 5, unknown: str = "ban"
    ) -> list[list[int]]:
        """The target ids of each line's best translation."""
        return [best.ids for best, *_ in self.hypotheses(lines, beam, unknown)]

    def translate(
        self,
        lines: Sequence[str],
        beam: int = 5,
        unknown: str = "ban",
        length_penalty: float = 1,
    ) -> list[str]:
        """Each line's best translation. A blank line gives a blank line.

        `unknown` says what to do where the model would write <unk>: "ban" makes it
        choose another word, "allow" leaves it, and "copy" puts a source word there.
        """
        found = self.hypotheses(lines, beam, unknown, length_penalty)
        texts = []
        for line, (best, *_) in zip(lines, found, strict=True):
            copies = self.copies(line, best.ids) if unknown == "copy" else {}
            texts.append(self.decode(best.ids, copies))
        return texts

    def copies(self, line: str, ids: list[int]) -> dict[int, str]:
        """By the place of each <unk> in `ids`, the source word to write there.

        That is the most attended. An unknown word counts tenfold until it is copied,
        since attention often lands beside it, as on *namens* before a name.
        """
        if UNK not in ids or isinstance(self.source, Subwords):
            return {}
        words = cased_tokens(normalise(line), self.source.language)
        favour = np.array([1 if word.lower() in self.source else 10 for word in words])
        attention = align(line, ids, self)["alignment"].attention
        copies = {}
        for i, weights in enumerate(attention[:, 1:-1]):  # <sos> and <eos> are no words
            if ids[i] == UNK:
                j = (weights * favour).argmax()
                favour[j] = 1
                copies[i] = words[j]
        return copies

    def decode(self, ids: list[int], copies: dict[int, str]) -> str:
        """The text of `ids`, with each of the `copies` in its place."""
        if not copies or isinstance(self.target, Subwords):
            return self.target.decode(ids)
        words = [self.target.spellings[token] for token in ids if token != EOS]
        text = detokenize(copies.get(i, word) for i, word in enumerate(words))
        # A copy such as "12." brings its own full stop.
        return re.sub(r"(?<=\w\.)\.$", "", text)

    def unknown_words(self, line: str) -> list[str]:
        """The tokens of a line that the model reads as <unk>."""
        tokens = self.source.tokenize(normalise(line))
        return [token for token in tokens if self.source[token] == UNK]

    def _can_copy(self) -> bool:
        """Subwords need no copy, and a model without attention points at no word."""
        attention = align("a word", [EOS], self)["alignment"].attention
        return isinstance(self.target, Vocabulary) and bool(attention[:, 1:-1].any())


class Alignment(NamedTuple):
    """An attention map with its labels."""

    target_tokens: list[str]  # the rows, which attend
    source_tokens: list[str]  # the columns: as typed, also where the model reads <unk>
    attention: np.ndarray  # [target, source]


def translate_sentence(
    sentence: str, translator: Translator, beam: int = 5
) -> Alignment:
    """The translation's tokens, the source's, and the attention between them."""
    [ids] = translator.search([sentence], beam)
    return align(sentence, ids, translator)["alignment"]


def align(
    sentence: str, ids: list[int], translator: Translator
) -> dict[str, Alignment]:
    """The model's attention, by kind, as it writes `ids` for `sentence`."""
    sentence = normalise(sentence)
    if not sentence:
        raise UserError("The sentence is blank, so there is nothing to translate.")
    example = translator.source.encode(sentence), [SOS, *ids]
    with evaluating(translator.model):
        maps = translator.model.attention_maps(*collate([example], translator.device))

    source = translator.source.tokenize(sentence)
    written = translator.target.lookup_tokens(ids)
    read = ["<sos>", *written[:-1]]
    # A Transformer's encoder and decoder also attend to their own tokens.
    axes = {"encoder": (source, source), "decoder": (read, read)}
    alignments = {}
    for kind, weights in maps.items():
        rows, columns = axes.get(kind, (written, source))
        alignments[kind] = Alignment(rows, columns, weights[0].cpu().numpy())
    return alignments
