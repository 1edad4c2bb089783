"""`translate` and `train`, as a user types them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from support import interrupt

import helpers
from helpers import load

DOG = "Ein Hund läuft durch den Schnee."
TINY = "embedding_dim=8 hidden_dim=8 maxout_dim=8 max_updates=4 warmup_updates=0"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_translate_gives_a_line_for_each_line_of_a_file_or_of_its_input(command, end):
    Path("a.txt").write_bytes(end.join([DOG, "", DOG.lower()]).encode("utf-8-sig"))
    [text] = load("best").translator.translate([DOG])
    expected = 0, f"{text}\n\n{text}\n", f"Line 3: respelled as: {DOG}\n"
    assert command("translate", "a.txt") == expected
    assert command("translate", stdin=Path("a.txt").read_bytes()) == expected


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {"unknown": "copy"}),
        ("--unknown allow --beam 1", {"unknown": "allow", "beam": 1}),
        ("--verbatim", {}),
    ],
)
def test_its_flags_are_the_translators_options(command, flags, options):
    line = "Ein Mann namens Obama spielt Didgeridoo."
    _, out, _ = command(
        "translate", "--model=rnnsearch", *flags.split(), stdin=line.encode()
    )
    assert out.splitlines() == load("rnnsearch").translator.translate([line], **options)


def test_a_line_that_is_too_long_is_left_blank_and_the_others_are_translated(command):
    text = "\n".join([DOG, "Hund " * 300, DOG])
    status, out, err = command("translate", "--model=rnnsearch", stdin=text.encode())
    assert (status, list(map(bool, out.splitlines()))) == (1, [True, False, True])
    assert "Line 2: A sentence may have 1,000 characters" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("translate absent.txt", "No such file"),
        ("translate", "not UTF-8"),
        ("translate --beam 0", "beam must be from 1"),
        ("translate --model bets", "No run is called 'bets'"),
        ("translate --model paper", "without its weights"),
        ("train base --set droput=1", "droput"),
        ("train base --test a.csv", "either --corpus or --train"),
        ("notebook --demo --output machine_translation.ipynb", "a new one"),
    ],
)
def test_a_mistake_is_named(command, line, message):
    status, out, err = command(*line.split(), stdin="Straße".encode("latin-1"))
    assert (status, out) == (1, "")
    assert message in err


@pytest.fixture
def train(command, corpus):
    Path("pairs.tsv").write_bytes("\n".join(map("\t".join, corpus.train)).encode())
    flags = ["--corpus=pairs.tsv", "--source=de:1", "--target=en:2", "--json"]
    return lambda *more: command("train", *flags, *more)


def test_train_trains_finds_extends_and_resumes(train):
    flags = ["base", *(f"--set={each}" for each in TINY.split())]
    first, found, longer = (
        json.loads(train(*flags, *more)[1]) for more in ([], [], ["--extend=1"])
    )
    assert first | {"trained_now": False} == found != first
    assert (first["updates"], longer["updates"]) == (4, 5)

    config = replace(load(first["folder"]).config, seed=1, checkpoint_seconds=0)
    corpus = helpers.load_corpus("pairs.tsv", "de:1", "en:2")
    half = interrupt(config, corpus, at=2, runs="elsewhere")
    assert (
        "Resuming from update 2."
        in train(*flags, "--set=seed=1", f"--resume={half}")[2]
    )


def test_train_refuses_a_setting_without_effect(train):
    status, _, err = train("base", "--set=layers=2")
    assert (status, "layers=2 has no effect on base" in err) == (1, True)


@pytest.mark.usefixtures("multi30k")
def test_train_finds_a_recorded_run_by_its_settings(command):
    _, out, _ = command("train", "base", "--set", "Attention = None")
    assert out.startswith("two-way-no-attention: 1,000 updates")
