"""Tables of systems' scores, and of what can be measured about each of their translations."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from helpers.data.corpus import Corpus
from helpers.metrics import by_source, chrfs, course_bleu, course_tokens, sacre_bleu
from helpers.store.runs import Run
from helpers.text import spacy_language


def summary(runs: Sequence[Run], corpus: Corpus) -> pd.DataFrame:
    """Each run's scores on the test split."""
    references, searches, rows = by_source(corpus.test)[1], ("greedy", "beam"), []
    for run in runs:
        texts = run.test_outputs(corpus).translations
        greedy, beam = (course_bleu(texts[k], references, corpus.languages[1]) for k in searches)
        others = (
            sacre_bleu(texts["beam"], references).value,
            chrfs(texts["beam"], references).item(),
        )
        rows.append((run.name, run.record.parameters, beam, greedy.value, *others))
    scores = ["course BLEU", "with greedy search", "sacreBLEU", "chrF"]
    return pd.DataFrame(rows, columns=["system", "parameters", *scores])


def sentences(run: Run, corpus: Corpus, split: str = "test") -> pd.DataFrame:
    """A row per source: its translation, and the content words that differ from a reference's."""
    outputs = run.test_outputs(corpus) if split == "test" else run.record.validation
    language, rows = corpus.languages[1], []
    stop_words = spacy_language(language).Defaults.stop_words

    def content(words: Iterable[str]) -> list[str]:
        return [word for word in words if word.isalpha() and word not in stop_words]

    texts = zip(*by_source(corpus.splits[split]), outputs.translations["beam"], strict=True)
    for source, references, text in texts:
        score, reference = max((chrfs([text], [each]).item(), each) for each in references)
        wanted, got = (Counter(course_tokens(each, language)) for each in (reference, text))
        repeated = content(word for word in got if got[word] > max(1, wanted[word]))
        rows.append((source, reference, text, score, content(wanted - got), repeated))
    columns = ["source", "reference", "model", "chrF", "missing", "repeated"]
    return pd.DataFrame(rows, columns=columns)
