"""From text to the official starter's tokens and ids, and back to readable text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Self

import spacy
from spacy.language import Language

from helpers.errors import UserError

SPECIALS = ("<unk>", "<pad>", "<sos>", "<eos>")
UNK, PAD, SOS, EOS = range(4)
MAX_CHARACTERS = 1000  # in a sentence; the longest Multi30k caption has a quarter of that

# Any character outside ASCII, but the joiners that Arabic and Indic scripts spell with.
UNSPELT = re.compile(r"[^\x00-\x7f\u200c\u200d]|(?<![\u0600-\u0dff])[\u200c\u200d]")


def normalise(text: str) -> str:
    """Drop invisible marks (byte-order, soft hyphen), compose umlauts, and single the spaces."""
    if not text.isprintable():
        text = UNSPELT.sub(lambda m: "" if unicodedata.category(m[0]) == "Cf" else m[0], text)
    return " ".join(unicodedata.normalize("NFC", text).split())


@cache
def _language(code: str) -> Language:
    try:
        return spacy.blank(code)
    except (ImportError, AttributeError):
        raise UserError(
            f"spaCy has no tokeniser here for the language {code!r}. Give a code such as de, en or "
            "es, or xx for any language that puts spaces between its words."
        ) from None


def language_name(code: str) -> str:
    return type(_language(code)).__name__


def _cased_tokens(text: str, language: str) -> list[str]:
    return [token.text for token in _language(language).tokenizer(text)]


def tokenize(text: str, language: str) -> list[str]:
    """Lower-cased spaCy tokens, as in the starter."""
    return [token.lower() for token in _cased_tokens(text, language)]


def detokenize(tokens: Iterable[str]) -> str:
    """Join English tokens as a person would type them."""
    text = " ".join(" ".join(tokens).split())
    text = re.sub(r'" (.*?) "', r'"\1"', text)
    text = re.sub(r"(?<=\w) ([-/]) (?=\w)", r"\1", text)
    text = re.sub(r" (?=[.,;:!?%)](?!\d)|(?:n['’]t|['’](?:s|re|ve|ll|d|m))\b)", "", text)
    text = re.sub(r"(?<=s) (?=['’] )|(?<=[($#]) ", "", text)
    return text[:1].upper() + text[1:]


class Vocabulary:
    """A word vocabulary with the calls that the starter makes on torchtext's.

    It is built from each word's usual spelling ("Asian"), which only `decode` uses: everywhere
    else a token is lower-case.
    """

    def __init__(self, spellings: Sequence[str], language: str) -> None:
        self.spellings = list(spellings)
        self.language = language
        self._tokens = [spelling.lower() for spelling in spellings]
        self._indices = {token: index for index, token in enumerate(self._tokens)}
        self._default = UNK

    @classmethod
    def build(cls, sentences: Iterable[str], language: str, min_freq: int = 2) -> Self:
        """The specials, then words by falling frequency, with ties in code-point order."""
        counts: Counter[str] = Counter()
        inside: Counter[str] = Counter()  # a first word's capital says nothing about its spelling
        for sentence in sentences:
            tokens = _cased_tokens(sentence, language)
            counts.update(token.lower() for token in tokens)
            inside.update(tokens[1:])
        usual = {spelling.lower(): spelling for spelling, _ in reversed(inside.most_common())}
        kept = [word for word, count in counts.items() if count >= min_freq]
        kept.sort(key=lambda word: (-counts[word], word))
        return cls([*SPECIALS, *(usual.get(word, word) for word in kept)], language)

    def tokenize(self, text: str) -> list[str]:
        """The tokens of `text`, between <sos> and <eos>."""
        return [SPECIALS[SOS], *tokenize(text, self.language), SPECIALS[EOS]]

    def encode(self, text: str) -> list[int]:
        return self.lookup_indices(self.tokenize(text))

    def decode(self, ids: Iterable[int]) -> str:
        return detokenize(self.spellings[i] for i in ids if i not in (PAD, SOS, EOS))

    def unknown(self, text: str) -> list[str]:
        return [token for token in self.tokenize(text) if token not in self]

    def __len__(self) -> int:
        return len(self._tokens)

    def __contains__(self, token: str) -> bool:
        return token in self._indices

    def __getitem__(self, token: str) -> int:
        return self._indices.get(token, self._default)

    def set_default_index(self, index: int) -> None:
        self._default = index

    def lookup_indices(self, tokens: Iterable[str]) -> list[int]:
        return [self[token] for token in tokens]

    def lookup_tokens(self, indices: Iterable[int]) -> list[str]:
        return [self._tokens[index] for index in indices]

    def get_itos(self) -> list[str]:
        return list(self._tokens)

    def get_stoi(self) -> dict[str, int]:
        return dict(self._indices)
