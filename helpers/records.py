"""The files of a finished run: its record, its weights and its vocabularies."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic.dataclasses import dataclass

from helpers import files, hardware
from helpers.batching import chunks, collate
from helpers.building import build_model
from helpers.config import Config, is_own, name_of
from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.metrics import by_source, course_bleu
from helpers.model import Embedding, Weights
from helpers.text import EOS, SOS, UNK, Pair, Subwords, Vocabulary
from helpers.training import Progress
from helpers.translator import Translator, evaluating

RECORD = "run.json"
WEIGHTS = "weights.safetensors"
VOCABULARIES = "vocabularies.json"
WIDTHS = {"greedy": 1, "beam": 5}  # of each kind of search


@dataclass(frozen=True)
class Outputs:
    """A model's work on one split."""

    loss: float
    translations: dict[str, list[str]]  # by the kind of search


@dataclass(frozen=True)
class Record:
    """What run.json holds. Its outputs are those of the weights as stored."""

    config: Config
    corpus: str
    corpus_digest: str
    parameters: int
    weights_sha256: str
    progress: Progress
    valid_bleu: float
    validation: Outputs
    test: Outputs | None = None  # of named systems only
    vocabularies_sha256: str | None = None  # since format 2
    probe: float | None = None  # since format 3
    attended: dict | None = None
    held_out: str | None = None  # since format 5
    members: tuple[str, ...] = ()  # the runs that hold a recorded ensemble's weights


def as_json(thing: Any) -> Any:
    """For `json.dumps`: a dataclass by its fields, and your own part as a label."""
    return f"{name_of(thing)}@0000000000" if callable(thing) else vars(thing)


def write_record(folder: Path, record: Record) -> None:
    """It comes last, so a folder that has one is whole."""
    files.write_json(folder / RECORD, vars(record), default=as_json)


def read_record(folder: Path, parts: Iterable[Any] = ()) -> Record:
    """Of any format, with each of `parts` in the place of its label."""
    content = files.read_json(folder / RECORD)
    by_name = {name_of(part): part for part in parts}
    with files.reading(folder / RECORD):
        content["config"] = _settings(content["config"], by_name)
        return Record(**content)


def _settings(stored: dict, parts: dict[str, Any]) -> dict:
    def part(value: Any) -> Any:
        return parts.get(name_of(value), value) if is_own(value) else value

    known = stored.keys() & Config.__dataclass_fields__  # some settings are gone
    settings = {name: part(stored[name]) for name in known}
    settings["edits"] = list(map(part, stored.get("edits", ())))
    settings["members"] = [_settings(each, parts) for each in stored["members"]]
    # Up to format 3, which had no `edits`, RNNencdec took your own attention.
    has_attention = "edits" not in stored and is_own(stored.get("attention"))
    if has_attention and stored["architecture"] == "rnnencdec":
        settings |= {"architecture": "rnnsearch", "bidirectional": False}
    return settings


def save(
    folder: Path,
    config: Config,
    corpus: Corpus,
    translator: Translator,
    progress: Progress,
    bits: int,
) -> Record:
    """Write a translator's files, and give the record of it as it is stored."""
    data = pack(translator.model.half_weights(), bits)
    translator.model.set_weights(unpack(data))
    vocabularies: dict[str, Any] = {}
    for side, each in {
        "source": translator.source,
        "target": translator.target,
    }.items():
        if isinstance(each, Subwords):
            vocabularies["subwords"] = b64encode(each.model).decode()
        else:
            vocabularies[side] = {
                "language": each.language,
                "spellings": each.spellings,
            }
    valid = outputs(translator, corpus.validation)
    _, references = by_source(corpus.validation)
    bleu = course_bleu(valid.translations["beam"], references, corpus.languages[1])

    (folder / RECORD).unlink(missing_ok=True)  # so that it never has other weights
    files.write(folder / WEIGHTS, data)
    files.write_json(folder / VOCABULARIES, vocabularies)
    return Record(
        config,
        corpus.name,
        corpus.digest,
        translator.parameters,
        sha256(data).hexdigest(),
        progress,
        bleu.value,
        valid,
        vocabularies_sha256=_checksum(vocabularies),
        probe=probe(translator),
        attended=attended(translator, corpus.validation),
        held_out=corpus.held_out,
    )


def _checksum(vocabularies: dict) -> str:
    return sha256(json.dumps(vocabularies).encode()).hexdigest()


def read_files(folder: Path, record: Record) -> tuple[bytes, dict]:
    """The packed weights and the vocabularies, if they are those of the record."""
    with files.reading(folder / WEIGHTS):
        data = (folder / WEIGHTS).read_bytes()
        if sha256(data).hexdigest() != record.weights_sha256:
            raise ValueError("it is truncated or damaged")
    with files.reading(folder / VOCABULARIES):
        vocabularies = files.read_json(folder / VOCABULARIES)
        if record.vocabularies_sha256 not in (None, _checksum(vocabularies)):
            raise ValueError("it is damaged")
    return data, vocabularies


def read_translator(folder: Path, record: Record) -> Translator:
    """What `save` was given."""
    data, stored = read_files(folder, record)
    sides: list[Any]
    if "subwords" in stored:
        sides = 2 * [Subwords(b64decode(stored["subwords"]))]
    else:
        sides = [Vocabulary(**stored["source"]), Vocabulary(**stored["target"])]
    with torch.random.fork_rng(devices=[]):
        model = build_model(record.config, *map(len, sides))
        is_before_format_5 = not record.held_out  # which scaled given embeddings too
        if is_before_format_5 and record.config.init == "modern":
            for layer in model.modules():
                if isinstance(layer, Embedding):
                    layer.store_small()
    translator = Translator(model.to(hardware.default_device()).eval(), *sides)
    weights = unpack(data)
    shapes = {(name, each.shape) for name, each in weights.items()}
    if all((name, each.shape) in shapes for name, each in model.named_parameters()):
        model.set_weights(weights)
        if not record.probe or abs(probe(translator) - record.probe) < 0.01:
            return translator
    raise UserError(
        f"The weights in {folder} are whole, but the model's code has changed. "
        "Undo the change to use them, or train anew with helpers.run."
    )


def pack(weights: Weights, bits: int) -> bytes:
    """In 8 bits or fewer, a matrix's row is whole numbers and their scale."""
    packed = dict(weights)
    for name, matrix in weights.items():
        if bits <= 8 and matrix.dim() == 2 and matrix.dtype == torch.float16:
            largest = matrix.float().abs().amax(dim=1, keepdim=True)
            scale = (largest / (2 ** (bits - 1) - 1)).clamp(min=1e-12)
            packed[name] = (matrix / scale).round().to(torch.int8)
            packed[f"{name}:scale"] = scale
    return safetensors.torch.save(packed)


def unpack(data: bytes) -> Weights:
    """What `pack` was given, as nearly as its bits allow."""
    packed = safetensors.torch.load(data)
    for name in [name for name in packed if f"{name}:scale" in packed]:
        packed[name] = (packed[name] * packed.pop(f"{name}:scale")).half()
    return packed


def outputs(
    translator: Translator, pairs: Sequence[Pair], searches: Iterable[str] = ("beam",)
) -> Outputs:
    """The loss, and by each search a translation of each distinct source."""
    sources, _ = by_source(pairs)
    texts = {name: translator.translate(sources, WIDTHS[name]) for name in searches}
    return Outputs(translator.loss(translator.encode(pairs)), texts)


def attended(translator: Translator, pairs: Sequence[Pair]) -> dict | None:
    """Each reference word's most attended source word, and the mean peak weight."""
    if isinstance(translator.source, Subwords):
        return None
    peaks = []
    positions = []
    for batch in chunks(translator.encode(pairs), 64):
        with evaluating(translator.model):
            maps = translator.model.attention_maps(*collate(batch, translator.device))
        for (source, target), padded in zip(
            batch, maps["alignment"].cpu(), strict=True
        ):
            alpha = padded[: len(target) - 2, : len(source)]
            peaks.append(alpha.amax(-1))
            favourites = alpha[:, 1:-1].argmax(-1)  # without <sos> and <eos>
            positions.append(" ".join(map(str, favourites.tolist())))
    return {"peak": torch.cat(peaks).mean().item(), "positions": positions}


def probe(translator: Translator) -> float:
    """A loss that needs no corpus, and moves if the model computes something else."""
    words = range(EOS + 1, min(12, len(translator.source), len(translator.target)))
    example = [SOS, *words, UNK, EOS], [SOS, *reversed(words), EOS]
    return translator.loss([example])
