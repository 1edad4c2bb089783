import random

import pytest

from helpers import UserError
from helpers.text import SPECIALS, UNK, Subwords, learn_pieces, normalise

TEXTS = [
    'A man\'s T-shirt says "Größe".',
    "¿Qué tal, Tom?",
    "It costs $3.50 (or so)!",
] * 3


@pytest.fixture(scope="module")
def subwords():
    return Subwords(learn_pieces(tuple(TEXTS), 60))


def test_specials_are_where_the_starters_are(subwords):
    assert subwords.lookup_tokens(range(4)) == list(SPECIALS)
    assert len(subwords) == 60


def test_any_text_of_known_characters_comes_back_with_its_case_and_punctuation(
    subwords,
):
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("".join(TEXTS), k=rng.randint(0, 30)))
        ids = subwords.encode(text)
        assert UNK not in ids
        assert subwords.lookup_tokens(ids) == subwords.tokenize(text)
        assert subwords.decode(ids) == normalise(text)


def test_only_unseen_characters_are_unknown_and_typed_specials_are_text(subwords):
    assert [it for it in subwords.tokenize("Tom costs 3€") if not subwords[it]] == ["€"]
    assert "<eos>" not in subwords.tokenize("a <eos> b")[:-1]


def test_a_size_is_an_upper_bound_with_the_characters_as_its_floor():
    sizes = [len(Subwords(learn_pieces(("ab ba",), size))) for size in (7, 5000)]
    assert 7 == sizes[0] < sizes[1] < 20
    with pytest.raises(UserError, match="need 7"):
        learn_pieces(("ab ba",), 6)
