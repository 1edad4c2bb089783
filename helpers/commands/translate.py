"""The translate command."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from helpers.data.files import arriving_lines
from helpers.errors import UserError
from helpers.store.runs import load
from helpers.translator import MAX_BEAM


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
