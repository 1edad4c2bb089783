"""The command line: python -m helpers {notebook, translate, train, record, measure}."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from helpers import lengths
from helpers.ablations import ABLATIONS
from helpers.config import with_settings
from helpers.corpus import Corpus
from helpers.errors import NoCorpusError, UserError
from helpers.experiments import extend, run
from helpers.files import read_bytes, text_lines
from helpers.importing import load_corpus
from helpers.paths import RESULTS, RUNS
from helpers.recording import record, record_measurements
from helpers.records import load
from helpers.systems import STEPS, SYSTEMS, System

EXPERIMENTS = {name: System(config, group="ablations") for name, config in ABLATIONS.items()} | {
    name.lower(): System(config, lengths.load_joined, group="ablations")
    for name, config in lengths.configs().items()
}
STARTING_POINTS = SYSTEMS | STEPS | EXPERIMENTS


def notebook_command(args: argparse.Namespace) -> None:
    from helpers.notebook import execute  # Jupyter's libraries are slow to import

    saved = execute(args.output, args.demo)
    print(f"Saved the {'demo' if args.demo else 'notebook'} as {saved}")


def translate_command(args: argparse.Namespace) -> None:
    translator = load(args.model).translator
    if args.file == "-":
        lines = text_lines(sys.stdin.buffer.read(), "Standard input")
    else:
        lines = text_lines(read_bytes(Path(args.file)), args.file)
    for translation in translator.translate(lines, args.beam):
        print(translation)
    for number, line in enumerate(lines, start=1):
        if unknown := translator.unknown_words(line):
            print(f"Line {number}: the model doesn't know {', '.join(unknown)}", file=sys.stderr)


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
        corpus = load_corpus(args.corpus, args.source, args.target, seed=args.split_seed)
        print(", ".join(f"{name}: {len(pairs):,} pairs" for name, pairs in corpus.splits.items()))
        return corpus
    if args.corpus or args.source or args.target or args.split_seed:
        raise UserError(
            "--corpus, --source and --target go together, as in: --corpus spa-eng.zip "
            "--source es:2 --target en:1"
        )
    return _system(args.name).load_corpus()


def record_command(args: argparse.Namespace) -> None:
    systems = {name: _system(name) for name in args.names or STARTING_POINTS}
    members = {member for system in systems.values() for member in system.config.members}
    systems |= {
        name: system for name, system in STARTING_POINTS.items() if system.config in members
    }
    for name, result in record(systems, args.results, args.runs).items():
        print(f"{name}: {result}")


def _system(name: str) -> System:
    if name not in STARTING_POINTS:
        raise UserError(
            f"Unknown system {name!r}. The systems are: {', '.join(SYSTEMS)}. "
            f"The steps and ablations are: {', '.join(STEPS | EXPERIMENTS)}."
        )
    return STARTING_POINTS[name]


def _setting(text: str) -> tuple[str, str | None]:
    name, equals, value = (part.strip() for part in text.lower().partition("="))
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, and {text!r} has no '='.")
    return name, None if value == "none" else value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m helpers")
    commands = parser.add_subparsers(required=True)

    notebook = commands.add_parser("notebook", help="execute the notebook")
    notebook.set_defaults(command=notebook_command)
    notebook.add_argument("--demo", action="store_true", help="use a generated toy corpus")
    notebook.add_argument("--output", type=Path, metavar="FILE", help="where to save it")

    translate = commands.add_parser("translate", help="translate text, one sentence a line")
    translate.set_defaults(command=translate_command)
    translate.add_argument("file", nargs="?", default="-", help="UTF-8 (default: standard input)")
    translate.add_argument("--model", default="best", metavar="NAME_OR_FOLDER")
    translate.add_argument("--beam", type=int, default=5, metavar="K", help="1 is greedy")

    train = commands.add_parser("train", help="train, resume or load one run")
    train.set_defaults(command=train_command)
    train.add_argument("name", help=f"the system to start from: {', '.join(SYSTEMS)}, base")
    train.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    train.add_argument("--corpus", metavar="PATH", help="tab-separated pairs, or a data folder")
    for side in "--source", "--target":
        train.add_argument(side, metavar="LANGUAGE[:COLUMN]", help="of --corpus, such as es:2")
    train.add_argument("--split-seed", type=int, default=0, metavar="N", help="of --corpus")
    train.add_argument("--retrain", action="store_true", help="train even if the run is known")
    train.add_argument("--extend", type=int, default=0, metavar="EPOCHS", help="then train more")
    train.add_argument("--json", action="store_true", help="print the summary as JSON")

    record = commands.add_parser("record", help="train systems and ablations, one per core")
    record.set_defaults(command=record_command)
    record.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    record.add_argument("--results", type=Path, default=RESULTS, metavar="FOLDER")

    measure = commands.add_parser("measure", help="record the searches and the word alignments")
    measure.set_defaults(command=lambda _: record_measurements(RESULTS))

    for command in train, record:
        command.add_argument("--runs", type=Path, default=RUNS, metavar="FOLDER")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        args.command(args)
    except UserError as error:
        print(error, file=sys.stderr)
        return 3 if isinstance(error, NoCorpusError) else 1
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print(
            "Interrupted. Training goes on from its last checkpoint if run again.", file=sys.stderr
        )
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
