"""Released names that the project itself no longer needs. `released.MOVED` serves them."""

from pathlib import Path

from torch import Tensor

from helpers.data.files import members, read_bytes, text_lines
from helpers.data.importing import split_of
from helpers.data.tables import Rows, delimited, rows_of
from helpers.parts import AppendixDecoder, BothEnds
from helpers.rnnsearch import Decoder, State


class EndsDecoder(Decoder):
    def start(self, h: Tensor, padding: Tensor) -> State:
        return State(BothEnds.of(self.Ws, h, padding), h, self.attention.Ua(h), padding)  # type: ignore[arg-type]


class EndsAppendixDecoder(EndsDecoder, AppendixDecoder):
    pass


DECODERS = {
    (True, "current"): Decoder,
    (True, "previous"): AppendixDecoder,
    (False, "current"): EndsDecoder,
    (False, "previous"): EndsAppendixDecoder,
}


def filled_lines(path: Path) -> dict[int, str]:
    [data] = members(path).values() if path.suffix.lower() == ".zip" else [read_bytes(path)]
    return {n: line for n, line in enumerate(text_lines(data, path), start=1) if line.strip()}


def tab_separated(path: Path) -> Rows:
    [data] = members(path).values()
    return delimited(data, path)


def data_files(folder: Path) -> list[tuple[str, Path, Rows]]:
    files = members(folder).items()
    return [(split_of(name) or "train", folder / name, rows_of(data, name)) for name, data in files]
