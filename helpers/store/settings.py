"""What to say about a configuration before training it, and what to call it."""

from dataclasses import replace
from typing import Any

import torch

from helpers.building import build_model
from helpers.config import Config
from helpers.errors import UserError, warn
from helpers.store.probes import shipped_parts
from helpers.store.systems import RNNSEARCH, SYSTEMS

MAX_PARAMETERS = 500_000_000  # with gradients and Adam's state that is 8 GB, half of a T4
_RECURRENT = "maxout_dim init gates maxout readout wiring unit encoder output"
_ATTENDING = "bidirectional first_state attention"


def ignored(config: Config) -> dict[str, str]:
    """The settings that were changed but can have no effect, each with the reason."""
    parts, architecture = config.own_parts, f"architecture={config.architecture}"
    rules = [
        (config.architecture != "transformer", architecture, "layers heads"),
        (config.architecture == "transformer", architecture, f"{_RECURRENT} {_ATTENDING}"),
        (config.architecture == "rnnencdec", architecture, "bidirectional first_state"),
        (
            config.architecture == "rnnencdec" and "attention" not in parts,
            architecture,
            "attention",
        ),
        (not config.bidirectional, "bidirectional=False", "first_state"),
        (config.wiring != "printed", f"wiring={config.wiring}", "readout"),
        (config.unit, "your own unit", "gates"),
        (config.encoder, "your own encoder", "bidirectional"),
        (config.output, "your own output", "maxout"),
        (config.subwords, "subwords", "min_freq"),
        (config.schedule != "plateau", f"schedule={config.schedule}", "plateau_patience"),
    ]
    changed = config.changes().keys() & config.changes(RNNSEARCH).keys()  # as `TRANSFORMER` has
    found = {name: why for holds, why, names in rules if holds for name in names.split()}
    return {name: why for name, why in found.items() if name in changed and not config.model}


def warn_of_ignored(config: Config) -> None:
    for name, why in ignored(config).items():
        warn(f"Warning: {describe({name: getattr(config, name)})} has no effect with {why}.")


def check_size(config: Config, *vocabularies: int) -> None:
    shipped = shipped_parts(config)
    with torch.device("meta"):  # shapes without memory
        model = build_model(replace(config, tie_weights=False, **shipped), *vocabularies)
    if (count := sum(weight.numel() for weight in model.parameters())) > MAX_PARAMETERS:
        raise UserError(
            f"This model would have {count:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Lower hidden_dim, embedding_dim, maxout_dim or layers."
        )


def describe(changes: dict[str, Any]) -> str:
    """Settings as one would type them. Your own class goes by its name, teachers by their count."""
    brief = {name: len(v) if isinstance(v, tuple) else v for name, v in changes.items()}
    return ", ".join(f"{name}={str(value).partition('@')[0]}" for name, value in brief.items())


def name_of(config: Config) -> str:
    """The nearest named system, and how `config` differs from it."""
    name = min(SYSTEMS, key=lambda name: len(config.changes(SYSTEMS[name].config)))
    changes = config.changes(SYSTEMS[name].config)
    if "members" in changes:
        return f"an ensemble of {len(config.members)}"
    if changes.pop("parent", None):
        return f"{name}, extended"
    if len(changes) > 3:
        own = f" ({describe(config.own_parts)})" if config.own_parts else ""
        return f"{name} with {len(changes)} changes{own}"
    return f"{name} with {describe(changes)}" if changes else name
