"""Train a model in a folder, with checkpoints; then store it, and score it as it is stored."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from helpers import hardware
from helpers.batching import chunks, collate
from helpers.building import build_model
from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.errors import UserError
from helpers.metrics import by_source, course_bleus
from helpers.store import checkpoints, identity
from helpers.store.record import Outputs, Record, save_translator, vocabularies_checksum
from helpers.text import EOS, SOS, UNK, Pair, Subwords, Vocabulary
from helpers.training import Progress, Trainer
from helpers.translator import Translator, evaluating

DECODINGS: Any = {"greedy": {"beam": 1}, "beam": {}, "beam_with_unk": {"allow_unk": True}}


def new_translator(config: Config, corpus: Corpus) -> Translator:
    source: Any
    if config.subwords:
        source = target = Subwords.build(chain(*corpus.train), config.subwords)
    else:
        sides = zip(zip(*corpus.train, strict=True), corpus.languages, strict=True)
        source, target = (Vocabulary.build(*side, config.min_freq) for side in sides)
    torch.manual_seed(config.seed)
    model = build_model(config, len(source), len(target))
    return Translator(model.to(hardware.default_device()), source, target)


def new_trainer(config: Config, corpus: Corpus) -> Trainer:
    return Trainer(config, new_translator(config, corpus), corpus)


def fit(trainer: Trainer, saves: checkpoints.Checkpoints, key: str) -> int:
    """Train to the end, and leave the model at its best. Gives the update that it resumed from."""
    start, saved_at = saves.resume(trainer, key), time.monotonic()
    least = checkpoints.DRIVE_SECONDS * saves.on_drive
    with progress_bar("Training", trainer.total_updates, start) as bar, _held_interrupts() as asked:
        while not trainer.finished:
            if (point := trainer.step()) and point.greedy_bleu is not None:
                bar.write(str(point))
            bar.update()
            is_due = time.monotonic() - saved_at >= max(trainer.config.checkpoint_seconds, least)
            if (stop := asked.is_set()) or is_due or trainer.finished:
                saves.save(trainer, key)
                saved_at = time.monotonic()
            if stop:
                saved = f"saved at update {trainer.progress.updates:,} of {trainer.total_updates:,}"
                raise KeyboardInterrupt(f"Interrupted, and {saved}. Run it again to go on.")
    trainer.model.set_weights(trainer.best_weights)
    return start


def store(
    config: Config, corpus: Corpus, made: Translator, progress: Progress, folder: Path, bits: int
) -> Record:
    """Save the weights, and make the record of what they compute on the validation split."""
    checksum = save_translator(folder, made, bits)
    valid, references = outputs(made, corpus.validation, "beam"), by_source(corpus.validation)[1]
    bleu = course_bleus(valid.translations["beam"], references, corpus.languages[1], 0).item()
    size = sum(weight.numel() for weight in made.model.parameters())
    what = identity.labelled(config), corpus.name, corpus.digest
    record = Record(*what, size, checksum, progress, bleu, valid, languages=corpus.languages)
    measures: Any = {"probe": probe(made), "attended": attended(made, corpus.validation)}
    return replace(record, vocabularies_sha256=vocabularies_checksum(folder), **measures)


def outputs(translator: Translator, pairs: Sequence[Pair], *kinds: str) -> Outputs:
    sources = by_source(pairs)[0]
    with progress_bar("Scoring", len(sources) * len(kinds)) as bar:
        texts = {k: translator.translate(sources, **DECODINGS[k], done=bar.update) for k in kinds}
        return Outputs(translator.loss(translator.encode(pairs)), texts)


def attended(translator: Translator, pairs: Sequence[Pair]) -> dict[str, Any] | None:
    """Each reference word's most attended source word, marks aside, and the mean peak weight."""
    if isinstance(translator.source, Subwords) or not all(map(all, pairs)):
        return None
    peaks, positions = [], []
    with evaluating(translator.model):
        for batch in chunks(translator.encode(pairs), 64):
            maps = translator.model.attention_maps(*collate(batch, translator.device))
            for (source, target), padded in zip(batch, maps["alignment"].cpu(), strict=True):
                alpha = padded[: len(target) - 2, : len(source)]
                peaks.append(alpha.amax(-1))
                positions.append(" ".join(map(str, alpha[:, 1:-1].argmax(-1).tolist())))
    return {"peak": torch.cat(peaks).mean().item(), "positions": positions}


def probe(translator: Translator) -> float:
    """A number that needs no corpus, and that moves if the model computes something else."""
    words = range(EOS + 1, min(12, len(translator.source), len(translator.target)))
    return translator.loss([([SOS, *words, UNK, EOS], [SOS, *reversed(words), EOS])])


def progress_bar(doing: str, total: int, done: int = 0) -> tqdm:
    return tqdm(desc=doing, total=total, initial=done, file=sys.stdout, mininterval=1, leave=False)


@contextmanager
def enough_memory(config: Config) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        advice = f"Lower batch_size ({config.batch_size}) or the sizes, or restart the runtime."
        raise UserError(f"The GPU ran out of memory. {advice}") from None


@contextmanager
def _held_interrupts() -> Iterator[threading.Event]:
    """A first Ctrl-C only sets the event, so that no update is left half made. A second acts."""
    asked, usual = threading.Event(), signal.getsignal(signal.SIGINT)
    with ExitStack() as afterwards:
        if threading.current_thread() is threading.main_thread() and callable(usual):
            afterwards.callback(signal.signal, signal.SIGINT, usual)
            signal.signal(signal.SIGINT, lambda *a: usual(*a) if asked.is_set() else asked.set())
        yield asked
