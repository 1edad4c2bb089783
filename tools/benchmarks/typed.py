"""Score the validation split as people might type it. Takes a model's name."""

import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from helpers import course_bleu, load, load_multi30k
from helpers.extras.spelling import WRITTEN_OUT


class Way(NamedTuple):
    """A way of typing."""

    name: str
    retype: Callable[[str], str] = str
    per_line: int = 1  # sentences


WAYS = [
    Way("Clean"),
    Way("Lower case", str.lower),
    Way("Capitals", str.upper),
    Way("Umlauts written out", lambda text: text.translate(WRITTEN_OUT)),
    Way("Two sentences a line", per_line=2),
    Way("Five sentences a line", per_line=5),
]


def joined(sentences: Sequence[str], count: int) -> list[str]:
    """Lines of `count` sentences."""
    return [" ".join(sentences[i : i + count]) for i in range(0, len(sentences), count)]


def main(model: str = "transformer") -> None:
    """Print each way's course BLEU, beside that of the clean sentences one by one."""
    run = load(model)
    sources, references = zip(*load_multi30k().validation, strict=True)
    recorded = run.record.validation.translations["beam"]
    for name, retype, per_line in WAYS:
        typed = joined(list(map(retype, sources)), per_line)
        wanted = joined(references, per_line)
        answers = run.typist.answer(typed)
        mended = course_bleu([answer.text for answer in answers], wanted)
        clean = course_bleu(joined(recorded, per_line), wanted)
        print(f"| {name} | {mended.value:.1f} | {clean.value:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
