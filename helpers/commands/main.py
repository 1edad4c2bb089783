"""The command line. Each command imports what it needs, so that `translate` starts quickly."""

import argparse
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path

from helpers.commands.score import score_command
from helpers.commands.train import measure_command, record_command, train_command
from helpers.commands.translate import translate_command
from helpers.errors import NoCorpusError, UserError
from helpers.store.paths import NOTEBOOK, RESULTS, RUNS
from helpers.store.systems import SYSTEMS


def notebook_command(args: argparse.Namespace) -> None:
    from helpers.commands.notebook import execute

    saved = execute(args.output, args.demo)
    print(f"Saved the {'demo' if args.demo else 'notebook'} as {saved}")


def submit_command(args: argparse.Namespace) -> None:
    from helpers.commands.submission import hand_in

    archive = hand_in(NOTEBOOK, args.runs)
    print(f"Saved {archive}, {archive.stat().st_size / 1e6:.1f} MB")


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
    translate.add_argument("--n-best", type=int, metavar="K", help="alternatives, with scores")
    translate.add_argument("--verbatim", action="store_true", help="mend and split nothing")

    score = commands.add_parser("score", help="BLEU and chrF of translations, with intervals")
    score.set_defaults(command=score_command)
    score.add_argument("hypotheses", type=Path, metavar="HYPOTHESES")
    score.add_argument("references", type=Path, nargs="+", metavar="REFERENCES")
    score.add_argument("--language", default="en", metavar="CODE", help="for course BLEU's tokens")

    submit = commands.add_parser("submit", help="build the zip to hand in")
    submit.set_defaults(command=submit_command)
    submit.add_argument("--runs", type=Path, metavar="FOLDER", help="add your finished runs")

    train = commands.add_parser("train", help="train, resume or load one run")
    train.set_defaults(command=train_command)
    train.add_argument("name", help=f"the system to start from: {', '.join(SYSTEMS)}, base")
    train.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    train.add_argument("--corpus", metavar="PATH", help="a file, a folder or a zip of pairs")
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

    measure = commands.add_parser("measure", help="record what needs no training")
    measure.set_defaults(command=measure_command)

    for command in train, record, measure:
        command.add_argument("--runs", type=Path, default=RUNS, metavar="FOLDER")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        args.command(args)
    except UserError as error:
        print(error, file=sys.stderr)
        return 3 if isinstance(error, NoCorpusError) else 1
    except (MemoryError, RuntimeError) as error:  # torch has no class for it on a CPU
        if not any(sign in repr(error) for sign in ("MemoryError", "CPUAllocator", "bad_alloc")):
            raise
        print("Out of memory. Try a smaller model, beam or batch.", file=sys.stderr)
        return 1
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted.", file=sys.stderr)
        return 130
    return 0
