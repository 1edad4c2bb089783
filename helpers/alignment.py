"""Translate one sentence and keep its attention, with the tokens that belong on each axis."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from helpers.batching import Example, chunks, collate
from helpers.errors import UserError
from helpers.text import SOS, SPECIALS, normalise
from helpers.translator import Translator


class Alignment(NamedTuple):
    """Attention with its labels, in the starter's order."""

    target_tokens: list[str]  # the rows, which attend
    source_tokens: list[str]  # the columns: as typed, also where the model reads <unk>
    attention: np.ndarray  # [target, source]


@torch.inference_mode()
def _attend(sentence: str, translator: Translator, beam: int) -> dict[str, Alignment]:
    [ids] = translator.search([sentence], beam)
    if not ids:
        raise UserError("The sentence is blank, so there is nothing to translate.")
    sentence = normalise(sentence)
    source, written = translator.source.tokenize(sentence), translator.target.lookup_tokens(ids)
    read = [SPECIALS[SOS], *written[:-1]]
    axes = {"encoder": (source, source), "decoder": (read, read)}
    batch = collate([(translator.source.encode(sentence), [SOS, *ids])], translator.device)
    return {
        kind: Alignment(*axes.get(kind, (written, source)), weights[0].cpu().numpy())
        for kind, weights in translator.model.attention_maps(*batch).items()
    }


def translate_sentence(sentence: str, translator: Translator, beam: int = 5) -> Alignment:
    """The translation's tokens up to <eos>, the source's, and the attention behind each."""
    return _attend(sentence, translator, beam)["alignment"]


def layer_heads(
    sentence: str, translator: Translator, layers: Mapping[str, Iterable[int]], beam: int = 5
) -> dict[tuple[str, int], list[Alignment]]:
    """The heads of a Transformer's chosen layers, by kind of attention and layer from 1."""
    maps, chosen = _attend(sentence, translator, beam), {}
    for kind, numbers in layers.items():
        for number in numbers:
            if kind not in maps:
                raise UserError("This model has one alignment and no layers: use plot_attention.")
            rows, columns, weights = maps[kind]
            if number not in range(1, len(weights) + 1):
                raise UserError(
                    f"There is no {kind} layer {number!r}: the layers are 1 to {len(weights)}."
                )
            chosen[kind, number] = [Alignment(rows, columns, head) for head in weights[number - 1]]
    return chosen


@torch.inference_mode()
def most_attended(translator: Translator, examples: Sequence[Example]) -> list[list[int]]:
    """For each target word, the position of its most attended source word. Marks don't count."""
    model, positions = translator.model.eval(), []
    for batch in chunks(examples, 64):
        maps = model.attention_maps(*collate(batch, translator.device))["alignment"]
        for (x, y), alpha in zip(batch, maps, strict=True):
            positions.append(alpha[: len(y) - 2, 1 : len(x) - 1].argmax(-1).tolist())
    return positions


def readers(alignment: Alignment, source_word: str) -> str:
    """The output words that put at least a fifth of their attention on a source word."""
    if source_word not in alignment.source_tokens:
        return "not one token of this model"
    weights = alignment.attention[:, alignment.source_tokens.index(source_word)]
    pairs = zip(alignment.target_tokens, weights, strict=True)
    found = [f"{word} ({weight:.2f})" for word, weight in pairs if weight >= 0.2]
    return ", ".join(found) or "none"
