"""From text to tokens and ids, and back: the official starter's words, or subwords."""

import io
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self

import regex
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from helpers.errors import UserError

SPECIALS = ("<unk>", "<pad>", "<sos>", "<eos>")
UNK, PAD, SOS, EOS = range(4)
MAX_CHARACTERS = 1000  # in a sentence: four times Multi30k's longest caption
# Marks such as soft hyphens, but not the joiners that Arabic and Indic scripts need.
INVISIBLE = regex.compile(r"(?<![\u0600-\u0dff])\p{Cf}|[^\P{Cf}\u200c\u200d]")


class Pair(NamedTuple):
    """A sentence and its translation."""

    source: str
    target: str


def normalise(text: str) -> str:
    """Drop invisible marks such as soft hyphens, compose umlauts, and single spaces."""
    visible = text if text.isprintable() else INVISIBLE.sub("", text)
    return " ".join(unicodedata.normalize("NFC", visible).split())


@cache
def spacy_language(code: str) -> Any:
    """spaCy's rules for a language, or its general ones. They need no download."""
    import spacy  # slow to import, and subwords don't need it

    try:
        return spacy.blank(code)
    except ImportError:  # it lacks the language, or a package for it, as for Japanese
        return spacy.blank("xx")


@lru_cache(maxsize=500_000)  # room for all of Tatoeba, so a corpus is tokenised once
def cased_tokens(text: str, language: str) -> tuple[str, ...]:
    """spaCy's tokens. They are interned, so the cache holds each word once."""
    tokens = spacy_language(language).tokenizer(text)
    return tuple(sys.intern(token.text) for token in tokens)


def tokenize(text: str, language: str) -> list[str]:
    """Lower-cased spaCy tokens, as in the starter."""
    return list(map(str.lower, cased_tokens(text, language)))


def detokenize(tokens: Iterable[str]) -> str:
    """Join English tokens as a person would type them."""
    text = " ".join(" ".join(tokens).split())
    text = re.sub(r'" (.*?) "', r'"\1"', text)  # "free hugs"
    text = re.sub(r"(?<=\w) ([-/]) (?=\w)", r"\1", text)  # t-shirt
    text = re.sub(
        r" (?=[.,;:!?%)](?!\d)"  # before punctuation, but not before .5
        r"|(?:n['’]t|['’](?:s|re|ve|ll|d|m))\b)",  # don't, man's
        "",
        text,
    )
    text = re.sub(r"(?<=s) (?=['’] )|(?<=[($#]) ", "", text)  # boys' ball, $5
    return text[:1].upper() + text[1:]


class Vocabulary:
    """Words and their ids, with the calls that the starter makes on torchtext's.

    Tokens are in lower case. Only `decode` uses the capitals of their `spellings`.
    """

    def __init__(self, spellings: Iterable[str], language: str) -> None:
        self.spellings = list(spellings)
        self.language = language
        self._tokens = [spelling.lower() for spelling in self.spellings]
        self._indices = {token: index for index, token in enumerate(self._tokens)}
        self._default = UNK

    @classmethod
    def build(cls, sentences: Iterable[str], language: str, min_freq: int = 2) -> Self:
        """The specials, then words by falling frequency, ties in code-point order."""
        texts = list(sentences)
        counts = Counter(word for text in texts for word in tokenize(text, language))
        rows = (cased_tokens(text, language) for text in texts)
        # A first word's capital says nothing of its spelling.
        inside = Counter(word for row in rows for word in row[1:])
        usual = {word.lower(): word for word, _ in reversed(inside.most_common())}
        words = sorted(counts, key=lambda word: (-counts[word], word))
        kept = [usual.get(word, word) for word in words if counts[word] >= min_freq]
        return cls([*SPECIALS, *kept], language)

    def tokenize(self, text: str) -> list[str]:
        """The text's tokens, between <sos> and <eos>."""
        return ["<sos>", *tokenize(text, self.language), "<eos>"]

    def encode(self, text: str) -> list[int]:
        """The text's ids, between those of <sos> and <eos>."""
        return self.lookup_indices(self.tokenize(text))

    def decode(self, ids: Iterable[int]) -> str:
        """Readable text, with each word's usual capitals."""
        return detokenize(self.spellings[i] for i in ids if i not in (PAD, SOS, EOS))

    def __len__(self) -> int:
        return len(self._tokens)

    def __contains__(self, token: str) -> bool:
        return token in self._indices

    def __getitem__(self, token: str) -> int:
        return self._indices.get(token, self._default)

    def set_default_index(self, index: int) -> None:
        """Give unknown tokens this id. At first it is that of <unk>."""
        self._default = index

    def lookup_indices(self, tokens: Iterable[str]) -> list[int]:
        """Each token's id."""
        return [self._indices.get(token, self._default) for token in tokens]

    def lookup_tokens(self, indices: Iterable[int]) -> list[str]:
        """Each id's token."""
        return [self._tokens[index] for index in indices]

    def get_itos(self) -> list[str]:
        """All the tokens, in the order of their ids."""
        return list(self._tokens)

    def get_stoi(self) -> dict[str, int]:
        """All the ids, by token."""
        return dict(self._indices)


@lru_cache(maxsize=8)
def learn_pieces(texts: tuple[str, ...], size: int) -> bytes:
    """A model of at most `size` pieces, by byte-pair encoding, the specials first."""
    least = len(set(" ").union(*texts)) + len(SPECIALS)
    if size < least:
        raise UserError(f"subwords={size} is too few: the characters need {least}.")
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        hard_vocab_limit=False,  # a small corpus may have fewer pieces
        character_coverage=1.0,  # every character is kept,
        normalization_rule_name="identity",  # and as it was typed
        unk_id=UNK,
        pad_id=PAD,
        bos_id=SOS,
        eos_id=EOS,
        unk_surface="<unk>",
        bos_piece="<sos>",
        eos_piece="<eos>",
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


class Subwords:
    """Stands in for a `Vocabulary`: SentencePiece's pieces of both languages' text."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._pieces = SentencePieceProcessor(model_proto=model)

    def tokenize(self, text: str) -> list[str]:
        """The text's pieces, with their capitals, between <sos> and <eos>."""
        pieces = self._pieces.encode(normalise(text), out_type=str)
        return ["<sos>", *pieces, "<eos>"]

    def encode(self, text: str) -> list[int]:
        """The text's ids, between those of <sos> and <eos>."""
        return [SOS, *self._pieces.encode(normalise(text)), EOS]

    def decode(self, ids: Iterable[int]) -> str:
        """Readable text."""
        return normalise(self._pieces.decode(list(ids)))

    def lookup_tokens(self, indices: Iterable[int]) -> list[str]:
        """Each id's piece."""
        return self._pieces.id_to_piece(list(indices))

    def __len__(self) -> int:
        return len(self._pieces)

    def __getitem__(self, piece: str) -> int:
        return self._pieces[piece]
