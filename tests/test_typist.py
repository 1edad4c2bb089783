"""Text as people type it."""

import random
import re
from dataclasses import replace
from functools import cache
from unittest.mock import Mock

import numpy as np
import pytest

from helpers import (
    Corpus,
    Pair,
    Typist,
    UserError,
    course_bleu,
    load,
    new_translator,
    translate_sentence,
)
from helpers.extras.spelling import WRITTEN_OUT
from helpers.search import Hypothesis
from helpers.text import normalise

MODELS = ["rnnsearch", "transformer", "best"]


@cache
def typist(name="transformer"):
    return load(name).typist


def sentences(line, name="transformer"):
    return typist(name).spelling.sentences(line)


def texts(lines, name="transformer"):
    return [answer.text for answer in typist(name).answer(lines)]


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("ein hund läuft durch den schnee.", ["Ein Hund läuft durch den Schnee."]),
        ("Ein hund läuft durch den schnee.", ["Ein Hund läuft durch den Schnee."]),
        ("Ein Hund Läuft Durch Den Schnee.", ["Ein Hund läuft durch den Schnee."]),
        ("Ein kind spielt. Eine frau liest.", ["Ein Kind spielt.", "Eine Frau liest."]),
        ("er schreibt an mann@hund.de.", ["Er schreibt an mann@hund.de."]),
        ("EIN MANN FÄHRT FAHRRAD.", ["Ein Mann fährt Fahrrad."]),
        (
            "Zwei Maenner ueberqueren eine Strasse.",
            ["Zwei Männer überqueren eine Straße."],
        ),
        (
            "ZWEI MAENNER IM T-SHIRT. EINE FRAU.",
            ["Zwei Männer im T-Shirt.", "Eine Frau."],
        ),
        (
            "Ein Hund rennt! Wer liest?Zwei Kinder.",
            ["Ein Hund rennt!", "Wer liest?", "Zwei Kinder."],
        ),
        (
            "Er hat die Nummer 4. Ein Hund bellt.",
            ["Er hat die Nummer 4.", "Ein Hund bellt."],
        ),
        ("Ein Hund. „Hallo“, sagt sie.", ["Ein Hund.", "„Hallo“, sagt sie."]),
    ],
)
def test_it_is_read_as_the_clean_text(typed, read):
    assert sentences(typed) == read


@pytest.mark.parametrize("space", [" ", ""])
@pytest.mark.parametrize(
    "second", ["Hunde spielen im Schnee.", "Eine Frau liest.", "Quokkas hüpfen."]
)
@pytest.mark.parametrize(
    "first",
    [
        "Ein Kind isst ein Ei.",
        "Ein Mann sieht ein Gnu.",
        "Ein Läufer trägt die Nummer 12.",
        "Ein Läufer trägt die 7.",
        "Ein Fahrrad kostet 300 €.",
        "Ein Mann steht vor einem A380.",
        "Der Hund heißt Max.",
        "Er kauft Äpfel usw.",
        "Er schreibt an mann@hund.de!",
        "Wer ist das?",
    ],
)
def test_a_stop_in_doubt_ends_the_sentence(first, space, second):
    assert sentences(first + space + second) == [first, second]


def test_splitting_loses_no_character():
    rng = random.Random(0)
    parts = [*".!?…„“()*_<>-€ 1a", "  ", "Hund", "z. B.", "am 3.", "<i>", "x.de", "Ein"]
    for _ in range(500):
        line = normalise("".join(rng.choices(parts, k=rng.randrange(20))))
        joined = "".join(sentences(line))
        assert joined.lower().replace(" ", "") == line.lower().replace(" ", "")


def test_a_stop_that_is_passed_over_before_a_capital_is_noted():
    [answer] = typist().answer(["Ein Mann isst Vitamin C. Hunde spielen im Park."])
    assert "C. was not read as the end of a sentence" in answer.notes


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
        "Ca. 20 Menschen stehen auf der Straße.",
        "Ein Schild mit der Aufschrift „Stopp! Gefahr“ steht am Weg.",
        'Ein Schild mit der Aufschrift "Halt. Ein Hund" steht am Weg.',
        "Ein Auto parkt in der Hauptstr. vor einem Haus.",
        "Äpfel, Birnen usw. liegen auf dem Tisch.",
        "„Halt!“, ruft er, und „Warum?“ fragt sie.",
        "Ein Mann ... läuft.",
        "Auf dem Schild steht: „Achtung ... Hunde!“",
        "iPhone und Tablet liegen auf www.example.es/a.b?c=D.",
        "Haben Sie Zeit?",
        "Herr Weiss liest eine Zeitung.",
        "Frau Strauss wohnt in Haus Nr. 5 bei Prof. Meier.",
        "Ein Mädchen feiert seinen 5. Geburtstag im Garten.",
        "Auf dem Schild steht strasse@example.org.",
    ],
)
def test_clean_text_is_left_alone(clean):
    assert sentences(clean) == [clean]


@pytest.mark.parametrize(
    "typed", ["ein kind ist ca. 5 jahre alt.", "er isst z. b. ein eis."]
)
def test_an_abbreviation_in_lower_case_ends_no_sentence(typed):
    assert [sentence.lower() for sentence in sentences(typed)] == [typed]


def test_no_validation_sentence_is_respelled_or_split(multi30k):
    sources = [normalise(source) for source, _ in multi30k.validation]
    assert list(map(sentences, sources)) == [[source] for source in sources]


def test_spanish_has_its_own_spellings():
    read = sentences("TOM TIENE UN PERRO. ¿DÓNDE ESTÁ MARY?", "spanish")
    assert read == ["Tom tiene un perro.", "¿Dónde está Mary?"]


def test_a_paragraph_may_be_longer_than_a_sentence():
    assert texts(["Ein Hund rennt. " * 70]) == [
        " ".join(texts(["Ein Hund rennt."]) * 70)
    ]


def test_a_line_without_words_is_passed_through():
    assert texts(["...", "2024", "", "3 + 4 = 7"]) == ["...", "2024", "", "3 + 4 = 7"]


@pytest.mark.parametrize("name", MODELS)
def test_a_name_is_copied_or_said_to_be_at_risk(name):
    names = ["Kowalski", "Wiesbaden", "Friederike"]
    answers = typist(name).answer([f"Ein Mann steht neben {each}." for each in names])
    for each, answer in zip(names, answers, strict=True):
        assert each in answer.text or each in " ".join(answer.notes)


def test_each_way_of_typing_scores_near_the_clean_text(multi30k):
    sources, references = zip(*multi30k.validation[:100], strict=True)
    clean = course_bleu(typist().translator.translate(sources), references).value
    for way in str, str.lower, str.upper, lambda text: text.translate(WRITTEN_OUT):
        assert (
            course_bleu(texts(list(map(way, sources))), references).value > clean - 1.5
        )


@pytest.mark.parametrize(
    ("typeset", "plain"),
    [
        ("Ein Vogel ﬂiegt zum Schiﬀ.", "Ein Vogel fliegt zum Schiff."),
        ("Ein Schild, auf dem »Stop« steht.", 'Ein Schild, auf dem "Stop" steht.'),
        ("Ein Mann steht vor McDonald’s.", "Ein Mann steht vor McDonald's."),
        ("Ein Mann im T\u2011Shirt.", "Ein Mann im T-Shirt."),
    ],
)
def test_typography_changes_nothing(typeset, plain):
    assert typist().answer([typeset]) == typist().answer([plain])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("line", "literal"),
    [
        ("Ein Mann kauft ein Fahrrad für 300 €.", "300 €"),
        ("Ein Schild zeigt -5.", "-5"),
        ("Ein Mann gewinnt 1 000 000 Euro.", "1 000 000"),
        ("Ein Mann steht vor einem A380.", "A380"),
        ("Ein Läufer trägt die Nummer 12.", "12"),
    ],
)
def test_a_literal_comes_through_once_inside_the_sentence(name, line, literal):
    [text] = texts([line], name)
    assert text.count(literal) == 1
    assert not re.search(r"\d|\[|\.\.", text.replace(literal, ""))


def test_a_missing_space_makes_no_address():
    lines = ["Ein Mann läuft durch den Park.", "Die Frau singt."]
    assert texts(["Ein Mann läuft durch den Park.die Frau singt."]) == [
        " ".join(typist().translator.translate(lines))
    ]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("1.000 Menschen stehen auf einem Platz.", "1,000"),
        ("Ein Mann trägt 2,5 Liter Wasser.", "2.5"),
        ("Auf dem Schild steht info@example.org.", "info@example.org"),
        ("Ein Schild zeigt https://example.org/a1 an.", "https://example.org/a1"),
    ],
)
def test_a_quantity_is_written_as_in_english_and_an_address_as_it_was(name, line, kept):
    assert kept in texts([line], name)[0]


def test_a_map_shows_both_unk_and_its_copy():
    [answer] = typist("rnnsearch").answer(["Ein Quokka rennt."])
    [(rows, columns, _)] = typist("rnnsearch").alignments(answer)
    assert rows == ["a", "<unk> → Quokka", "is", "running", ".", "<eos>"]
    assert columns == ["<sos>", "ein", "quokka", "rennt", ".", "<eos>"]


def test_respelling_is_said_and_each_sentence_has_the_translators_text_and_map():
    lines = ["Ein Hund rennt.", "Eine Frau liest ein Buch."]
    translator = typist().translator
    clean, typed = typist().answer([" ".join(lines), " ".join(lines).lower()])
    assert clean.text == typed.text == " ".join(translator.translate(lines))
    assert (clean.notes, typed.notes) == ([], [f"respelled as: {' '.join(lines)}"])
    maps = [translate_sentence(line, translator) for line in lines]
    np.testing.assert_equal(typist().alignments(typed), maps)


@pytest.mark.parametrize("name", MODELS)
def test_numbers_nearly_always_come_through_and_a_lost_literal_is_noted(name):
    rng = random.Random(0)
    numbers = [str(rng.randrange(11, 10 ** rng.randint(2, 5))) for _ in range(10)]
    others = ["$20", "50 %", "−3 °C", "12:30", "B-52", "🙂", "@anna", "<br>", "**"]
    lines = [
        f"Ein Bus der Linie {each} hält an der Straße." for each in numbers + others
    ]
    answers = dict(zip(numbers + others, typist(name).answer(lines), strict=True))
    for literal, answer in answers.items():
        lacks = " ".join(note for note in answer.notes if "lacks" in note)
        assert (answer.text.count(literal) == 1) != (literal in lacks)
    assert sum(number in answers[number].text for number in numbers) >= 8


def test_a_map_labels_the_stand_in_that_the_model_read():
    [answer] = typist().answer(["Ein Mann kauft ein Fahrrad für 300 €."])
    [(rows, columns, _)] = typist().alignments(answer)
    [digit] = re.findall(r"(\d) stood in for 300 €", " ".join(answer.notes))
    assert f"{digit} (for 300 €)" in [column.lstrip("▁") for column in columns]
    assert sum(row.endswith(" (for 300 €)") for row in rows) == 1


@pytest.mark.parametrize("width", [1, 2])
def test_a_hypothesis_that_keeps_a_negation_wins_or_else_its_loss_is_noted(width):
    real = typist().translator
    beam = ["She is smiling.", "She is not smiling."][:width]
    found = [Hypothesis(real.target.encode(text)[1:], 0) for text in beam]
    translator = Mock(wraps=real, **{"hypotheses.return_value": [found, found]})
    spelt = Typist(translator, load("transformer").folder / "spellings.json")
    negated, plain = spelt.answer(["Die Frau lächelt nicht.", "Die Frau lächelt."])
    assert (negated.text, plain.text) == (beam[-1], beam[0])
    assert ("negation" in str(negated.notes)) == (width == 1)


def test_a_single_word_is_said_to_be_unreliable():
    [answer] = typist("rnnsearch").answer(["Frau"])
    assert answer.notes == ["so short an input is unreliable"]


def test_known_characters_without_spaces_get_no_note_and_french_no_english_marks(quick):
    pairs = (Pair("我们在学校。", "2,5"), Pair("你去。", "Non"))
    corpus = Corpus("", ("zh", "fr"), pairs, (), ())
    own = Typist(new_translator(replace(quick, subwords=99), corpus))
    assert own.answer(["我们去学校。"])[0].notes == []
    assert "2.5" not in str(own.answer(["你去 2,5"])[0].notes)


@pytest.mark.parametrize("mark", [".", "„", "(", "a.", "a-", "<a", "1 ", "a_"])
def test_a_long_run_of_marks_is_refused(mark):
    with pytest.raises(UserError, match="may have 1,000 characters"):
        typist().answer([f"Ein Hund{mark * (19_000 // len(mark))}"])
