"""Try a model on a tiny batch: to tell whether its code has changed, and to check your own part."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from helpers import own
from helpers.batching import collate
from helpers.building import build_model
from helpers.config import Config
from helpers.errors import UserError
from helpers.model import Model

WORDS = 12
EXAMPLES = [
    ([2, 4, 5, 6, 7, 8, 3], [2, 9, 8, 7, 6, 3]),
    ([2, 10, 11, 3], [2, 4, 5, 3]),
    ([2, 9, 4, 6, 3], [2, 11, 10, 4, 3]),
]


def _probe(config: Config) -> Model:
    """A model whose weights follow from their names, and are large enough to matter."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = build_model(config, WORDS, WORDS).eval()
    for name, weight in model.named_parameters():
        draws = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(weight.shape)
        weight.data.copy_(torch.as_tensor(draws * 1.5 / max(weight.shape[-1:], default=1) ** 0.5))
    return model


def shipped_parts(config: Config) -> dict[str, Any]:
    """The settings that put the project's parts back in the place of your own."""
    return {name: getattr(Config, name) for name in config.own_parts}


def _tiny(config: Config) -> Config:
    if config.members:
        return Config(members=tuple(map(_tiny, config.members)))
    width = 4 * config.heads
    return replace(
        config, embedding_dim=width, maxout_dim=width, hidden_dim=6, **shipped_parts(config)
    )


@torch.no_grad()
def fingerprint(config: Config) -> list[float]:
    """What the project's own code computes for `config`. Your classes are in the key instead."""
    model = _probe(_tiny(config))
    for dropout in (module for module in model.modules() if isinstance(module, nn.Dropout)):
        dropout.register_forward_hook(lambda self, _, x: x * (1 - self.p))  # so its place shows
    source, target = collate(EXAMPLES)
    log_p = model(source, target).log_softmax(-1).gather(-1, target[1:, :, None])
    return [round(value, 5) for value in log_p[:3].flatten().tolist()]


def same(first: list[float], second: list[float]) -> bool:
    return len(first) == len(second) and np.allclose(first, second, atol=1e-4, rtol=0)


def check(config: Config) -> None:
    """Refuse a part of your own that would train to nonsense, with the reason."""
    if not config.own_parts:
        return
    names = " with ".join(own.find(label).__name__ for label in config.own_parts.values())
    doing = "while being built"
    try:
        model = _probe(config)
        for name, test in TESTS.items():
            doing = f"in the check of {name}"
            with torch.no_grad():
                if fault := test(model, config):
                    raise UserError(f"{names} fails the check of {name}: {fault}.")
    except UserError:
        raise
    except Exception as error:  # your code can fail in any way
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise UserError(f"{names} fails {doing}, with {cause}") from error


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, atol=1e-3)


def _shapes(model: Any, config: Config) -> str | None:
    source, target = collate(EXAMPLES)
    (S, B), T, faults = source.shape, len(target) - 1, []

    def compare(what: str, wanted: list[list[int]], given: Any) -> None:
        tensors = given if isinstance(given, tuple) else [given]
        if (shapes := [list(getattr(x, "shape", ())) for x in tensors]) != wanted:
            got, due = (" and ".join(map(str, each)) for each in (shapes, wanted))
            faults.append(f"for {B} sources of {S} tokens, {what} should give {due}, not {got}")

    if not config.model:
        width, decoder = model.encoder.width, model.decoder
        for what, part, wanted in (
            ("the unit", decoder.unit, [[B, config.hidden_dim]]),
            ("the encoder", model.encoder, [[B, S, width]]),
            ("attention (context and weights)", decoder.attention, [[B, width], [B, S]]),
        ):
            hook = partial(compare, what, wanted)
            part.register_forward_hook(lambda _, __, given, hook=hook: hook(given))
    try:
        compare("the logits", [[T, B, WORDS]], logits := model(source, target))
        compare("the alignment", [[B, T, S]], model.attention_maps(source, target)["alignment"])
    except Exception:
        if not faults:  # else the wrong shape is the cause, and says more
            raise
    if faults:
        return faults[0]
    return None if logits.isfinite().all() else "its logits are not finite"


def _padding(model: Model, _: Config) -> str | None:
    together = model(*collate(EXAMPLES))
    for row, example in enumerate(EXAMPLES):
        alone = model(*collate([example]))[:, 0]
        if not _close(together[: len(alone), row], alone):
            return "a sentence gets other logits in a padded batch than alone. Mask the padding"
    return None


def _look_ahead(model: Model, _: Config) -> str | None:
    source, target = collate(EXAMPLES)
    changed = torch.cat([target[:2], target[2:].roll(1, dims=1)])
    if _close(model(source, target)[:2], model(source, changed)[:2]):
        return None
    return "a later target word changes an earlier prediction"


def _step_by_step(model: Model, _: Config) -> str | None:
    source, target = collate(EXAMPLES)
    parallel, state, rows = model(source, target), model.start(source), torch.arange(len(EXAMPLES))
    turn = rows.roll(1)
    for token, logits in zip(target, parallel, strict=False):
        state, rows = model.reorder(state, turn), rows[turn]  # as a beam would
        log_p, state = model.step(state, token[rows])
        if not _close(log_p, logits[rows].log_softmax(-1)):
            return "one word at a time differs from all at once. Keep its memory in the state"
    return None


TESTS: dict[str, Callable[[Model, Config], str | None]] = {
    "shapes": _shapes,
    "padding": _padding,
    "look-ahead": _look_ahead,
    "step-by-step decoding": _step_by_step,
}
