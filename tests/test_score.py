"""`score`, as a user types it."""

import html
import json
import random
from pathlib import Path

import pytest
import sacrebleu
from support import ROOT

PAIRS = json.loads((ROOT / "tests/released/corpus.json").read_bytes())["train"]
GERMAN, ENGLISH = zip(*list(PAIRS.items())[:60], strict=True)


def flawed(share, seed=0):
    """The references, with a share of their words replaced at random."""
    rng = random.Random(seed)
    words = " ".join(ENGLISH).split()

    def spoil(word):
        return rng.choice(words) if rng.random() < share else word

    return [" ".join(map(spoil, line.split())) for line in ENGLISH]


def write(name, lines):
    Path(name).write_text("\n".join(lines) + "\n", "utf-8")
    return name


@pytest.mark.parametrize(
    ("texts", "tokeniser"),
    [
        (
            [
                "A man sleeps in a park.",
                "A man sleeps in the park.",
                "A man is asleep in a park.",
            ],
            "13a",
        ),
        (
            ["一个男人在公园里睡觉。", "一个男人在公园睡觉。", "一个人在公园里睡觉。"],
            "zh",
        ),
        (
            [
                "男の人が公園で寝ています。",
                "男性が公園で寝ています。",
                "男の人が公園で寝る。",
            ],
            "char",
        ),
    ],
)
def test_score_agrees_with_sacrebleu_in_any_script(command, texts, tokeniser):
    for name, text in zip("abc", texts, strict=True):
        Path(name).write_text(f"{text}\r\n" * 3, "utf-8-sig")
    assert command("score", "a", "a")[1].count("100.0 [100.0, 100.0]") == 3
    Path("b").write_bytes(Path("b").read_bytes() + b" \n\n")
    _, bleu, chrf, _ = command("score", "a", "b", "c")[1].splitlines()
    texts = texts[:1] * 3, [texts[1:2] * 3, texts[2:] * 3]
    assert (
        bleu.split()[1]
        == f"{sacrebleu.corpus_bleu(*texts, tokenize=tokeniser).score:.1f}"
    )
    assert chrf.split()[1] == f"{sacrebleu.corpus_chrf(*texts).score:.1f}"
    Path("b").write_text("One line.")
    assert command("score", "a", "b")[::2] == (1, "a has 3 lines, and b 1.\n")


def test_escaped_text_scores_as_the_text_does(command):
    lines = [f'Tom & Jo\'s "{line[:-1]}" ends.' for line in ENGLISH]
    files = write("a", map(html.escape, lines)), write("b", lines)
    status, out, err = command("score", *files)
    assert (status, out.count("100.0 [100.0, 100.0]"), err) == (0, 3, "")


@pytest.mark.parametrize("share", [0, 0.4])
@pytest.mark.parametrize("start", [0, 40])
def test_lines_out_of_step_are_refused_wherever_that_starts(command, share, start):
    lines = flawed(share)
    write("references", ENGLISH)
    write("lost", [*lines[:start], *lines[start + 1 :], ""])
    write("gained", [*lines[:start], "", *lines[start:-1]])
    for name, line in ("lost", "n+1"), ("gained", "n-1"):
        status, out, err = command("score", name, "references")
        assert (status, out) == (1, "")
        assert f"fits line {line} of references" in err


SYSTEMS = {
    "good": flawed(0.1),
    "poor": flawed(0.7),
    "random": flawed(1),
    "constant": ENGLISH[:1] * 60,
    "copying": GERMAN,
    "silent": [""] * 60,
    "unknown words": [f"<unk> {line}" for line in ENGLISH],
    "untrained, repeating a mark": ['" " " " .'] * 60,
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_system_is_scored_however_bad_it_is(command, system):
    lines = SYSTEMS[system]
    status, out, err = command("score", write("a", lines), write("b", ENGLISH))
    assert (status, bool(err)) == (0, system == "silent")
    assert f"sacreBLEU    {sacrebleu.corpus_bleu(lines, [ENGLISH]).score:.1f} " in out


def test_blank_hypotheses_are_counted_also_at_the_end_and_missing_ones_refused(command):
    lines = [line * (n % 3 < 2) for n, line in enumerate(ENGLISH[:12])]
    status, _, err = command("score", write("a", lines), write("b", ENGLISH[:12]))
    assert (status, err) == (0, "Blank hypotheses: 4 of 12.\n")
    assert command("score", write("a", lines[:11]), "b")[0] == 1
    assert "No such file" in command("score", "a", "absent")[2]
