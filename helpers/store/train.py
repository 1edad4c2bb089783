"""Make a run's folder: train a model in it, with checkpoints, or combine finished ones."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import chain, count
from pathlib import Path

import torch
from tqdm import tqdm

from helpers import hardware
from helpers.building import build_model
from helpers.config import Config
from helpers.data.corpus import Corpus
from helpers.errors import Interrupted, UserError
from helpers.metrics import by_source, course_bleu
from helpers.store import checkpoints, disk, probes
from helpers.store.record import Outputs, Record
from helpers.store.runs import SPELLINGS, Run, as_one, made_by_this_code, save_fingerprint
from helpers.store.settings import check_size
from helpers.store.weights import save_translator, vocabularies_checksum
from helpers.text import Pair, Subwords, Vocabulary
from helpers.training import Progress, Trainer
from helpers.translator import Translator
from helpers.typed.spelling import Spelling


def new_translator(config: Config, corpus: Corpus) -> Translator:
    """Vocabularies from the training split, and a freshly seeded model on the best device."""
    source, target = _vocabularies(config, corpus)
    check_size(config, len(source), len(target))
    probes.check(config)
    torch.manual_seed(config.seed)
    model = build_model(config, len(source), len(target))
    return Translator(model.to(hardware.default_device()), source, target)


def new_trainer(config: Config, corpus: Corpus, lessons: Sequence[Pair] = ()) -> Trainer:
    taught = replace(corpus, train=(*corpus.train, *lessons))
    return Trainer(config, new_translator(config, corpus), taught)


def _vocabularies(config: Config, corpus: Corpus) -> Sequence[Vocabulary | Subwords]:
    if config.subwords:
        return [Subwords.build(chain(*corpus.train), config.subwords)] * 2
    sides = zip(zip(*corpus.train, strict=True), corpus.languages, strict=True)
    return [Vocabulary.build(text, language, config.min_freq) for text, language in sides]


def folder_of(config: Config, corpus: Corpus, runs: Path) -> Path:
    """runs/KEY; or KEY-2 and so on, if that is taken by a run of other code."""
    key = config.key(corpus.digest)
    folders = (runs / (key if n == 1 else f"{key}-{n}") for n in count(1))
    return next(folder for folder in folders if made_by_this_code(folder, config))


def train(
    config: Config,
    corpus: Corpus,
    runs: Path,
    parent: Run | None = None,
    lessons: Sequence[Pair] = (),
) -> Run:
    """Train in a folder of `runs`, from its last checkpoint if it has one."""
    hardware.keep_freed_memory()
    folder, key = folder_of(config, corpus, runs), config.key(corpus.digest)
    with enough_memory(config):
        trainer = new_trainer(config, corpus, lessons)
        if parent:
            _start_from(parent, trainer, corpus)
        if left_out := len(trainer.corpus.train) - len(trainer.examples):
            print(f"Leaving out {left_out:,} training pairs of over {config.max_length} tokens.")
        with disk.locked(folder):
            checkpoints.resume(trainer, folder, key)
            resumed_from = trainer.progress.updates
            if not resumed_from:
                save_fingerprint(folder, config)
            _fit(trainer, folder, key)
            trainer.model.set_weights(trainer.best_weights)
            own = trainer.progress
            progress = _joined(parent.record.progress, own) if parent else own
            record = _finish(config, corpus, trainer.translator, progress, folder)
    return Run(folder, record, trained_now=True, resumed_from=resumed_from)


def _start_from(parent: Run, trainer: Trainer, corpus: Corpus) -> None:
    parent.check_corpus(corpus)
    weights = parent.translator.model.state_dict()
    try:
        trainer.model.load_state_dict(weights)
    except RuntimeError:
        raise UserError(
            f"The parent {parent.id} has other sizes or parts. Keep its own, or set parent=None."
        ) from None


def combine(members: Sequence[Run], corpus: Corpus, runs: Path) -> Run:
    """The ensemble of finished runs, in a folder of `runs` that holds all their weights."""
    config = Config(members=tuple(member.record.config for member in members))
    folder = folder_of(config, corpus, runs)
    progress = _total([member.record.progress for member in members])
    translator = as_one([member.translator for member in members])
    with disk.locked(folder):
        record = _finish(config, corpus, translator, progress, folder)
    return Run(folder, record, trained_now=any(member.trained_now for member in members))


@contextmanager
def enough_memory(config: Config) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise UserError(
            f"The GPU ran out of memory. Lower batch_size, which is {config.batch_size}, or the "
            "model's sizes. If they have fitted before, restart the runtime and run again."
        ) from None


@contextmanager
def _held_interrupts() -> Iterator[threading.Event]:
    """A first Ctrl-C only sets the event, so that no update is left half made. A second acts."""
    asked, usual = threading.Event(), signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield asked
        return
    signal.signal(signal.SIGINT, lambda *why: usual(*why) if asked.is_set() else asked.set())
    try:
        yield asked
    finally:
        signal.signal(signal.SIGINT, usual)


def _fit(trainer: Trainer, folder: Path, key: str) -> None:
    """Train to the end, with progress and checkpoints."""
    progress, saved_at = trainer.progress, time.monotonic()
    least = checkpoints.DRIVE_SECONDS if checkpoints.on_drive(folder) else 0
    interval = max(trainer.config.checkpoint_seconds, least)
    style = {"unit": "update", "file": sys.stdout, "mininterval": 1, "leave": False}
    bar = tqdm(total=trainer.total_updates, initial=progress.updates, **style)
    with bar, _held_interrupts() as interrupted:
        while not trainer.finished:
            point = trainer.step()
            bar.update()
            if point and point.greedy_bleu is not None:
                bar.write(
                    f"{folder.name}  epoch {point.epoch:2.0f}  "
                    f"training loss {point.train_loss:.3f}  "
                    f"validation loss {point.valid_loss:.3f}  greedy BLEU {point.greedy_bleu:4.1f}"
                )
            stop = interrupted.is_set()
            if stop or trainer.finished or time.monotonic() - saved_at >= interval:
                saved_at, content = time.monotonic(), {"key": key, "trainer": trainer.state_dict()}
                checkpoints.write_checkpoint(folder, progress.updates, content)
                hardware.return_freed_memory()
            if stop:
                raise Interrupted(
                    f"Interrupted, and saved at update {progress.updates:,} of "
                    f"{trainer.total_updates:,}. Run the same cell or command again to go on."
                )


def _finish(
    config: Config, corpus: Corpus, translator: Translator, progress: Progress, folder: Path
) -> Record:
    """Store a model, score it as stored, and put it in the checkpoints' place."""
    checksum = save_translator(folder, translator, config.weight_bits)
    sources, references = by_source(corpus.validation)
    translations = translator.translate(sources)
    loss = translator.loss(translator.encode(corpus.validation))
    save_fingerprint(folder, config)
    disk.write_json(folder / SPELLINGS, asdict(Spelling.learn(corpus)))
    record = Record(
        config=config,
        corpus=corpus.name,
        corpus_digest=corpus.digest,
        languages=corpus.languages,
        parameters=sum(weight.numel() for weight in translator.model.parameters()),
        weights_sha256=checksum,
        vocabularies_sha256=vocabularies_checksum(folder),
        progress=progress,
        valid_bleu=course_bleu(translations, references, corpus.languages[1]).value,
        validation=Outputs(loss, {"beam": translations}),
    )
    record.save(folder)
    checkpoints.retire(folder)
    return record


def _joined(first: Progress, then: Progress) -> Progress:
    end = first.curve[-1]
    later = [
        replace(
            p,
            update=end.update + p.update,
            epoch=end.epoch + p.epoch,
            seconds=end.seconds + p.seconds,
        )
        for p in then.curve[1:]
    ]
    return replace(_total([first, then]), curve=first.curve + later)


def _total(parts: Sequence[Progress]) -> Progress:
    return Progress(
        sum(part.updates for part in parts),
        sum(part.target_tokens for part in parts),
        sum(part.train_seconds for part in parts),
        list(dict.fromkeys(name for part in parts for name in part.hardware)),
    )
