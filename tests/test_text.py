import hashlib
import json
import random
import unicodedata
from unittest.mock import patch

import pytest
from support import ROOT

from helpers import Vocabulary
from helpers.metrics import course_tokens
from helpers.text import detokenize, normalise, spacy_language, tokenize


@pytest.mark.parametrize(("side", "language"), [(0, "de"), (1, "en")])
def test_vocabulary_and_ids_equal_the_starters(multi30k, side, language):
    def sha256(lines):
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    expected = json.loads((ROOT / "tests/starter_digests.json").read_text())[language]
    vocabulary = Vocabulary.build((pair[side] for pair in multi30k.train), language)
    assert len(vocabulary) == expected["vocabulary_size"]
    assert sha256(vocabulary.get_itos()) == expected["vocabulary_sha256"]
    for split, pairs in multi30k.splits.items():
        ids = [vocabulary.encode(pair[side]) for pair in pairs]
        assert (
            sha256(" ".join(map(str, row)) for row in ids)
            == expected["ids_sha256"][split]
        )
        assert sum(len(row) - 2 for row in ids) == expected["tokens"][split]


def test_vocabulary_offers_the_starters_calls():
    vocabulary = Vocabulary.build(["B a c", "b A c", "c rare"], "en")
    assert vocabulary.get_itos() == ["<unk>", "<pad>", "<sos>", "<eos>", "c", "a", "b"]
    assert vocabulary.get_stoi()["b"] == vocabulary["b"] == len(vocabulary) - 1
    assert vocabulary.lookup_indices(["a", "rare"]) == [5, 0]
    assert vocabulary.lookup_tokens([4, 1]) == ["c", "<pad>"]
    vocabulary.set_default_index(1)
    assert vocabulary["rare"] == 1


def test_spacy_reads_a_sentence_once_and_no_cache_hides_a_patch():
    sentences = ["Only this test says Quokka.", "Only this test says Wombat."]
    english = spacy_language("en")
    with patch.object(english, "tokenizer", wraps=english.tokenizer) as tokenizer:
        for min_freq in 1, 2:
            Vocabulary.build(sentences, "en", min_freq).encode(sentences[0])
    assert tokenizer.call_count == 2
    with patch("helpers.text.tokenize", lambda text, _: text.lower().split()):
        vocabulary = Vocabulary.build(sentences, "en", 1)
        assert (
            vocabulary.lookup_tokens(vocabulary.encode(sentences[0]))[-2] == "quokka."
        )


def test_decoding_restores_the_usual_spelling():
    vocabulary = Vocabulary.build(
        ["Men see an Asian man.", "Men and Asian men."], "en", 1
    )
    assert (
        vocabulary.decode(vocabulary.encode("an asian man and men."))
        == "An Asian man and men."
    )


@pytest.mark.parametrize(
    "text",
    [
        "A man's t-shirt is red, white and blue.",
        "They don't know what it's for!",
        'A sign says "free hugs" (and $5 tea); who cares?',
        "The boys' ball is 50% off.",
        "A 3-year-old plays with a black/white dog.",
    ],
)
def test_text_survives_tokenising_and_detokenising(text):
    assert detokenize(tokenize(text, "en")) == text


def test_detokenising_keeps_the_tokens_of_real_references(multi30k):
    tokens = [course_tokens(pair.target) for pair in multi30k.validation]
    assert sum(course_tokens(detokenize(row)) == row for row in tokens) >= 0.995 * len(
        tokens
    )


def test_joiners_stay_only_where_they_are_spelling():
    assert normalise("Auf\u200clage \u06cc\u200c\u0631") == "Auflage \u06cc\u200c\u0631"


def test_normalising_undoes_any_mix_of_invisible_changes():
    rng = random.Random(0)
    clean = "Zwei Männer überqueren die Straße."
    for _ in range(100):
        messy = "".join(
            rng.choice([" ", "  ", "\t", "\u00a0", "\u202f "])
            if char == " "
            else char + rng.choice(["", "", "\u00ad", "\u200b"])
            for char in unicodedata.normalize(rng.choice(["NFC", "NFD"]), clean)
        )
        assert normalise(f"\ufeff {messy}\r") == clean
