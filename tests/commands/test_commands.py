"""`translate` and `train`, as a user types them."""

import io
import json
import os
import random
import subprocess
import sys
import unicodedata
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import sacrebleu
from support import ROOT

from helpers.commands.main import main
from helpers.data.files import arriving_lines

GERMAN = "Zwei Männer überqueren die Straße.\n\nEin Hund läuft durch den Schnee.\n"
TINY = [
    f"--set={setting}"
    for setting in ("embedding_dim=8", "hidden_dim=8", "maxout_dim=8", "max_updates=3")
]


@pytest.fixture
def command(capsys, monkeypatch):
    def call(*argv, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(argv), *capsys.readouterr()

    return call


def test_translate_works_offline_in_a_process_of_its_own():
    environment = {
        **os.environ,
        "PYTHONPATH": ROOT,
        "MULTI30K_DIR": "absent",
        "HF_HUB_OFFLINE": "1",
    }
    argv = [sys.executable, "-m", "helpers", "translate"]
    done = subprocess.run(argv, input=GERMAN.encode(), env=environment, capture_output=True)
    first, blank, second = done.stdout.decode().splitlines()
    assert (done.returncode, done.stderr, blank) == (0, b"", "")
    assert first.startswith("Two men")
    assert second.endswith("through the snow.")


@pytest.mark.parametrize("model", ["rnnsearch", "transformer", "compact", "best"])
def test_how_the_text_was_saved_changes_nothing(command, model):
    messy = unicodedata.normalize("NFD", GERMAN).replace(" ", "\u00a0 ").replace("nn", "n\u00adn")
    Path("messy.txt").write_bytes(messy.replace("\n", "\r\n").encode("utf-8-sig"))
    clean = command("translate", "--model", model, stdin=GERMAN.encode())
    assert command("translate", "--model", model, "messy.txt") == clean
    assert clean[1].startswith("Two men")


def test_unknown_words_are_reported_beside_the_translation(command):
    status, out, err = command("translate", "--model=rnnsearch", stdin=b"Ein Hund.\nEin Quokka.")
    assert (status, len(out.splitlines())) == (0, 2)
    assert err == "Line 2: the model doesn't know quokka\n"


@pytest.mark.parametrize(
    ("argv", "stdin", "message"),
    [
        (["translate"], GERMAN.encode("latin-1"), "line 1: this is not UTF-8"),
        (["translate"], GERMAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (["translate"], b"Hund\n" + b"a" * 1001 + b"\n", "Line 2 has 1,001 characters"),
        (["translate", "absent.txt"], b"", "absent.txt: No such file"),
        (["translate", "--model", "absent"], b"", "Unknown model 'absent'"),
        (["translate", "--model", "paper"], b"", "stored without weights"),
        (["translate", "--beam", "0"], b"", "from 1 to 100"),
        (["train", "absent"], b"", "Unknown system 'absent'"),
        (["train", "paper", "--set", "colour=red"], b"", "Unknown setting 'colour'"),
        (["translate", "--n-best", "0"], b"", "from 1 to 100"),
        (["translate"], b"a" * 2**21, "over a megabyte"),
        (["score", "absent.txt", "absent.txt"], b"", "No such file"),
        (["train", "paper", "--set", "dropout=1.5"], b"", "Cannot set dropout=1.5"),
        (["train", "paper", "--set", "epochs"], b"", "KEY=VALUE"),
        (["train", "rnnsearch", "--set", "maxout_dim=9"], b"", "tie_weights needs"),
        (["train", "paper", "--corpus", "a.tsv"], b"", "go together"),
        (["notebook", "--output", "a.txt"], b"", ".ipynb"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_gets_one_message_and_no_output(command, argv, stdin, message):
    status, out, err = command(*argv, stdin=stdin)
    [line] = err.splitlines()
    assert (status, out) == (1, "")
    assert message in line


@pytest.mark.parametrize("system", ["rnnsearch", "transformer"])
def test_train_takes_a_corpus_and_translate_takes_the_folder(command, corpus, system):
    Path("pairs.tsv").write_bytes("\n".join(map("\t".join, corpus.train)).encode())
    sides = "--source", "en:2", "--target", "de:1"
    argv = "train", system, "--corpus", "pairs.tsv", *sides, *TINY, "--json"
    first, again, longer = (
        json.loads(command(*argv, *more)[1]) for more in ([], [], ["--extend=1"])
    )
    assert (first["updates"], first["resumed_from"], longer["updates"]) == (3, 0, 5)
    assert again == first | {"trained_now": False}
    status, out, _ = command("translate", "--model", first["folder"], stdin=b"A man.\n\nA hat.")
    assert (status, len(out.splitlines())) == (0, 3)


def test_each_line_is_answered_as_it_arrives_in_utf_8():
    environment = os.environ | {"PYTHONPATH": ROOT, "PYTHONIOENCODING": "ascii"}
    argv = [sys.executable, "-m", "helpers", "translate", "--model=transformer"]
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as process:
        for typed, expected in ("Ein Hund.", "A dog."), ("€ …", "€ …"):
            process.stdin.write(f"{typed}\n".encode())
            process.stdin.flush()
            assert process.stdout.readline().decode() == f"{expected}\n"
    assert process.returncode == 0


@pytest.mark.parametrize("seed", range(5))
def test_lines_are_those_that_wc_counts_however_they_arrive(seed, monkeypatch):
    rng = random.Random(seed)
    text = (
        "".join(rng.choices(["ä", "b", "\r", "\n", "\r\n", "\x85", "\u2028", "\f"], k=300)) + "\n"
    )
    monkeypatch.setattr("helpers.data.files.CHUNK", rng.randint(1, 20))
    batches = list(arriving_lines(io.BytesIO(text.encode()), "typed"))
    lines = [line for _, batch in batches for line in batch]
    assert lines == [line.removesuffix("\r") for line in text.split("\n")[:-1]]
    assert batches[-1][0] == text.count("\n") + 1


def test_a_long_file_shows_progress_only_on_a_terminal(command, monkeypatch):
    monkeypatch.setattr("helpers.commands.translate.tqdm", bar := MagicMock())
    for terminal in True, False:
        monkeypatch.setattr(sys.stderr, "isatty", lambda terminal=terminal: terminal)
        command("translate", "--model=transformer", stdin=b"1\n2\n")
        assert bar.call_args.kwargs["disable"] != terminal
    bar().__enter__().update.assert_any_call(2)


def test_n_best_lists_alternatives_from_the_best_down(command):
    argv, line = ("translate", "--model=transformer"), b"Ein Hund rennt im Park.\n"
    rows = [row.split("\t") for row in command(*argv, "--n-best=3", stdin=line * 2)[1].splitlines()]
    numbers, scores, texts = zip(*rows, strict=True)
    assert numbers == tuple("111222")
    assert 0 > float(scores[0]) > float(scores[1]) > float(scores[2])
    assert f"{texts[0]}\n" == command(*argv, stdin=line)[1]
    assert len(set(texts)) == 3


@pytest.mark.parametrize(
    ("texts", "tokeniser"),
    [
        (
            ["A man sleeps in a park.", "A man sleeps in the park.", "A man is asleep in a park."],
            "13a",
        ),
        (["一个男人在公园里睡觉。", "一个男人在公园睡觉。", "一个人在公园里睡觉。"], "zh"),
        (
            ["男の人が公園で寝ています。", "男性が公園で寝ています。", "男の人が公園で寝る。"],
            "char",
        ),
    ],
)
def test_score_agrees_with_sacrebleu_in_any_script(command, texts, tokeniser):
    for name, text in zip("abc", texts, strict=True):
        Path(name).write_text(f"{text}\r\n" * 3, "utf-8-sig")
    assert command("score", "a", "a")[1].count("100.0 [100.0, 100.0]") == 3
    Path("b").write_bytes(Path("b").read_bytes() + b" \n\n")
    _, bleu, chrf = command("score", "a", "b", "c")[1].splitlines()
    texts = texts[:1] * 3, [texts[1:2] * 3, texts[2:] * 3]
    assert bleu.split()[1] == f"{sacrebleu.corpus_bleu(*texts, tokenize=tokeniser).score:.1f}"
    assert chrf.split()[1] == f"{sacrebleu.corpus_chrf(*texts).score:.1f}"
    Path("b").write_text("One line.")
    assert command("score", "a", "b")[::2] == (1, "a has 3 lines and b has 1.\n")
