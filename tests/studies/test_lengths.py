"""Long sentences made by joining captions."""

from collections import Counter
from dataclasses import replace

import pytest
from nltk.translate.bleu_score import corpus_bleu

from helpers import Corpus, Pair, UserError, Vocabulary, analysis, lengths
from helpers.metrics import course_tokens
from helpers.store.record import Outputs
from helpers.studies.study import run_all


def numbered(split, count):
    return tuple(Pair(f"{split}{i}", f"{split}{i}".upper()) for i in range(count))


@pytest.mark.parametrize("count", [1, 7, 24])
def test_joining_keeps_sides_aligned_and_splits_apart_and_uses_each_pair_four_times(count):
    plain = Corpus("numbers", ("de", "en"), *(numbered(split, count) for split in "abc"))
    long = lengths.joined(plain)
    assert long == lengths.joined(plain)
    for name, pairs in long.splits.items():
        assert all(source.upper() == target for source, target in pairs)
        used = Counter(word for source, _ in pairs for word in source.split())
        assert used == {source: 4 for source, _ in plain.splits[name]}
        assert {len(source.split()) for source, _ in pairs} == set(range(1, min(count, 4) + 1))


def test_the_joined_corpus_has_the_starters_vocabulary(multi30k):
    plain = replace(multi30k, train=multi30k.train[:2000])
    words = [
        Vocabulary.build((pair.target for pair in corpus.train), "en", min_freq).get_itos()
        for corpus, min_freq in [(plain, 2), (lengths.joined(plain), lengths.LONG.min_freq)]
    ]
    assert words[0] == words[1]


def test_a_new_limit_trains_only_its_own_models_and_on_fewer_pairs(quick, corpus, capsys):
    long, base = lengths.joined(corpus), replace(quick, max_updates=2)
    run_all(lengths.configs([100], base), long, "runs")
    assert "Leaving out" not in capsys.readouterr().out
    trained = run_all(lengths.configs([20, 100], base), long, "runs")
    said = capsys.readouterr().out
    assert "machine: RNNencdec-20; RNNsearch-20\n" in said
    assert said.count("pairs of over 20 tokens") == 2
    assert [run.trained_now for run in trained.values()] == [True, True, False, False]
    with pytest.raises(UserError, match="max_length=0"):
        lengths.configs([0])


def test_tables_score_the_right_sentences(demo_run, corpus):
    odd = Pair("Ein Quastenflosser schläft.", "A coelacanth sleeps.")
    long = lengths.joined(replace(corpus, validation=(*corpus.train, odd)))
    valid = lengths.sentences(long, demo_run.translator)
    assert list(valid.known) == [odd.source not in source for source in valid.source]

    references = [first for first, *_ in valid.reference]
    texts = [
        text if known else "x " * 40 for text, known in zip(references, valid.known, strict=True)
    ]
    outputs = {"RNNsearch-50": Outputs(0, {"beam": texts})}
    wanted = [list(map(course_tokens, group)) for group in valid.reference]
    bleu = pytest.approx(100 * corpus_bleu(wanted, list(map(course_tokens, texts))), abs=0.01)
    [row] = lengths.scores(outputs, valid).to_numpy().tolist()
    assert row == ["RNNsearch-50", bleu, pytest.approx(100), "26.75", "34.16"]

    assert analysis.bleu_by_length(outputs, valid, lengths.EDGES).sentences.sum() == (
        (valid.length <= 60).sum()
    )
    german, reference, translation = lengths.example(outputs, valid, seed=0).text
    assert 41 <= len(course_tokens(german, "de")) <= 50
    assert translation == reference
