from dataclasses import replace

import pytest
import torch
from support import never_end

from helpers import UserError, translate_sentence
from helpers.store.fitting import new_translator
from helpers.text import MAX_CHARACTERS


@pytest.fixture
def translator(either, corpus):
    return new_translator(either, corpus)


def test_empty_one_word_and_longest_inputs_translate(translator):
    never_end(translator.model)
    longest = ("Ein Mann " * MAX_CHARACTERS)[: MAX_CHARACTERS - 1] + "."
    empty, word, long = translator.search([" ", "Hut", longest], beam=2)
    assert len(empty) == 0 < len(word) < 20 < 400 < len(long)
    assert translator.translate([]) == []


def test_translations_keep_the_order_of_their_lines(translator, corpus, monkeypatch):
    for weight in translator.model.parameters():
        torch.nn.init.normal_(weight)
    monkeypatch.setattr("helpers.translator.SEARCH_TOKENS", 200)
    lines = [pair.source for pair in corpus.test]
    together = translator.translate(lines)
    assert together == [translator.translate([line])[0] for line in lines]
    assert len(set(together)) > 3


def test_labels_fit_the_matrix_also_at_the_length_limit(translator):
    never_end(translator.model)
    target, source, attention = translate_sentence("Ein Mann mit €.", translator)
    assert attention.shape == (len(target), len(source)) == (2 * len(source) + 6, len(source))
    assert (source[0], source[-1], target[-1]) == ("<sos>", "<eos>", "<eos>")
    assert "€" in source


def test_a_bare_string_and_a_blank_sentence_are_refused(translator):
    with pytest.raises(UserError, match="list of sentences"):
        translator.translate("Ein Mann.")
    with pytest.raises(UserError, match="blank"):
        translate_sentence("\u00a0", translator)


def test_either_model_takes_either_vocabulary(either, corpus):
    swapped = new_translator(replace(either, subwords=None if either.subwords else 200), corpus)
    [translation] = swapped.translate(["Ein Mann."])
    assert "<" not in translation
    assert (swapped.source is swapped.target) == (not either.subwords)
