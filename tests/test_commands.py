"""`translate` and `train`, as a user types them."""

import io
import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from support import ROOT

from helpers.__main__ import main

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


@pytest.mark.parametrize("model", ["rnnsearch", "transformer", "best"])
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
        (["translate"], b"Hund\n" + b"a" * 1001, "Line 2 has 1,001 characters"),
        (["translate", "absent.txt"], b"", "absent.txt: No such file"),
        (["translate", "--model", "absent"], b"", "Unknown model 'absent'"),
        (["translate", "--model", "paper"], b"", "stored without weights"),
        (["translate", "--beam", "0"], b"", "from 1 to 100"),
        (["train", "absent"], b"", "Unknown system 'absent'"),
        (["train", "paper", "--set", "colour=red"], b"", "Unknown setting 'colour'"),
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
