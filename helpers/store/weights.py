"""A translator on disk: its vocabularies, and its weights in float16 or in 8 bits."""

import hashlib
import json
from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from helpers.store import disk
from helpers.store.record import Record
from helpers.text import Subwords, Vocabulary
from helpers.translator import Translator

VOCABULARIES, WEIGHTS = "vocabularies.json", "weights.safetensors"
SCALE = ":scale"


def pack(weights: dict[str, Tensor], bits: int = 16) -> bytes:
    """In 8 bits or fewer, a matrix's row is whole numbers, and the scale that they count in."""
    packed = dict(weights)
    for name, matrix in weights.items():
        if bits <= 8 and matrix.dim() == 2 and matrix.dtype == torch.float16:
            largest = matrix.float().abs().amax(dim=1, keepdim=True)
            packed[name + SCALE] = scale = (largest / (2 ** (bits - 1) - 1)).clamp(min=1e-12)
            packed[name] = (matrix / scale).round().to(torch.int8)
    return safetensors.torch.save(packed)


def unpack(data: bytes) -> dict[str, Tensor]:
    packed = safetensors.torch.load(data)
    return {
        name: (tensor * packed[name + SCALE]).half() if name + SCALE in packed else tensor
        for name, tensor in packed.items()
        if not name.endswith(SCALE)
    }


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def vocabularies_checksum(folder: Path) -> str:
    """Of the contents, so that a checkout's line ends don't matter."""
    return checksum(json.dumps(disk.read_json(folder / VOCABULARIES)).encode())


def save(folder: Path, translator: Translator, bits: int = 16) -> str:
    """Store the vocabularies and weights, round the model to them, and give their checksum."""
    stored: dict[str, object] = {}
    for side, vocabulary in ("source", translator.source), ("target", translator.target):
        if isinstance(vocabulary, Subwords):
            stored["subwords"] = b64encode(vocabulary.model).decode()
        else:
            stored[side] = {"language": vocabulary.language, "spellings": vocabulary.spellings}
    disk.write_json(folder / VOCABULARIES, stored)
    data = pack(translator.model.half_weights(), bits)
    translator.model.set_weights(unpack(data))
    disk.write(folder / WEIGHTS, data)
    return checksum(data)


def read(folder: Path, record: Record) -> tuple[dict[str, Tensor], Any, Any]:
    """The weights and both vocabularies, once their checksums are the record's."""
    with disk.reading(folder / WEIGHTS):
        if checksum(data := (folder / WEIGHTS).read_bytes()) != record.weights_sha256:
            raise ValueError("not the recorded checksum")
    with disk.reading(folder / VOCABULARIES):
        if record.vocabularies_sha256 not in (None, vocabularies_checksum(folder)):
            raise ValueError("not the recorded checksum")
        stored = disk.read_json(folder / VOCABULARIES)
        if "subwords" in stored:
            return unpack(data), (pieces := Subwords(b64decode(stored["subwords"]))), pieces
        return unpack(data), Vocabulary(**stored["source"]), Vocabulary(**stored["target"])
