"""Text as people type it."""

import random
import re
from functools import cache

import pytest

from helpers import course_bleu, load
from helpers.typed.spelling import WRITTEN_OUT

MODELS = ["rnnsearch", "rnnsearch-authors", "transformer", "compact", "best"]


@cache
def typist(name="transformer"):
    return load(name).typist


def texts(lines, name="transformer"):
    return [answer.text for answer in typist(name).answer(lines)]


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("ein hund läuft durch den schnee.", ["Ein Hund läuft durch den Schnee."]),
        ("Ein hund läuft durch den schnee.", ["Ein Hund läuft durch den Schnee."]),
        ("Ein Hund Läuft Durch Den Schnee.", ["Ein Hund läuft durch den Schnee."]),
        ("Ein kind spielt. Eine frau liest.", ["Ein Kind spielt.", "Eine Frau liest."]),
        ("ein kind ist ca. 5 jahre alt.", ["Ein Kind ist ca. 5 Jahre alt."]),
        ("EIN MANN FÄHRT FAHRRAD.", ["Ein Mann fährt Fahrrad."]),
        ("Zwei Maenner ueberqueren eine Strasse.", ["Zwei Männer überqueren eine Straße."]),
        ("ZWEI MAENNER IM T-SHIRT. EINE FRAU.", ["Zwei Männer im T-Shirt.", "Eine Frau."]),
        (
            "Ein Hund rennt! Wer liest?Zwei Kinder.",
            ["Ein Hund rennt!", "Wer liest?", "Zwei Kinder."],
        ),
        ("Er hat die Nummer 4. Ein Hund bellt.", ["Er hat die Nummer 4.", "Ein Hund bellt."]),
        ("Ein Hund. „Hallo“, sagt sie.", ["Ein Hund.", "„Hallo“, sagt sie."]),
    ],
)
def test_it_is_read_as_the_clean_text(typed, read):
    assert typist().spelling.sentences(typed) == read


@pytest.mark.parametrize(
    "clean",
    [
        "Dr. Meier läuft am 3. Mai z. B. durch St. Louis.",
        "Ein Mann trinkt ca. 2,5 Liter bzw. mehr.",
        "Eine Frau in einem blauen Kleid hält Feuer und Wasser.",
        "John F. Kennedy steht vor einem Schild mit „Halt!“ darauf.",
        "Zwei Kinder beim Laufen.",
        "Ein Läufer gewinnt das 3. Rennen.",
        "Er schoss ein Tor.",
        "Sie spielen und essen.",
    ],
)
def test_clean_text_is_left_alone(clean):
    assert typist().spelling.sentences(clean) == [clean]


def test_spanish_has_its_own_spellings():
    sentences = typist("spanish").spelling.sentences("TOM TIENE UN PERRO. ¿DÓNDE ESTÁ MARY?")
    assert sentences == ["Tom tiene un perro.", "¿Dónde está Mary?"]


def test_respelling_is_said_and_sentences_are_translated_one_by_one():
    lines = ["Ein Hund rennt.", "Eine Frau liest ein Buch."]
    clean, typed = typist().answer([" ".join(lines), " ".join(lines).lower()])
    assert clean.text == typed.text == " ".join(typist().translator.translate(lines))
    assert (clean.notes, typed.notes) == ([], [f"respelled as: {' '.join(lines)}"])


def test_a_paragraph_may_be_longer_than_a_sentence():
    assert texts(["Ein Hund rennt. " * 70]) == [" ".join(texts(["Ein Hund rennt."]) * 70)]


def test_a_line_without_words_is_passed_through_and_colours_change_nothing():
    assert texts(["...", "2024", "", "3 + 4 = 7"]) == ["...", "2024", "", "3 + 4 = 7"]
    assert texts(["\x1b[1;31mEin Hund\x1b[0m rennt.\x1b[K"]) == texts(["Ein Hund rennt."])


@pytest.mark.parametrize("name", MODELS)
def test_numbers_come_through_and_a_lost_one_is_reported(name):
    rng = random.Random(0)
    frames = [
        "Ein Läufer mit der Nummer {} überquert die Ziellinie.",
        "Ein Bus der Linie {} hält an der Straße.",
        "{} Menschen stehen auf einem Platz.",
        "Eine Frau hält ein Schild, auf dem {} steht.",
        "Ein Mann kauft im Jahr {} ein Auto.",
    ]
    numbers = [str(rng.randrange(11, 10 ** rng.randint(2, 5))) for _ in range(20)]
    answers = typist(name).answer([frames[i % 5].format(n) for i, n in enumerate(numbers)])
    for number, answer in zip(numbers, answers, strict=True):
        assert number in re.findall(r"\d+", answer.text)
        assert answer.text.endswith("]") == any("left out the number" in n for n in answer.notes)
    assert sum(answer.text.endswith("]") for answer in answers) <= (4 if "rnn" in name else 1)
    assert texts(["Zwei Kinder stehen vor dem Haus Nummer 1987."], name)[0].startswith("Two ")


@pytest.mark.parametrize("name", MODELS)
def test_a_name_is_copied_or_said_to_be_at_risk(name):
    names = ["Kowalski", "Wiesbaden", "Friederike", "Obama"]
    answers = typist(name).answer([f"Ein Mann steht neben {each}." for each in names])
    for each, answer in zip(names, answers, strict=True):
        assert each in answer.text or each.lower() in " ".join(answer.notes).lower()


def test_each_way_of_typing_scores_near_the_clean_text(multi30k):
    sources, references = zip(*multi30k.validation[:100], strict=True)
    clean = course_bleu(typist().translator.translate(sources), references).value
    for way in str, str.lower, str.upper, lambda text: text.translate(WRITTEN_OUT):
        assert course_bleu(texts(list(map(way, sources))), references).value > clean - 1.5
