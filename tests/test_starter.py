"""The starter's way of working, with our vocabularies and with torchtext's.

To run the torchtext cases, install torch==2.3.1, torchtext==0.18.0 and 'numpy<2.1' on
Python 3.11, with the other requirements.
"""

import pytest
import spacy
import torch
from support import ROOT, python_blocks
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from helpers import Vocabulary, load
from helpers.search import beam_search

SPECIALS = ["<unk>", "<pad>", "<sos>", "<eos>"]
TOKENIZERS = {language: spacy.blank(language).tokenizer for language in ("de", "en")}


def tokens(text, language):
    return [
        "<sos>",
        *(token.text.lower() for token in TOKENIZERS[language](text)),
        "<eos>",
    ]


def torchtext_vocabulary(sentences, language):
    try:
        from torchtext.vocab import build_vocab_from_iterator
    except (ImportError, OSError):
        pytest.skip("needs torchtext: see this file's docstring")
    rows = (tokens(sentence, language) for sentence in sentences)
    vocabulary = build_vocab_from_iterator(rows, min_freq=2, specials=SPECIALS)
    vocabulary.set_default_index(vocabulary["<unk>"])
    return vocabulary


@pytest.fixture(
    params=[Vocabulary.build, torchtext_vocabulary], ids=["ours", "torchtext"]
)
def build(request):
    return request.param


def vocabularies(build, corpus):
    return [
        build(*side)
        for side in zip(zip(*corpus.train, strict=True), TOKENIZERS, strict=True)
    ]


def loader(pairs, de_vocab, en_vocab):
    def side(texts, vocabulary, language):
        rows = [
            torch.tensor(vocabulary.lookup_indices(tokens(text, language)))
            for text in texts
        ]
        return pad_sequence(rows, padding_value=vocabulary["<pad>"])

    def collate(batch):
        german, english = zip(*batch, strict=True)
        return {
            "de_ids": side(german, de_vocab, "de"),
            "en_ids": side(english, en_vocab, "en"),
        }

    return DataLoader(pairs, batch_size=8, collate_fn=collate)


def test_torchtexts_vocabularies_equal_ours(multi30k):
    theirs = vocabularies(torchtext_vocabulary, multi30k)
    ours = vocabularies(Vocabulary.build, multi30k)
    for side, (a, b, language) in enumerate(zip(theirs, ours, TOKENIZERS, strict=True)):
        assert (len(a), a.get_itos(), a.get_stoi()) == (
            len(b),
            b.get_itos(),
            b.get_stoi(),
        )
        for pair in multi30k.validation:
            assert a.lookup_indices(tokens(pair[side], language)) == b.encode(
                pair[side]
            )


def test_the_recorded_model_translates_the_starters_batches(build, multi30k):
    de_vocab, en_vocab = vocabularies(build, multi30k)
    recorded = load("rnnsearch")
    [batch] = loader(multi30k.validation[:8], de_vocab, en_vocab)
    found = beam_search(recorded.translator.model, batch["de_ids"])
    expected = recorded.record.validation.translations["beam"][:8]
    assert [en_vocab.lookup_tokens(best.ids) for best, *_ in found] == [
        tokens(text, "en")[1:] for text in expected
    ]


def test_the_pages_code_trains_translates_and_draws(build, corpus):
    torch.manual_seed(0)
    de_vocab, en_vocab = vocabularies(build, corpus)
    batches = loader(corpus.train, de_vocab, en_vocab)
    page = {"de_vocab": de_vocab, "en_vocab": en_vocab, "train_data_loader": batches}
    for code in python_blocks(ROOT / "tests/released/examples/starter.md"):
        exec(code, page)
    blind_guess = torch.tensor(len(en_vocab)).log()
    assert page["loss"] < 0.7 * blind_guess
    assert page["german"] == ["<sos>", "ein", "hund", "läuft", ".", "<eos>"]
    assert page["attention"].shape == (len(page["english"]), 6)
    assert page["figure"].axes
