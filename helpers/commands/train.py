"""The train command."""

import argparse
import json
import sys
from contextlib import redirect_stdout

from helpers.config import with_settings
from helpers.data.importing import load_corpus
from helpers.errors import UserError
from helpers.store.lookup import extend, run
from helpers.store.systems import RECORDED, System

PROGRESS = "hardware", "updates", "target_tokens", "train_seconds"


def train_command(args: argparse.Namespace) -> None:
    system, given = named(args.name), (args.corpus, args.source, args.target)
    config = with_settings(system.config, dict(map(_setting, args.set)))
    if args.extend < 0:
        raise UserError(f"--extend takes a number of epochs, 0 or more, not {args.extend}.")
    if not all(given) and (any(given) or args.split_seed):
        raise UserError("--corpus, --source and --target go together: see docs/corpora.md.")
    with redirect_stdout(sys.stderr):
        corpus = load_corpus(*given, seed=args.split_seed) if args.corpus else system.load_corpus()
        done = run(config, corpus, runs=args.runs, retrain=args.retrain)
        done = extend(done, args.extend, corpus, runs=args.runs)
    summary = {"folder": str(done.folder), "trained_now": done.trained_now}
    summary |= {name: getattr(done.record.progress, name) for name in PROGRESS}
    summary |= {"resumed_from": done.resumed_from, "valid_loss": done.record.validation.loss}
    summary |= {"valid_bleu": done.record.valid_bleu}
    print(json.dumps(summary) if args.json else f"{done}\nFolder: {done.folder}")


def named(name: str) -> System:
    if name not in RECORDED:
        names = ", ".join(each for each in RECORDED if "-seed-" not in each)
        raise UserError(f"Unknown system {name!r}. The systems and ablations are: {names}.")
    return RECORDED[name]


def _setting(text: str) -> tuple[str, str | None]:
    name, equals, value = (part.strip() for part in text.lower().partition("="))
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, and {text!r} has no '='.")
    return name, None if value == "none" else value
