"""The experiments that need no training: the search, and attention as alignment."""

from dataclasses import replace

import pytest
import torch

from helpers import Pair, UserError, collate, load, run, translate_sentence
from helpers.data.demo import demo_corpus
from helpers.metrics import by_source
from helpers.studies.agreement import agreement, attended, compare, diagonal
from helpers.studies.aligners import ibm_links, mutual_nearest
from helpers.studies.decoding import beam_widths, copy_unknown, search, unknown_words
from helpers.text import EOS, UNK


def test_a_search_is_measured_once_and_stored_whole(either, corpus, capsys):
    done, sources = run(either, corpus), by_source(corpus.validation)[0]
    capsys.readouterr()
    first = search(done, corpus, 3, False, "runs")
    assert "New to measure" in capsys.readouterr().out
    again = search(done, corpus, 3, False, "runs")
    assert not capsys.readouterr().out
    assert (first.origin[:12], again.origin[:16]) == ("Measured now", "Measured earlier")
    assert again[:2] == first[:2]
    assert again.translations["mean"] == done.translator.translate(sources, beam=3)


def test_normalising_never_shortens_and_greedy_has_nothing_to_rank(quick, corpus):
    done = run(replace(quick, epochs=12), corpus)  # long enough to learn to end a sentence
    greedy, wide = beam_widths(done, corpus, [1, 8]).to_dict("records")
    assert greedy["length ratio, normalised"] == greedy["length ratio, not"]
    assert float(wide["length ratio, normalised"]) > float(wide["length ratio, not"])
    with pytest.raises(UserError, match="from 1 to 100"):
        beam_widths(done, corpus, [0])


def test_only_allowing_unk_writes_it(quick, corpus):
    table = unknown_words(run(replace(quick, min_freq=40), corpus), corpus)
    assert list(table.written > 0) == [False, True, False]


def test_unk_is_replaced_by_the_source_word_that_it_attends_to(demo_run):
    translator, source = demo_run.translator, demo_corpus().test[0].source
    english, german, attention = translate_sentence(source, translator)
    ids = [*translator.target.lookup_indices(english[:2]), UNK, EOS]
    word = german[1 + attention[2, 1:-1].argmax()]
    expected = f"{translator.target.decode(ids[:2])} {word}"
    assert copy_unknown(translator, source, ids) == expected


def test_the_diagonal_runs_from_end_to_end():
    assert diagonal(4, 4) == [0, 1, 2, 3]
    assert diagonal(2, 4) == [0, 0, 1, 1]
    assert diagonal(6, 2) == [1, 4]


def test_ibm_links_lead_from_target_words_to_source_positions(corpus):
    words = {"hund": "dog", "katze": "cat", "maus": "mouse", "kuh": "cow", "esel": "donkey"}
    pairs = [Pair(f"{a} {b}", f"{words[b]} {words[a]}") for a in words for b in words if a != b]
    crossed = replace(corpus, train=tuple(pairs), validation=(Pair("hund kuh", "cow dog"),))
    assert ibm_links(crossed, 3, "runs") == [[1, 0]]


def test_agreement_counts_the_words_where_attention_follows_the_aligner(quick, corpus, monkeypatch):
    pair = Pair("a b c d e", "v w x y z")
    tiny = replace(corpus, validation=(pair, pair))
    monkeypatch.setattr("helpers.studies.agreement.ibm_links", lambda *_: [[4, 1, None, 3, 0]] * 2)
    monkeypatch.setattr("helpers.studies.agreement.most_attended", lambda *_: [[4, 1, 2, 3, 2]] * 2)
    rows = agreement(run(quick, tiny), tiny).to_numpy()
    assert [(n, ours.value, line.value) for _, n, ours, line in rows] == [(8, 75, 50), (4, 50, 0)]
    monkeypatch.setattr("helpers.studies.agreement.bert_links", lambda *_: [[4, 1, None, 3, 0]] * 2)
    rows = compare({"mine": run(quick, tiny)}, tiny).to_numpy()
    assert [(name, a.value, b.value) for name, _, a, b in rows] == [
        ("The diagonal", 50, 0),
        ("mine", 75, 50),
    ]


def test_only_words_that_choose_each_other_are_linked():
    source, target = torch.eye(3), torch.tensor([[0, 9.0, 1], [0, 1, 0], [2, 0, 0]])
    assert mutual_nearest(source, target) == [None, 1, 0]


def test_the_peak_weight_is_that_of_the_maps_and_outlives_the_weights(quick, corpus):
    done = run(quick, corpus)
    maps = (
        done.translator.model.attention_maps(*collate([pair]))["alignment"][0, :-1]
        for pair in done.translator.encode(corpus.validation)
    )
    found = attended(done, corpus)
    assert found[1] == pytest.approx(torch.cat([each.amax(-1) for each in maps]).mean().item())
    (done.folder / "weights.safetensors").unlink()
    assert attended(load(done.folder), corpus) == found
