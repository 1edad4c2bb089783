"""The commands: `python -m helpers`."""

import json
import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from helpers import files, handin, lengths, metrics, runs
from helpers.config import Config
from helpers.corpus import Corpus, load_multi30k, load_tatoeba
from helpers.errors import NoCorpusError, UserError, warn
from helpers.extras.importing import Side, load_corpus
from helpers.extras.reading import clean, read_lines, text_lines, without_blank_end


def translate(
    file: str, model: str, beam: int, unknown: str | None, verbatim: bool
) -> None:
    """Translate text, one line for each line. Notes go to standard error."""
    run = runs.load(model)
    run.translator.translate([], beam)  # to refuse a bad width before any is read

    refused = []

    def answered(lines: list[str]) -> list:
        try:
            if not verbatim:
                return run.typist.answer(lines, beam, unknown or "copy")
            texts = run.translator.translate(lines, beam, unknown or "ban")
            return [(text, []) for text in texts]
        except UserError as error:
            if len(lines) > 1:  # one at a time, so that the others are still translated
                return [answered([line])[0] for line in lines]
            refused.append(error)
            return [("", [error])]

    answers = chain.from_iterable(map(answered, _arrivals(file)))
    for number, (text, notes, *_) in enumerate(answers, start=1):
        print(text, flush=True)
        for note in notes:
            warn(f"Line {number}: {note}")
    if refused:
        raise UserError(f"Lines left untranslated: {len(refused):,}.")


def _arrivals(file: str) -> Iterator[list[str]]:
    """Whole lines as they arrive: one that was typed, or many of a file."""
    with files.reading(file):
        stream: Any = sys.stdin.buffer if file == "-" else Path(file).open("rb")  # noqa: SIM115
    for data in iter(lambda: stream.read1(65_536), b""):
        rest = b"" if data.endswith(b"\n") else stream.readline()
        yield text_lines(data + rest, "The input")


def score(hypotheses: Path, references: list[Path], language: str) -> None:
    """Print course BLEU, sacreBLEU and chrF, each with its interval."""
    texts = list(map(clean, read_lines(hypotheses)))
    columns = []
    for path in references:
        column = without_blank_end([*map(clean, read_lines(path))])
        count = len(column)
        if not 0 < count <= len(texts) or any(texts[count:]):
            raise UserError(
                f"{hypotheses} has {len(texts):,} lines, and {path} {count:,}."
            )
        del texts[count:]  # blank lines beyond the last reference
        _refuse_shifted(texts, column, path)
        columns.append(column)
    if "" in texts:
        warn(f"Blank hypotheses: {texts.count(''):,} of {len(texts):,}.")
    rows = [list(filter(None, row)) or [""] for row in zip(*columns, strict=False)]
    kinds = {
        "course BLEU": Side(language).language,
        "sacreBLEU": "sacreBLEU",
        "chrF": "chrF",
    }
    for name, kind in kinds.items():
        print(f"{name:12} {metrics.interval(metrics.resampled(kind, texts, rows))}")
    print(f"The first line is {texts[0]!r}, against {rows[0]}.")


def _refuse_shifted(texts: list[str], references: list[str], path: Path) -> None:
    """Refuse a stretch of hypotheses that fit nearby references better than their own.

    Over any 20 lines, the lead of the neighbours adds up to less than 0.6 for systems
    in step, trained or not, and to about 9 for the poorest trained one out of step.
    The limit is 1, and less for a file too short to reach that.
    """

    def trigrams(text: str) -> set[str]:
        return set(re.findall(r"(?=(\w{3}))", text.lower()))

    def overlap(text: str, reference: str) -> float:
        a = trigrams(text)
        b = trigrams(reference)
        return len(a & b) / max(1, len(a | b))

    own = np.array([*map(overlap, texts, references)])
    for shift in 1, -1, 2, -2:
        neighbours = np.array([*map(overlap, texts, np.roll(references, -shift))])
        lead = neighbours - own - 0.03  # less what chance gives
        is_ahead = np.convolve(lead, np.ones(20)) > min(1, len(own) / 6)
        if is_ahead.any():
            raise UserError(
                f"The files are out of step near line {is_ahead.argmax() + 1:,}: "
                f"line n of the hypotheses fits line n{shift:+} of {path}."
            )


def train(
    name: str,
    changes: list[str],
    extend: int,
    as_json: bool,
    retrain: bool,
    resume: str | None,
    folder: str | None,
    **data: Any,
) -> None:
    """Load, resume or train one run. Only its summary goes to standard output."""
    start = runs.load(name, runs=folder).record
    config = _changed(start.config, dict(map(_setting, changes)))
    with redirect_stdout(sys.stderr):
        corpus = _own_corpus(**data) or _recorded_corpus(start.corpus)
        if config != start.config and not config.members:
            job = runs.Job.of(config, corpus, folder)
            if job.has_no_effect(runs.Job.of(start.config, corpus, folder)):
                raise UserError(f"{', '.join(changes)} has no effect on {name}.")
        done = runs.run(config, corpus, runs=folder, retrain=retrain, resume=resume)
        if extend:
            done = runs.extend(done, extend, corpus, runs=folder)
    record = done.record
    summary = vars(record.progress) | {
        "folder": str(done.folder),
        "trained_now": done.trained_now,
        "valid_loss": record.validation.loss,
        "valid_bleu": record.valid_bleu,
    }
    print(
        json.dumps(summary, default=vars)
        if as_json
        else f"{done}\nFolder: {done.folder}"
    )


def _setting(text: str) -> tuple[str, str | None]:
    name, _, value = map(str.strip, text.lower().partition("="))
    is_cleared = value == "none" and name != "attention"  # there it is a choice
    return name, None if is_cleared else value


def _changed(config: Config, settings: dict[str, Any]) -> Config:
    """`replace`, which in an ensemble changes every member."""
    if config.members:
        return Config(
            members=tuple(_changed(each, settings) for each in config.members)
        )
    return replace(config, **settings)


def _own_corpus(corpus: str, source: str, target: str, seed: int, **splits: Any) -> Any:
    named = {split: paths for split, paths in splits.items() if paths}
    if not (corpus or named or source or target):
        return None
    if not (bool(corpus) != ("train" in named) and source and target):
        raise UserError("Give --source and --target, with either --corpus or --train.")
    return load_corpus(
        {"train": corpus} | named if named else corpus, source, target, seed=seed
    )


def _recorded_corpus(name: str) -> Corpus:
    if name == "Multi30k, joined":
        return lengths.joined(load_multi30k())
    if name not in ("Multi30k", "Tatoeba"):
        raise UserError(f"Name that run's corpus, {name}, with --corpus.")
    return load_tatoeba() if name == "Tatoeba" else load_multi30k()


def notebook(demo: bool, output: Path | None) -> None:
    """Execute the notebook."""
    from helpers.extras.notebook import execute  # slow to import

    execute(demo, output)


def submit(
    path: Path | None, include: list[str], folder: Path | None, old_outputs: bool
) -> None:
    """Build the zip to hand in, from a saved notebook."""
    from helpers.extras.notebook import default_notebook

    path = (path or default_notebook()).resolve()
    saved = handin.read_notebook(path)
    asked = handin.request_in(saved)
    more = (
        [str(each.resolve()) for each in runs.named(folder).values()] if folder else []
    )
    if folder and not more:
        raise UserError(f"{folder} holds no finished run.")
    print(f"Packing {path.name} as it was last saved.")
    include = [*asked.get("include", []), *include]
    old_outputs |= asked.get("old_outputs", False)
    handin.pack(
        saved, path.parent, include, [*asked.get("runs", []), *more], old_outputs
    )


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m helpers")
    commands = parser.add_subparsers(required=True)

    def flags_of(command: Any) -> Any:
        own = commands.add_parser(command.__name__, help=command.__doc__)
        own.set_defaults(command=command)
        return own.add_argument

    flag = flags_of(translate)
    flag("file", nargs="?", default="-", help="UTF-8 (default: standard input)")
    flag("--model", default="best", help="a run's name or folder")
    flag("--beam", type=int, default=5, help="1 is greedy")
    flag("--unknown", choices=["copy", "ban", "allow"])
    flag("--verbatim", action="store_true", help="mend and split nothing")

    flag = flags_of(score)
    flag("hypotheses", type=Path)
    flag("references", type=Path, nargs="+")
    flag("--language", default="en", help="for course BLEU's tokens")

    flag = flags_of(train)
    flag("name", help="the run to start from, such as rnnsearch or base")
    flag("--set", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    flag("--retrain", action="store_true", help="train even if the run is known")
    flag("--resume", help="a folder that other code left half trained")
    flag("--extend", type=int, default=0, help="then train for more epochs")
    flag("--runs", dest="folder", help="where runs are kept")
    flag(
        "--json", dest="as_json", action="store_true", help="print the summary as JSON"
    )
    flag("--corpus", help="a file, a folder or a zip of pairs")
    for split in "--train", "--validation", "--test":
        flag(split, nargs="+", help="a table, or the source's file and the target's")
    for side in "--source", "--target":
        flag(side, help="a language and perhaps its column, such as es:2")
    flag("--split-seed", dest="seed", type=int, default=0, help="draws missing splits")

    flag = flags_of(notebook)
    flag("--demo", action="store_true", help="use a generated toy corpus")
    flag("--output", type=Path, help="where to save it")

    flag = flags_of(submit)
    flag("path", type=Path, nargs="?", metavar="NOTEBOOK")
    flag("--include", action="append", default=[], help="a file or folder to add")
    flag("--runs", dest="folder", type=Path, help="add the finished runs in it")
    flag("--old-outputs", action="store_true", help="even if they may be stale")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status. A mistake gets one message."""
    arguments = vars(_parser().parse_args(argv))
    try:
        arguments.pop("command")(**arguments)
    except (UserError, ValidationError) as error:
        warn(error)
        return 3 if isinstance(error, NoCorpusError) else 1
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as interrupt:
        warn(f"Interrupted. {interrupt}")
        return 130
    return 0


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.exit(main())
