"""One SentencePiece vocabulary for both languages, on cased raw text."""

import io
from collections.abc import Iterable
from typing import Self

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from helpers.errors import UserError
from helpers.text import EOS, PAD, SOS, SPECIALS, UNK, normalise


class Subwords:
    """Stands in for a `Vocabulary`. Only a character that training never saw is unknown."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._pieces = SentencePieceProcessor(model_proto=model)

    @classmethod
    def build(cls, sentences: Iterable[str], size: int) -> Self:
        """At most `size` pieces by byte-pair encoding, with the starter's four specials first."""
        texts = [normalise(sentence) for sentence in sentences]
        if size < (least := len(set(" ").union(*texts)) + len(SPECIALS)):
            raise UserError(f"subwords={size} is too few: the characters alone need {least}.")
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            unk_id=UNK,
            pad_id=PAD,
            bos_id=SOS,
            eos_id=EOS,
            bos_piece=SPECIALS[SOS],
            eos_piece=SPECIALS[EOS],
            unk_surface=SPECIALS[UNK],
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def tokenize(self, text: str) -> list[str]:
        """The pieces of `text`, between <sos> and <eos>. A word starts with ▁."""
        return [SPECIALS[SOS], *self._pieces.encode(normalise(text), out_type=str), SPECIALS[EOS]]

    def encode(self, text: str) -> list[int]:
        return [SOS, *self._pieces.encode(normalise(text)), EOS]

    def decode(self, ids: Iterable[int]) -> str:
        return normalise(self._pieces.decode(list(ids)))

    def unknown(self, text: str) -> list[str]:
        return [piece for piece in self.tokenize(text) if self._pieces.piece_to_id(piece) == UNK]

    def lookup_tokens(self, indices: Iterable[int]) -> list[str]:
        return [self._pieces.id_to_piece(index) for index in indices]

    def __len__(self) -> int:
        return len(self._pieces)
