"""From a configuration to its vocabularies and its untrained model."""

import random
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from helpers import hardware, parts, rnnsearch
from helpers.config import Config, name_of
from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.initialisation import initialise, noting_defaults, tie
from helpers.model import Ensemble, Model
from helpers.text import Subwords, Vocabulary, learn_pieces, normalise
from helpers.transformer import Transformer
from helpers.translator import Translator

# What a setting's value puts in which place of a recurrent model. Later ones win.
CHOICES: dict[tuple, dict] = {
    ("gates", "torch"): {"unit": parts.TorchUnit},
    ("bidirectional", False): {"encoder": parts.ForwardEncoder},
    ("first_state", "both"): {"first_state": parts.BothEnds},
    ("maxout", False): {"output": parts.LinearOutput},
    ("readout", "previous"): {"decoder": parts.AppendixDecoder},
    ("wiring", "authors"): {"decoder": parts.AuthorsDecoder},
    ("wiring", "conditional"): {"decoder": parts.ConditionalDecoder},
    ("attention", "coverage"): {"attention": parts.Coverage},
    ("attention", "dot"): {"attention": parts.Dot},
    ("attention", "scaled-dot"): {"attention": parts.ScaledDot},
    ("attention", "general"): {"attention": parts.General},
    ("attention", "none"): {"attention": parts.FixedEnds},
    ("architecture", "rnnencdec"): {
        "encoder": parts.ForwardEncoder,
        "attention": parts.FixedContext,
    },
}
PLACES = {
    "unit": rnnsearch.GatedUnit,
    "encoder": rnnsearch.Encoder,
    "first_state": rnnsearch.FirstState,
    "attention": rnnsearch.Attention,
    "output": rnnsearch.DeepOutput,
    "decoder": rnnsearch.Decoder,
    "whole": rnnsearch.Seq2Seq,
}


def new_translator(config: Config, corpus: Corpus) -> Translator:
    """An untrained model, seeded as `config` says, with the corpus's vocabularies."""
    source: Vocabulary | Subwords
    target: Vocabulary | Subwords
    if config.subwords:
        texts = tuple(map(normalise, chain(*corpus.train)))
        source = target = Subwords(learn_pieces(texts, config.subwords))
    else:
        sources, targets = zip(*corpus.train, strict=True)
        source = Vocabulary.build(sources, corpus.languages[0], config.min_freq)
        target = Vocabulary.build(targets, corpus.languages[1], config.min_freq)
    torch.manual_seed(config.seed)
    seed_the_rest(config.seed)
    model = build_model(config, len(source), len(target))
    return Translator(model.to(hardware.default_device()), source, target)


def seed_the_rest(seed: int) -> None:
    """A part of your own may draw from Python's or NumPy's generator."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


def build_model(config: Config, sources: int, targets: int) -> Model:
    """An untrained model for vocabularies of these sizes."""
    model = _assembled(config, sources, targets)
    for weight in model.parameters():  # or training would change a tensor of yours
        weight.data = weight.data.clone()
    return model


def _assembled(config: Config, sources: int, targets: int) -> Model:
    if config.members:
        members = [build_model(each, sources, targets) for each in config.members]
        return Ensemble(*members)
    if config.model:
        return given(config.model)(config, sources, targets)
    if config.is_recurrent:
        return _recurrent(config, sources, targets)
    shape = config.embedding_dim, config.hidden_dim, config.heads, config.layers
    model = Transformer((sources, targets), *shape, config.dropout)
    if config.tie_weights:
        tie(config, model.source_embedding, model.target_embedding, model.output)
    return model


def classes_of(config: Config) -> dict[str, Any]:
    """The class in each place of a recurrent model: yours, your edit, or ours."""
    chosen = dict(PLACES)
    for (setting, value), classes in CHOICES.items():
        if getattr(config, setting) == value:
            chosen |= classes
    yours = config.own_parts
    if config.architecture == "rnnencdec":  # it has no attention, not even yours
        yours.pop("attention", None)
    return {place: yours.get(place, config.edited(chosen[place])) for place in PLACES}


def given(part: Any) -> Any:
    """The part, unless it is only the label that a record has for it."""
    if isinstance(part, str):
        name = name_of(part)
        raise UserError(f"This run needs your {name}, as in helpers.load(run, {name}).")
    return part


def _recurrent(config: Config, sources: int, targets: int) -> Model:
    m = config.embedding_dim
    n = config.hidden_dim
    l = config.maxout_dim
    dropout = config.dropout
    Unit, Encoder, FirstState, Attention, Output, Decoder, Whole = map(
        given, classes_of(config).values()
    )
    # A part of your own needs to take `unit=` or `width=` only where it is unusual.
    unit = {} if config.encoder and Unit is rnnsearch.GatedUnit else {"unit": Unit}
    with noting_defaults() as defaults:
        encoder = Encoder(sources, m, n, dropout, **unit)
        width = {} if encoder.width == 2 * n else {"width": encoder.width}
        first = _first_state(FirstState, encoder.width, n)
        attention = Attention(n, **width)
        if not hasattr(attention, "Ua"):  # it prepares no keys, so they are h itself
            attention.Ua = nn.Identity()
        output = Output(targets, m, n, l, dropout, **width)
        decoder = Decoder(
            targets, m, n, dropout, Unit, first, attention, output, **width
        )
        model = Whole(encoder, decoder)
    _fit_memory(model)
    yours = set(model.parameters()) - defaults
    initialise(model, config.init, yours)
    if config.tie_weights:
        tie(config, encoder.E, decoder.E, output.Wo, yours)
    return model


def _first_state(cls: type, width: int, n: int) -> nn.Module:
    """The paper's reads n numbers, so for another width use `BothEnds`."""
    is_too_narrow = cls is rnnsearch.FirstState and width not in (n, 2 * n)
    if is_too_narrow or cls is parts.BothEnds:
        return parts.BothEnds(width, n)
    return cls(n, n)


class Carrier:
    """Lets units that keep a tuple take and give s alone, by holding the rest."""

    def __init__(self, *units: nn.Module) -> None:
        self.clear()
        for unit in units:
            unit.register_forward_pre_hook(self.join)
            unit.register_forward_hook(self.split)

    def clear(self, *_: object) -> None:
        """Forget the last sentence."""
        self.rest: list[Tensor] = []

    def join(self, unit: Any, arguments: tuple) -> tuple:
        """Before the unit runs. Where s is zero, as after padding, it starts afresh."""
        inputs, s = arguments
        first = unit.start(s)
        has_begun = s.any(dim=-1, keepdim=True)
        pairs = zip(self.rest or first[1:], first[1:], strict=True)
        rest = [kept.where(has_begun, new) for kept, new in pairs]
        return inputs, (s, *rest)

    def split(self, unit: Any, arguments: tuple, result: tuple) -> Tensor:
        """After it has run."""
        s, *self.rest = result
        return s


def _fit_memory(model: Any) -> None:
    """Give a `Seq2Seq` whatever memory its units and its attention ask for.

    A unit that has a `start`, such as an LSTM, keeps a tuple whose first tensor is s.
    Attention that has a `remember` takes notes after each word. Both are fitted from
    outside, so they work with any encoder and decoder, edited or not.
    """
    for unit in _keeping_tuples(model.encoder):
        model.encoder.register_forward_hook(Carrier(unit).clear)
    decoder = model.decoder
    units = _keeping_tuples(decoder)
    if hasattr(decoder, "context_unit"):  # these take turns at one state
        carriers = [Carrier(*units)]
    else:
        carriers = list(map(Carrier, units))
    if units or hasattr(decoder.attention, "remember"):
        decoder.step = partial(_step, decoder, carriers)


def _keeping_tuples(part: nn.Module) -> list[nn.Module]:
    _, *inner = part.modules()
    return [module for module in inner if hasattr(module, "start")]


def _step(decoder: Any, carriers: list[Carrier], before: Any, W_Ey: Tensor) -> tuple:
    """Hand the units their cells, step, take them back, and let attention note.

    Between steps all of it lies in the state, which the search reorders. No part can
    drop another's entries from that.
    """
    for i, carrier in enumerate(carriers):
        carrier.rest = before.memory.get(f"unit {i}", [])
    state, s, c, alpha = type(decoder).step(decoder, before, W_Ey)
    memory = before.memory | state.memory
    for i, carrier in enumerate(carriers):
        memory[f"unit {i}"] = carrier.rest
        carrier.clear()
    if hasattr(decoder.attention, "remember"):
        state = decoder.attention.remember(state._replace(memory=memory), alpha)
        memory |= state.memory
    return state._replace(memory=memory), s, c, alpha
