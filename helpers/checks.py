"""Trying a model before it trains: a rehearsal of its run, and checks for bugs."""

import random
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from helpers import training
from helpers.batching import collate
from helpers.building import build_model, new_translator
from helpers.config import Config
from helpers.corpus import Corpus
from helpers.errors import UserError, warn
from helpers.model import Model
from helpers.text import EOS, PAD, SOS
from helpers.translator import Translator, cross_entropy

NARROW: dict[str, Any] = {
    "embedding_dim": 8,
    "hidden_dim": 10,
    "maxout_dim": 8,
    "heads": 2,
    "layers": 1,
}
# A rehearsal is too brief to show these. It has its own, and the plan has the real.
BRIEF: dict[str, Any] = {
    "batch_size": 4,
    "sort_pool": 2,
    "reshuffle": True,
    "max_length": 10_000,
    "clip_norm": 0.1,
    "patience": None,
    "plateau_patience": 0,
    "validations_per_epoch": 1,
    "precision": "fp32",
    "weight_bits": 16,
    "parent": None,
}
STAND_INS: dict[Any, Any] = {
    Tensor.float: Tensor.double,
    Tensor.half: Tensor.double,
    Tensor.bfloat16: Tensor.double,
    Tensor.cuda: Tensor.cpu,
}
# Two examples, each the ids of a source and a target.
LONG = [SOS, 4, 5, 6, 7, EOS], [SOS, 9, 8, 7, 6, EOS]
SHORT = [SOS, 10, 11, EOS], [SOS, 4, 5, EOS]

close = partial(torch.allclose, atol=1e-3)


def behaviour(
    config: Config, corpus: Corpus, narrow: bool = False
) -> tuple[Model, str]:
    """The model of a rehearsal, and that rehearsal's figures with the real run's plan.

    A rehearsal is two updates and a search. It sees what text can't: a patch, or a file
    that a part reads. The project's own parts can be `narrow`, which is far quicker.
    """
    total = training.count_updates(config, len(corpus.train))
    plan = np.array([training.planned(config, made, total) for made in range(total)])
    unseen = [config.settings[name] for name in BRIEF]

    by_length = sorted(corpus.train[:500], key=lambda pair: len(pair.source))
    # The short pairs are padded. A part of your own may act only late in a long one.
    pairs = (*by_length[:3], by_length[:9][-1] if narrow else by_length[-1])
    few = replace(corpus, train=pairs, validation=pairs[:1])
    brief = replace(config, **BRIEF, seed=0, epochs=2, max_updates=2, warmup_updates=0)
    if narrow:
        brief = replace(brief, **NARROW, subwords=config.subwords and 200, min_freq=1)
    with torch.random.fork_rng(), torch.enable_grad(), _SameEverywhere():
        translator = new_translator(brief, few if narrow else corpus)
        weights = list(translator.model.parameters())
        for weight in weights:  # each must matter, though the paper starts some at zero
            weight.data += torch.rand_like(weight) / 10 - 0.05
        trainer = training.Trainer(brief, translator, few)
        trainer.validations.clear()
        while not trainer.finished:
            trainer.step()
        size = sum(weight.abs().sum().item() for weight in weights)
        loss = translator.loss(trainer.examples)
        ids = translator.search([pairs[0].source[:10]], beam=2)
    # Machines agree to 14 digits.
    figures = f"{size:.9g} {loss:.9g} {ids} {unseen} {plan.round(9).tolist()}"
    return translator.model, figures


class _SameEverywhere(TorchFunctionMode):
    """Runs torch on the CPU in float64, whatever the code asks. It leaves no trace."""

    def __enter__(self) -> None:
        self.usual = torch.get_default_dtype(), random.getstate(), np.random.get_state()
        torch.set_default_dtype(torch.float64)
        super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        dtype, pythons, numpys = self.usual
        torch.set_default_dtype(dtype)
        random.setstate(pythons)
        np.random.set_state(numpys)

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        func = _dropout if func is F.dropout else STAND_INS.get(func, func)
        # `add_`, `__setitem__` and the like must get their own tensor, not a copy.
        kept = int(func.__name__.endswith("_"))
        args = *args[:kept], *map(_exact, args[kept:])
        kwargs = {name: _exact(value) for name, value in (kwargs or {}).items()}
        return func(*args, **kwargs)


def _exact(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.cpu().double() if value.dtype == torch.float32 else value.cpu()
    if isinstance(value, str | torch.device) and str(value).startswith("cuda"):
        return "cpu"
    return torch.float64 if value is torch.float32 else value


def _dropout(x: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
    """Torch draws its own masks with whichever library the processor suits."""
    return x * (torch.rand(x.shape) >= p) / (1 - p) if training else x


def check(config: Config, corpus: Corpus) -> Translator:
    """`new_translator`, once a twin of it has shown no bug on a tiny, padded batch."""
    translator = new_translator(config, corpus)
    sizes = len(translator.source), len(translator.target)
    with torch.random.fork_rng(), torch.enable_grad():
        model = build_model(config, *sizes).to(translator.device).eval()
        for weight in model.parameters():  # so that every weight matters
            if weight.dim() > 1:
                weight.data.normal_(std=1.5 / weight.shape[-1] ** 0.5)
        source, target = collate([LONG, SHORT], translator.device)
        _check_what_it_reads(model, source, target, sizes[1])
        _check_word_by_word(model, source, target)
        _check_gradients(model, source, target, config.loss or cross_entropy)
    return translator


def _expect(holds: Any, fault: str) -> None:
    if not holds:
        raise UserError(f"The model has a bug: {fault}.")


def _check_what_it_reads(model: Model, source: Tensor, target: Tensor, V: int) -> None:
    """A prediction may depend on its own source, and the words before it, alone."""
    S, B = source.shape
    T = len(target) - 1
    logits = model(source, target)
    alignment = model.attention_maps(source, target)["alignment"]
    _expect(
        (logits.shape, alignment.shape) == ((T, B, V), (B, T, S)),
        f"its logits are {logits.shape} and its alignment {alignment.shape}, where "
        f"they should be {T, B, V} and {B, T, S}",
    )
    _expect(
        close(logits, model(source, target)),
        "it is random or not finite outside training. Add noise only if self.training",
    )
    alone = model(*collate([SHORT], source.device))
    _expect(
        close(logits[: len(alone), 1:], alone),
        "a sentence gets other logits in a padded batch than alone, so mask the "
        "padding, and keep the batch's sentences apart",
    )
    other_ending = torch.cat([target[:2], target[2:].flip(1)])
    _expect(
        close(logits[:2], model(source, other_ending)[:2]),
        "it looks ahead, for a later target word changes an earlier prediction",
    )


@torch.no_grad()
def _check_word_by_word(model: Model, source: Tensor, target: Tensor) -> None:
    """The search feeds one word at a time, and reorders the rows between words."""
    state = model.start(source)
    rows = source.new_tensor([0, 1])
    swap = rows.flip(0)
    for token, logits in zip(target[:-1], model(source, target), strict=True):
        state = model.branch(state, swap[:, None], swap)
        rows = rows[swap]
        [step], state = model.advance(state, token[None, rows])
        _expect(
            close(step.log_softmax(-1), logits[rows].log_softmax(-1)),
            "word by word differs from all at once. Keep all memory in the state, "
            "with the batch first, and make `forward` agree with `advance`",
        )


def _check_gradients(model: Model, source: Tensor, target: Tensor, loss: Any) -> None:
    logits = model.train()(source, target)
    logits.retain_grad()
    gold = target[1:]
    total = loss(logits, gold)
    total.backward()
    _expect(
        not logits.grad[gold == PAD].any(),
        "its loss learns from the padding, so leave out where gold is helpers.PAD",
    )
    doubled = loss(logits.repeat(1, 2, 1), gold.repeat(1, 2))
    _expect(abs(doubled) > 1.5 * abs(total), "its loss should be a sum, not a mean")
    for name, weight in model.named_parameters():
        if weight.requires_grad and weight.grad is None:
            warn(f"{name} gets no gradient, so it never learns.")
