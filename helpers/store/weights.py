"""A translator on disk: its vocabularies, and its weights in float16 or in 8 bits."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from helpers.store import disk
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


def save_translator(folder: Path, translator: Translator, bits: int = 16) -> str:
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


def read_weights(folder: Path, expected: str) -> dict[str, Tensor]:
    with disk.reading(folder / WEIGHTS):
        if checksum(data := (folder / WEIGHTS).read_bytes()) != expected:
            raise ValueError("not the recorded checksum")
        return unpack(data)


def read_vocabularies(folder: Path, expected: str | None) -> Sequence[Vocabulary | Subwords]:
    with disk.reading(folder / VOCABULARIES):
        if expected and vocabularies_checksum(folder) != expected:
            raise ValueError("not the recorded checksum")
        stored = disk.read_json(folder / VOCABULARIES)
        if "subwords" in stored:
            return [Subwords(b64decode(stored["subwords"]))] * 2
        return [Vocabulary(**stored[side]) for side in ("source", "target")]
