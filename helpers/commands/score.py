"""The score command."""

import argparse

from helpers.data.files import read_bytes, text_lines
from helpers.errors import UserError
from helpers.metrics import chrf_with_interval, course_bleu, sacre_bleu
from helpers.text import normalise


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
