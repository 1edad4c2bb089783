"""The scores and the errors of finished runs, or of translators trained anywhere."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
from sacrebleu import sentence_chrf

from helpers import records
from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.files import Folder
from helpers.metrics import by_source, course_bleus, course_tokens, interval, resampled
from helpers.runs import Run, named
from helpers.systems import BASE
from helpers.text import Vocabulary, spacy_language
from helpers.translator import Translator

System = Run | Translator
FEWEST = 30  # sentences for an interval: resampling fewer makes it far too narrow


def outputs(
    system: System, corpus: Corpus, split: str, *searches: str
) -> records.Outputs:
    """Its loss and translations on a held-out split: as stored, or else made now."""
    if split not in ("validation", "test"):
        raise UserError(f"The split is 'validation' or 'test', not {split!r}.")
    if isinstance(system, Run):
        record = system.record
        if corpus.held_out != record.held_out and corpus.digest != record.corpus_digest:
            raise UserError(
                f"{system.name} has the held-out sentences of {record.corpus}."
            )
        if getattr(record, split):
            return getattr(record, split)
    return records.outputs(system.translator, corpus.splits[split], ["beam", *searches])


def with_interval(name: str, scores: np.ndarray) -> dict[str, float]:
    """A score and its interval as three plain columns, which `show_table` joins."""
    return dict(
        zip([name, f"{name} low", f"{name} high"], interval(scores), strict=True)
    )


def stutters(texts: Iterable[str]) -> int:
    """How many of the texts have a token twice in a row."""
    rows = map(course_tokens, texts)
    return sum(any(map(str.__eq__, tokens, tokens[1:])) for tokens in rows)


def summary(systems: Iterable[System], corpus: Corpus) -> pd.DataFrame:
    """Each one's scores on the test split.

    Loss and perplexity are per token, so they compare only models of one vocabulary.
    """
    _, references = by_source(corpus.test)
    language = corpus.languages[1]
    rows = []
    for system in systems:
        made = outputs(system, corpus, "test", "greedy")
        beam = made.translations["beam"]
        greedy = made.translations["greedy"]
        rows.append(
            {
                "system": system.name,
                "parameters": system.parameters,
                **with_interval(
                    "course BLEU", course_bleus(beam, references, language)
                ),
                "with greedy search": course_bleus(greedy, references, language)[0],
                "sacreBLEU": resampled("sacreBLEU", beam, references)[0],
                "chrF": resampled("chrF", beam, references)[0],
                "loss": made.loss,
                "perplexity": np.exp(made.loss),
                "stutters": stutters(beam),
            }
        )
    return pd.DataFrame(rows)


def sentences(system: System, corpus: Corpus, split: str = "test") -> pd.DataFrame:
    """A row for each source, with its translation and the reference nearest to that.

    "missing" has the reference's content words that the translation lacks. "repeated"
    has a content word once for every time that it is said again, beyond the reference.
    """
    texts = outputs(system, corpus, split).translations["beam"]
    rows = []
    for source, choices, text in zip(
        *by_source(corpus.splits[split]), texts, strict=True
    ):
        chrf, reference = max((_chrf(text, each), each) for each in choices)
        wanted = _content_words(reference, corpus.languages[1])
        written = _content_words(text, corpus.languages[1])
        allowed = wanted | Counter(set(written))  # any word may be said once
        repeated = list((written - allowed).elements())
        rows.append([source, reference, text, chrf, list(wanted - written), repeated])
    columns = ["source", "reference", "model", "chrF", "missing", "repeated"]
    return pd.DataFrame(rows, columns=columns)


@lru_cache(maxsize=10_000)
def _chrf(text: str, reference: str) -> float:
    return sentence_chrf(text, [reference]).score


def _content_words(text: str, language: str) -> Counter[str]:
    stop_words = spacy_language(language).Defaults.stop_words
    words = filter(str.isalpha, course_tokens(text, language))
    return Counter(word for word in words if word not in stop_words)


@dataclass(frozen=True)
class Comparison:
    """What `compare` gives. Each table is computed when it is used.

    A difference is the first model's score less the second's. Its 95% interval allows
    for the luck of the sentences, but not of the seeds, so it is no verdict.
    """

    written: dict[str, pd.DataFrame]  # `sentences`, by name
    corpus: Corpus
    split: str
    edges: list[int]

    @cached_property
    def sentences(self) -> pd.DataFrame:
        """Every source, with both translations and the difference in their chrF."""
        first, second = self.written.values()
        table = first[["source", "reference"]].copy()
        for name, rows in self.written.items():
            table[name] = rows.model
        table["chrF difference"] = first.chrF - second.chrF
        return table

    @property
    def overall(self) -> pd.DataFrame:
        """Each one's course BLEU on the whole split, and the difference."""
        return self._scores(self.sentences.source.map(lambda _: self.split), "split")

    @property
    def by_length(self) -> pd.DataFrame:
        """The same for each range of source lengths that has a sentence."""
        language = self.corpus.languages[0]
        lengths = self.sentences.source.map(
            lambda text: len(course_tokens(text, language))
        )
        labels = [f"{low + 1}–{high}" for low, high in pairwise(self.edges)]
        labels.append(f"{self.edges[-1] + 1}+")
        ranges = pd.cut(lengths, [*self.edges, np.inf], labels=labels)
        return self._scores(ranges, "source tokens")

    @property
    def by_unknown(self) -> pd.DataFrame:
        """The same with and without a source word seen less than twice in training."""
        training, _ = zip(*self.corpus.train, strict=True)
        known = Vocabulary.build(training, self.corpus.languages[0])
        kinds = self.sentences.source.map(
            lambda text: "none" if all(known.encode(text)) else "some"  # <unk> is 0
        )
        return self._scores(kinds, "unknown words")

    @property
    def repeats(self) -> pd.DataFrame:
        """How often each says a content word again, and in how many sentences."""
        counts = pd.DataFrame(
            {name: rows.repeated.map(len) for name, rows in self.written.items()}
        )
        totals = {"repeats": counts.sum(), "sentences": (counts > 0).sum()}
        return pd.DataFrame(totals).rename_axis("run")

    def wins(self, count: int = 3) -> pd.DataFrame:
        """The sentences where the first wins most by chrF, then the second's."""
        lead = self.sentences["chrF difference"]
        firsts = lead[lead > 0].nlargest(count)
        seconds = lead[lead < 0].nsmallest(count)
        return self.sentences.loc[[*firsts.index, *seconds.index]]

    def _scores(self, groups: pd.Series, title: str) -> pd.DataFrame:
        """A row of course BLEU for each group. `groups` names every sentence's."""
        _, all_references = by_source(self.corpus.splits[self.split])
        language = self.corpus.languages[1]
        rows = {}
        for label, part in self.sentences.groupby(groups, observed=True):
            references = [all_references[i] for i in part.index]
            bleus = {
                name: course_bleus(part[name], references, language)
                for name in self.written
            }
            bleus["difference"] = np.subtract(*bleus.values())  # on the same resamples
            row: dict[str, float] = {"sentences": len(part)}
            for name, scores in bleus.items():
                too_few = np.array([scores[0], np.nan])
                row |= with_interval(name, scores if len(part) >= FEWEST else too_few)
            rows[label] = row
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(title)


def compare(
    first: System,
    second: System,
    corpus: Corpus,
    split: str = "validation",
    *,
    edges: Iterable[int] = (10, 15, 20),
    names: Sequence[str] = (),
) -> Comparison:
    """Set two finished models side by side. `edges` end the ranges of lengths."""
    one, other = names or (first.name, second.name)
    if len({one, other} - {"sentences", "difference", "source", "reference"}) < 2:
        one += " (first)"  # or one column would overwrite another
        other += " (second)"
    written = {
        one: sentences(first, corpus, split),
        other: sentences(second, corpus, split),
    }
    return Comparison(written, corpus, split, sorted({0, *edges}))


def my_runs(runs: Folder = None) -> pd.DataFrame:
    """A row for each of your finished runs, oldest first."""
    rows = []
    for name, folder in named(runs).items():
        record = records.read_record(folder)
        settings = record.config.as_typed(BASE)
        rows.append([name, settings, record.corpus, record.valid_bleu, str(folder)])
    columns = ["name", "against BASE", "corpus", "validation BLEU", "folder"]
    return pd.DataFrame(rows, columns=columns)
