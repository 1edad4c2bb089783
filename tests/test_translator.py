import math
from dataclasses import replace

import pytest
import torch
from support import never_end

from helpers import UserError, load, translate_sentence
from helpers.building import new_translator
from helpers.text import EOS, MAX_CHARACTERS, UNK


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
    assert (
        attention.shape
        == (len(target), len(source))
        == (2 * len(source) + 6, len(source))
    )
    assert (source[0], source[-1], target[-1]) == ("<sos>", "<eos>", "<eos>")
    assert "€" in source


def test_a_bare_string_and_a_blank_sentence_are_refused(translator):
    with pytest.raises(UserError, match="list of sentences"):
        translator.translate("Ein Mann.")
    with pytest.raises(UserError, match="blank"):
        translate_sentence("\u00a0", translator)


def test_a_larger_length_penalty_chooses_longer_translations(translator, corpus):
    lines = [pair.source for pair in corpus.test]
    model = translator.model
    output = model.output if hasattr(model, "output") else model.decoder.output.Wo
    output.weight.data.zero_()
    output.bias.data = -torch.arange(float(output.out_features))
    output.bias.data[EOS] = -4.5  # the second likeliest token at every step
    short, long = (
        translator.translate(lines, length_penalty=penalty) for penalty in (0, 3)
    )
    assert short == [""] * len(lines)
    assert all(long)
    assert translator.translate(lines) == translator.translate(lines, length_penalty=1)


OBAMA = "Ein Mann namens Obama spielt Didgeridoo in Heidelberg."


def test_an_unknown_word_is_banned_allowed_or_copied_with_its_capitals():
    translator = load("rnnsearch").translator
    [banned] = translator.translate([OBAMA])
    assert [banned] == translator.translate([OBAMA], unknown="ban")
    assert not {"<unk>", "Obama"} & set(banned.split())
    assert translator.translate([OBAMA], unknown="allow") == [
        "A man named <unk> is playing <unk> in <unk>."
    ]
    assert translator.translate(["", OBAMA], unknown="copy") == [
        "",
        "A man named Obama is playing Didgeridoo in Heidelberg.",
    ]


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("Ein Kind steht neben Tanaka.", "Tanaka"),
        ("Ein Mann liest eine Gebrauchsanweisung.", "Gebrauchsanweisung"),
        ("Ein Mann namens Nowak sitzt auf einer Bank.", "named Nowak"),
    ],
)
def test_the_unknown_word_is_the_one_copied(line, word):
    assert word in load("rnnsearch").translator.translate([line], unknown="copy")[0]


@pytest.mark.parametrize(
    "change", [{"subwords": 200}, {"architecture": "rnnencdec"}, {"attention": "none"}]
)
def test_a_model_that_cannot_copy_keeps_the_ban(quick, corpus, change):
    translator = new_translator(replace(quick, **change), corpus)
    translator.model.decoder.output.Wo.bias.data[UNK] = 100
    assert "<unk>" in translator.translate([OBAMA], unknown="allow")[0]
    copied = translator.translate([OBAMA], unknown="copy")
    assert copied == translator.translate([OBAMA])


def modes(model):
    return [module.training for module in model.modules()]


@pytest.mark.parametrize("training", [False, True])
def test_measuring_is_without_dropout_and_leaves_every_mode(either, corpus, training):
    translator = new_translator(replace(either, dropout=0.5), corpus)
    examples = translator.encode(corpus.test)

    def measure():
        attention = translate_sentence("Ein Mann.", translator).attention.tolist()
        return (
            translator.loss(examples),
            translator.hypotheses(["Ein Mann."]),
            attention,
        )

    translator.model.eval()
    expected = measure()
    translator.model.train(training).encoder.train(not training)
    before = modes(translator.model)
    assert measure() == expected
    assert modes(translator.model) == before


def test_either_model_takes_either_vocabulary(either, corpus):
    swapped = new_translator(
        replace(either, subwords=None if either.subwords else 200), corpus
    )
    [translation] = swapped.translate(["Ein Mann."])
    assert "<" not in translation
    assert (swapped.source is swapped.target) == (not either.subwords)


@pytest.mark.parametrize(
    "options",
    [{"unknown": "Copy"}, {"beam": 0}, {"beam": 101}, {"length_penalty": math.nan}],
)
def test_a_bad_option_is_refused(translator, options):
    with pytest.raises(UserError, match="beam must be from 1 to 100"):
        translator.translate(["Ein Mann."], **options)
