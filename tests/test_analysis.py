"""The tables of finished models, against scores that are worked out here."""

from dataclasses import replace

import pytest
import sacrebleu

import helpers
from helpers import Pair, UserError, analysis, compare, course_bleu, decoding, load, run
from helpers.records import Outputs


@pytest.fixture
def done(quick, corpus):
    return run(quick, corpus)


def test_a_translator_gets_the_tables_that_its_run_gets(done, corpus):
    bare = helpers.Translator(*list(vars(done.translator).values())[:3])
    for table in (
        lambda system: analysis.summary([system], corpus).drop(columns="system"),
        lambda system: analysis.sentences(system, corpus, "validation"),
        lambda system: decoding.beam_widths(system, corpus, [2]).drop(columns="run"),
        lambda system: decoding.unknown_words(system, corpus).drop(columns="run"),
    ):
        assert table(bare).equals(table(done))
    assert list(compare(bare, done, corpus).overall.difference) == [0]


def test_the_summary_has_the_libraries_scores(multi30k):
    row = analysis.summary([load("common")], multi30k).iloc[0]
    texts = load("common").record.test.translations["beam"]
    references = [[pair.target for pair in multi30k.test]]
    assert row.sacreBLEU == pytest.approx(
        sacrebleu.corpus_bleu(texts, references).score
    )
    assert row.chrF == pytest.approx(sacrebleu.corpus_chrf(texts, references).score)
    assert analysis.stutters(["A a dog.", "A dog, a dog.", "Yes,, sir"]) == 2


def test_runs_are_compared_if_their_held_out_sentences_are_the_same(
    done, quick, corpus
):
    tenth = corpus.fraction(0.1)
    small = run(quick, tenth)
    for each in corpus, tenth:
        assert len(compare(small, done, each).sentences) == 12
    with pytest.raises(UserError, match="held-out sentences of Multi30k"):
        compare(done, load("rnnsearch"), corpus)


def test_missing_and_repeated_words_go_by_the_nearest_reference(done, corpus):
    pairs = Pair("x", "Nothing alike."), Pair("x", "A red dog and a dog run.")
    changed = replace(corpus, validation=pairs)
    written = Outputs(0, {"beam": ["A dog dog dog and a cat cat."]})
    record = replace(done.record, validation=written, held_out=changed.held_out)
    row = analysis.sentences(replace(done, record=record), changed, "validation").iloc[
        0
    ]
    assert (row.missing, row.repeated) == (["red", "run"], ["dog", "cat"])


def test_a_comparisons_groups_are_scored_on_their_own_sentences(multi30k):
    compared = compare(load("rnnsearch"), load("rnnencdec"), multi30k, edges=[4, 10])
    rows = compared.sentences
    short = rows[
        rows.source.map(lambda text: 4 < len(helpers.course_tokens(text, "de")) <= 10)
    ]
    first, second = (
        course_bleu(short[name], short.reference) for name in compared.written
    )
    table = compared.by_length
    assert table.difference["5–10"] == pytest.approx(first.value - second.value)
    assert list(table["difference low"].isna()) == list(table.sentences < 30)
    unknown = rows.source.map(load("rnnsearch").translator.unknown_words).map(bool)
    assert compared.by_unknown.sentences["some"] == unknown.sum()
    lead = compared.wins(1)["chrF difference"]
    assert list(lead) == [rows["chrF difference"].max(), rows["chrF difference"].min()]
    assert list(compared.repeats.index) == ["rnnsearch", "rnnencdec"]


def test_the_searchs_tables_are_those_of_translating_again(multi30k):
    corpus = replace(multi30k, validation=multi30k.validation[:30])
    translator = load("rnnsearch").translator
    sources, references = zip(*corpus.validation, strict=True)

    def bleu(**options):
        return course_bleu(translator.translate(sources, **options), references).value

    row = decoding.beam_widths(translator, corpus, [3]).iloc[0]
    assert row["BLEU, by the mean"] == bleu(beam=3)
    assert row["BLEU, by the sum"] == bleu(beam=3, length_penalty=0)
    policies = [bleu(unknown=policy) for policy in ("ban", "allow", "copy")]
    assert list(decoding.unknown_words(translator, corpus).BLEU) == policies


def test_attention_that_follows_the_links_agrees_with_them_all(multi30k):
    links = helpers.files.read_json(helpers.agreement.LINKS)["links"]
    base = load("base")
    attended = {"peak": 1, "positions": [line.replace("-", "0") for line in links]}
    perfect = replace(base, record=replace(base.record, attended=attended))
    table = helpers.agreement.compare({"perfect": perfect, "base": base}, multi30k)
    assert table["agrees, %"][0] == 100 > table["agrees, %"][1]
    with pytest.raises(UserError, match="without subwords"):
        helpers.agreement.measures(load("transformer"), multi30k)
