"""The notebook's tables, on cases small enough to work out by hand."""

from dataclasses import replace

import pandas as pd
import pytest

from helpers import Corpus, Pair, analysis, plots, run, survey
from helpers.metrics import Score
from helpers.report import show as report
from helpers.store.record import Outputs
from helpers.store.train import new_translator

CASES = [
    ("Ein Mann.", "A man holds a red hat.", "A man holds a red hat."),
    ("Ein Quokka.", "A man holds a quokka.", "A man holds a ball."),
    ("Ein Hut.", "A red hat in the park.", "A red red hat in the park."),
    ("Eine Frau.", "A woman reads a book in the garden.", "A woman."),
]


@pytest.fixture
def test(quick, corpus):
    cases = Corpus("Cases", corpus.languages, (), (), tuple(Pair(*case[:2]) for case in CASES))
    texts = [case[2] for case in CASES]
    outputs = Outputs(0, {"beam": texts, "beam_with_unk": [texts[0], "<unk>", *texts[2:]]})
    return analysis.sentences(cases, outputs, new_translator(quick, corpus))


def test_each_error_kind_finds_its_sentence(test):
    assert list(analysis.error_kinds(test).iloc[:, 1]) == [1] * 6
    assert list(analysis.no_unk(test)) == [True, False, True, True]
    assert (test.missing[1], test.added[1], test.repeated[2]) == (["quokka"], ["ball"], ["red"])


def test_examples_come_from_the_top_and_the_bottom(test):
    assert [analysis.examples(test, kind, 1).index[0] for kind in ("good", "bad")] == [0, 3]


def test_another_seed_draws_other_examples():
    rows = [(str(n), n % 30, ["?"] * (n % 2), []) for n in range(300)]
    test = pd.DataFrame(rows, columns=["source", "length", "unknown", "unwritable"])
    first, again, other = (analysis.draw(test, 5, seed) for seed in (0, 0, 1))
    assert first == again != other
    assert {int(n) % 30 for n in first + other} <= {10, 12, 14, 16, 18, 20}


def test_length_buckets_hold_every_sentence_once(test):
    test = pd.concat([test] * 10, ignore_index=True).assign(length=range(1, 41))
    table = analysis.bleu_by_length({"a": Outputs(0, {"beam": list(test.translation)})}, test)
    assert list(table.sentences) == [8, 3, 3, 4, 22]


def test_the_survey_counts_what_is_there():
    train = Pair("a a b", "x x."), Pair("@@", "y  y y.")
    data = survey.sentences(Corpus("", ("de", "en"), train, (Pair("a b c c", "x x."),), train[:1]))
    assert list(survey.sizes(data)["German tokens"]) == [4, 4, 3]
    assert list(survey.unknown_rates(data, (1, 2))["German <unk>, %"]) == [50, 75]
    assert survey.overlap(data).iloc[:, 2:].to_numpy().tolist() == [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
    assert list(survey.warts(data).pairs) == [1, 1, 1, 1, 0]
    padding = survey.padding_cost(data, batch_size=2)
    assert list(padding.iloc[0, 1:]) == pytest.approx([100 * 2 / 10, 100 * 2 / 12])


def test_text_stays_text_and_a_note_shows_only_with_its_translation(test, monkeypatch):
    shown = []
    monkeypatch.setattr(report, "display", lambda data, raw: shown.append(data["text/html"]))
    report.show_table(pd.DataFrame({"<b>": ["<unk> & co"]}))
    report.show_examples(test[2:], {"A woman.": "Too short.", "Another.": "Stale."})
    assert "&lt;b&gt;" in shown[0]
    assert "&lt;unk&gt; &amp; co" in shown[0]
    assert ["Comment" in table for table in shown[1:]] == [False, True]


def test_origins_stand_once_below_their_table(monkeypatch, capsys):
    monkeypatch.setattr(report, "display", lambda data, raw: print(data["text/plain"].split()))
    report.show_table(pd.DataFrame({"width": [1, 2, 3], "origin": ["Old", "New", "Old"]}))
    assert capsys.readouterr().out == "['width', '1', '2', '3']\nOld: 1; 3\nNew: 2\n"


def test_several_references_and_other_languages(quick, corpus, monkeypatch):
    other = [Pair(target, "Etwas ganz anderes.") for _, target in corpus.test]
    flipped = corpus.reversed()
    flipped = replace(flipped, test=(*other, *flipped.test))
    done, perfect = run(quick, flipped), [source for source, _ in corpus.test]
    assert done.record.languages == ("en", "de")
    assert len(analysis.summary({"mine": done}, flipped)) == 1
    outputs = Outputs(0, dict.fromkeys(analysis.DECODINGS, perfect))
    test = analysis.sentences(flipped, outputs, done.translator)
    assert list(test.reference) == perfect
    assert analysis.scores({"": outputs}, test)["course BLEU"][0].value == pytest.approx(100)
    figure = plots.plot_bleu_by_length(analysis.bleu_by_length({"": outputs}, test))
    assert figure.axes[0].get_xlabel() == "English tokens"
    assert survey.sizes(survey.sentences(flipped)).columns[2] == "English tokens"
    shown = []
    monkeypatch.setattr(report, "display", lambda data, raw: shown.append(data["text/plain"]))
    report.show_examples(test[:1])
    assert shown[0].startswith("English: ")
    assert analysis.compare_words("Der Hund", ["Eine Katze"], "de")["missing"] == ["katze"]


def test_each_translation_gets_the_first_kind_of_fault_that_fits():
    texts = ["A red red hat.", "A blue hat.", "A hat.", "A big red hat.", "The red hat."]
    rows = [analysis.compare_words(text, ["A red hat."], "en") for text in texts]
    kinds = [next(kind for kind, fits in analysis.KINDS.items() if fits(row)) for row in rows]
    assert kinds == list(analysis.KINDS)


def test_the_forced_loss_is_the_recorded_one(quick, corpus):
    done = run(quick, corpus)
    forced, free = map(float, analysis.forced_and_free(done.translator, corpus)["validation loss"])
    assert forced == pytest.approx(done.record.validation.loss, abs=1e-3)
    assert free != forced


def test_each_published_score_is_drawn_beside_ours_of_its_kind():
    scores = {"course BLEU": [Score(40, 39, 42)], "sacreBLEU": [Score(30, 29, 31)]}
    ours = pd.DataFrame({"system": ["ours"], "parameters": [2e6], **scores})
    rows = [
        ("a", "sacreBLEU", 33, 1e9),
        ("b", "sacreBLEU", 31, None),
        ("c", "course BLEU", 20, 9e6),
    ]
    published = pd.DataFrame(rows, columns=["system", "kind", "BLEU", "parameters"])
    drawn = {
        axes.get_ylabel(): (
            axes.lines[0].get_xydata().tolist(),
            {t.get_text(): t.xy for t in axes.texts},
        )
        for axes in plots.plot_bleu_by_size(ours, published).axes
    }
    assert drawn == {
        "course BLEU": ([[2, 40]], {"c": (9, 20)}),
        "sacreBLEU": ([[2, 30]], {"a": (1000, 33), "b": (1000, 31)}),
    }
