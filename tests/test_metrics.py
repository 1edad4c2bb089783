import math
import random

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from nltk.translate.bleu_score import corpus_bleu

from helpers import UserError
from helpers.metrics import (
    course_bleu,
    course_bleus,
    course_tokens,
    interval,
    resampled,
)
from helpers.text import tokenize


def sacre_bleu(texts, references):
    return interval(resampled("sacreBLEU", texts, references))


def noisy_copies(seed, count=60):
    rng = random.Random(seed)
    words = ["red", "dog", "runs", "over", "green", "hill", "fast"]
    references = [rng.choices(words, k=rng.randint(6, 14)) for _ in range(count)]
    copies = [
        [w if rng.random() < 0.8 else "cat" for w in r[rng.randint(0, 2) :]]
        for r in references
    ]
    return [" ".join(row) for row in copies], [" ".join(row) for row in references]


def test_a_case_worked_by_hand():
    # Matches of 1 to 4 words: 6 of 6, 4 of 5, 2 of 4, 1 of 3. Six tokens against seven.
    expected = 100 * math.exp(1 - 7 / 6) * (4 / 5 * 2 / 4 * 1 / 3) ** 0.25
    score = course_bleu(["The cat sat on mats."], ["the cat sat on two mats."])
    assert score.value == pytest.approx(expected)


def test_several_references_count_as_in_the_libraries():
    outputs, first = noisy_copies(0)
    second = [text if i % 3 else None for i, text in enumerate(noisy_copies(1)[1])]
    references = [list(filter(None, pair)) for pair in zip(first, second, strict=True)]
    tokens = [[text.split() for text in row] for row in references]
    nltk = 100 * corpus_bleu(tokens, [output.split() for output in outputs])
    assert course_bleu(outputs, references).value == pytest.approx(nltk)
    library = sacrebleu.corpus_bleu(outputs, [first, second]).score
    assert sacre_bleu(outputs, references).value == pytest.approx(library)
    assert (
        resampled("chrF", outputs, references)[0]
        == sacrebleu.corpus_chrf(outputs, [first, second]).score
    )


def test_a_gain_is_the_difference_with_a_paired_interval():
    old, references = noisy_copies(0)
    new = references[:6] + old[6:]
    before = course_bleu(old, references)
    after = course_bleu(new, references)
    gain = interval(course_bleus(new, references) - course_bleus(old, references))
    assert gain.value == pytest.approx(after.value - before.value)
    assert gain.low > 0 > after.low - before.high


def test_interval_is_as_wide_as_sacrebleus():
    outputs, references = noisy_copies(0, count=300)
    theirs = sacrebleu.BLEU().corpus_score(outputs, [references], n_bootstrap=1000)
    value, low, high = sacre_bleu(outputs, references)
    assert low < value < high
    assert (high - low) / 2 == pytest.approx(theirs._ci, rel=0.15)


def test_only_course_bleu_ignores_case():
    pair = ["a man in a red hat."], ["A Man in a Red Hat."]
    assert course_bleu(*pair).value == pytest.approx(100)
    assert sacre_bleu(*pair).value < 50


def test_unk_is_one_token_and_matches_nothing():
    assert course_tokens("A <unk>-like <unk>.")[:2] == ["a", "<unk>"]
    assert course_tokens("<unk> <unk>.") == ["<unk>", "<unk>", "."]
    assert course_bleu(["<unk> " * 5], ["Zyzzyva qat oryx ibex kudu"]).value == 0


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        ("en", sacrebleu.BLEU(tokenize="none", smooth_method="none")),
        ("chrF", sacrebleu.CHRF()),
    ],
)
def test_a_resample_is_the_public_score_of_the_drawn_sentences(kind, theirs):
    """This holds the private methods of sacrebleu that resampling calls."""
    outputs, references = map(np.array, noisy_copies(0, count=20))
    rng = np.random.default_rng(0)
    draws = [range(20), *(rng.choice(20, 20) for _ in range(3))]
    scores = [
        theirs.corpus_score([*outputs[i]], [[*references[i]]]).score for i in draws
    ]
    assert resampled(kind, outputs, references)[:4] == pytest.approx(scores)


def test_columns_are_scored_and_tokens_or_unequal_lists_are_refused():
    table = pd.DataFrame(dict(zip("ab", noisy_copies(0), strict=True)))[5:]
    assert course_bleu(table.a, table.b) == course_bleu([*table.a], [*table.b])
    text = "A dog runs in a park."
    with pytest.raises(UserError, match="are tokens"):
        course_bleu([text], [course_tokens(text)])
    for texts, references in (["a", "b"], ["a"]), (text, text):
        with pytest.raises(UserError, match="list of sentences"):
            course_bleu(texts, references)


def test_tokens_word_by_word_are_those_of_the_whole_sentence(multi30k):
    for _, text in multi30k.validation + multi30k.test:
        assert course_tokens(text) == " ".join(tokenize(text, "en")).split()
