"""The commands that train: train, record and measure."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict

from helpers.config import with_settings
from helpers.data.corpus import Corpus
from helpers.data.importing import load_corpus
from helpers.data.multi30k import load_multi30k
from helpers.data.tatoeba import load_tatoeba
from helpers.errors import UserError
from helpers.store import disk
from helpers.store.ablations import RECORDED
from helpers.store.lookup import extend, run
from helpers.store.results import record
from helpers.store.runs import measured
from helpers.store.systems import SYSTEMS, System
from helpers.typed.spelling import Spelling


def train_command(args: argparse.Namespace) -> None:
    config = with_settings(_system(args.name).config, dict(map(_setting, args.set)))
    if args.extend < 0:
        raise UserError(f"--extend takes a number of epochs, 0 or more, not {args.extend}.")
    with redirect_stdout(sys.stderr):
        corpus = _corpus(args)
        result = run(config, corpus, runs=args.runs, retrain=args.retrain)
        result = extend(result, args.extend, corpus, runs=args.runs)
    progress = result.record.progress
    summary = {
        "folder": str(result.folder),
        "trained_now": result.trained_now,
        "hardware": progress.hardware,
        "updates": progress.updates,
        "resumed_from": result.resumed_from,
        "target_tokens": progress.target_tokens,
        "train_seconds": progress.train_seconds,
        "valid_loss": result.record.validation.loss,
        "valid_bleu": result.record.valid_bleu,
    }
    print(json.dumps(summary) if args.json else f"{result}\nFolder: {result.folder}")


def _corpus(args: argparse.Namespace) -> Corpus:
    if args.corpus and args.source and args.target:
        return load_corpus(args.corpus, args.source, args.target, seed=args.split_seed)
    if args.corpus or args.source or args.target or args.split_seed:
        raise UserError(
            "--corpus, --source and --target go together, as in: --corpus spa-eng.zip "
            "--source es:2 --target en:1"
        )
    return _system(args.name).load_corpus()


def measure_command(args: argparse.Namespace) -> None:
    from helpers.studies import agreement

    for corpus in load_multi30k(), load_tatoeba():
        disk.write_json(measured("spellings", corpus.digest), asdict(Spelling.learn(corpus)))
    links = agreement.links(corpus := load_multi30k(), args.runs)
    disk.write_json(measured("bert", corpus.digest), {"links": links})


def record_command(args: argparse.Namespace) -> None:
    systems = {name: _system(name) for name in args.names or RECORDED}
    members = {member for system in systems.values() for member in system.config.members}
    systems |= {name: system for name, system in RECORDED.items() if system.config in members}
    for name, result in record(systems, args.results, args.runs).items():
        print(f"{name}: {result}")


def _system(name: str) -> System:
    if name not in RECORDED:
        others = [each for each in RECORDED if each not in SYSTEMS and "-seed-" not in each]
        raise UserError(
            f"Unknown system {name!r}. The systems are: {', '.join(SYSTEMS)}. "
            f"The steps and ablations are: {', '.join(others)}."
        )
    return RECORDED[name]


def _setting(text: str) -> tuple[str, str | None]:
    name, equals, value = (part.strip() for part in text.lower().partition("="))
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, and {text!r} has no '='.")
    return name, None if value == "none" else value
