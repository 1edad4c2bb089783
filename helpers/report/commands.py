"""The command line. Each command imports what it needs, so that `translate` starts quickly."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from tqdm import tqdm

from helpers.config import with_settings
from helpers.data.corpus import Corpus
from helpers.data.files import arriving_lines, read_bytes, text_lines
from helpers.data.importing import load_corpus
from helpers.errors import NoCorpusError, UserError
from helpers.metrics import chrf_with_interval, course_bleu, sacre_bleu
from helpers.store.lookup import extend, run
from helpers.store.paths import RESULTS, RUNS
from helpers.store.results import EXPERIMENTS, record
from helpers.store.runs import load
from helpers.store.systems import STEPS, SYSTEMS, System
from helpers.text import normalise
from helpers.translator import MAX_BEAM

STARTING_POINTS = SYSTEMS | STEPS | EXPERIMENTS


def notebook_command(args: argparse.Namespace) -> None:
    from helpers.report.notebook import execute

    saved = execute(args.output, args.demo)
    print(f"Saved the {'demo' if args.demo else 'notebook'} as {saved}")


def submit_command(args: argparse.Namespace) -> None:
    from helpers.report.submission import hand_in

    print(f"Saved {hand_in(runs=args.runs)}")


def translate_command(args: argparse.Namespace) -> None:
    for flag, value in ("--beam", args.beam), ("--n-best", args.n_best):
        if value is not None and not 1 <= value <= MAX_BEAM:
            raise UserError(f"{flag} must be from 1 to {MAX_BEAM}, not {value}.")
    typist, beam = load(args.model).typist, max(args.beam, args.n_best or 1)
    piped = args.file == "-"
    try:
        stream: Any = sys.stdin.buffer if piped else Path(args.file).open("rb")  # noqa: SIM115
    except OSError as error:
        raise UserError(f"Cannot read {args.file}: {error.strerror}.") from error
    quiet = stream.isatty() or not sys.stderr.isatty()
    with stream, tqdm(unit=" lines", delay=2, disable=quiet, leave=False) as bar:
        for first, lines in arriving_lines(stream, "Standard input" if piped else args.file):
            answers = typist.answer(lines, beam, first, args.verbatim)
            with bar.external_write_mode():
                for number, answer in enumerate(answers, start=first):
                    best = answer.options[: args.n_best]
                    rows = [f"{number}\t{option.score:.4f}\t{option.text}" for option in best]
                    print("\n".join(rows) if args.n_best else answer.text)
                    for note in answer.notes:
                        print(f"Line {number}: {note}", file=sys.stderr)
                sys.stdout.flush()
            bar.update(len(lines))


def score_command(args: argparse.Namespace) -> None:
    paths = [args.hypotheses, *args.references]
    files = [list(map(normalise, text_lines(read_bytes(path), path))) for path in paths]
    for path, lines in zip(paths, files, strict=True):
        unpaired = lines[len(files[0]) :] + files[0][len(lines) :]
        if any(unpaired):  # blank lines at the end are no fault
            raise UserError(
                f"{paths[0]} has {len(files[0]):,} lines and {path} has {len(lines):,}."
            )
    rows = list(zip(*files, strict=False))
    hypotheses = [row[0] for row in rows]
    references = [[*filter(None, row[1:])] or [""] for row in rows]
    if not any(map(any, references)):
        raise UserError(f"There is nothing to score against: {paths[1]} has no text.")
    print(f"course BLEU  {course_bleu(hypotheses, references, args.language.lower())}")
    print(f"sacreBLEU    {sacre_bleu(hypotheses, references)}")
    print(f"chrF         {chrf_with_interval(hypotheses, references)}")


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
    from helpers.studies.measurements import record_measurements

    record_measurements(RESULTS, args.runs)


def record_command(args: argparse.Namespace) -> None:
    systems = {name: _system(name) for name in args.names or STARTING_POINTS}
    needed = {config for system in systems.values() for config in system.config.needs}
    systems |= {name: system for name, system in STARTING_POINTS.items() if system.config in needed}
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
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
