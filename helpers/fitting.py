"""Make a run's folder: train a model in it, with checkpoints, or combine finished ones."""

import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import torch
from tqdm import tqdm

from helpers import storage
from helpers.config import Config
from helpers.corpus import Corpus, by_source
from helpers.ensemble import as_one
from helpers.hardware import default_device, keep_freed_memory
from helpers.metrics import course_bleu
from helpers.recipes import build_model
from helpers.records import Outputs, Record, Run, save_translator
from helpers.subwords import Subwords
from helpers.text import Vocabulary
from helpers.training import Progress, Trainer
from helpers.translator import Translator


def new_translator(config: Config, corpus: Corpus) -> Translator:
    """Vocabularies from the training split, and a freshly seeded model on the best device."""
    source, target = _vocabularies(config, corpus)
    torch.manual_seed(config.seed)
    model = build_model(config, len(source), len(target))
    return Translator(model.to(default_device()), source, target)


def new_trainer(config: Config, corpus: Corpus) -> Trainer:
    return Trainer(config, new_translator(config, corpus), corpus)


def _vocabularies(config: Config, corpus: Corpus) -> Sequence[Vocabulary | Subwords]:
    if config.subwords:
        return [Subwords.build(chain(*corpus.train), config.subwords)] * 2
    sides = zip(zip(*corpus.train, strict=True), corpus.languages, strict=True)
    return [Vocabulary.build(text, language, config.min_freq) for text, language in sides]


def train(config: Config, corpus: Corpus, runs: Path, parent: Run | None = None) -> Run:
    """Train in a folder of `runs`, from its last checkpoint if it has one."""
    keep_freed_memory()
    folder = runs / config.key(corpus.digest)
    with storage.locked(folder):
        trainer = new_trainer(config, corpus)
        if parent:
            trainer.model.load_state_dict(parent.translator.model.state_dict())
        if left_out := len(corpus.train) - len(trainer.examples):
            print(f"Leaving out {left_out:,} training pairs of over {config.max_length} tokens.")
        _resume(trainer, folder)
        resumed_from = trainer.progress.updates
        _fit(trainer, folder)
        if trainer.progress.best.update == 0:
            print("Training never lowered the validation loss, so the starting weights are kept.")
        trainer.model.set_weights(trainer.best_weights)
        progress = _joined(parent.record.progress, trainer.progress) if parent else trainer.progress
        record = _finish(config, corpus, trainer.translator, progress, folder)
    return Run(folder, record, trained_now=True, resumed_from=resumed_from)


def combine(members: Sequence[Run], corpus: Corpus, runs: Path) -> Run:
    """The ensemble of finished runs, in a folder of `runs` that holds all their weights."""
    config = Config(members=tuple(member.record.config for member in members))
    folder = runs / config.key(corpus.digest)
    progress = _total([member.record.progress for member in members])
    translator = as_one([member.translator for member in members])
    with storage.locked(folder):
        record = _finish(config, corpus, translator, progress, folder)
    return Run(folder, record, trained_now=any(member.trained_now for member in members))


def _resume(trainer: Trainer, folder: Path) -> None:
    if not (saved := storage.checkpoints(folder)):
        return
    outcome = "go on from the checkpoint before it" if len(saved) > 1 else "start again"
    with storage.reading(saved[-1], f"Delete it to {outcome}."):
        checkpoint = storage.read_checkpoint(saved[-1])
        if checkpoint["key"] != folder.name:
            raise ValueError(f"a checkpoint of the run {checkpoint['key']}")
        trainer.load_state_dict(checkpoint["trainer"])
    print(f"Resuming from update {trainer.progress.updates:,}.")


def _fit(trainer: Trainer, folder: Path) -> None:
    """Train to the end, with progress and checkpoints."""
    progress, saved_at = trainer.progress, time.monotonic()
    with tqdm(
        total=trainer.total_updates,
        initial=progress.updates,
        unit="update",
        file=sys.stdout,
        mininterval=1,
        leave=False,
    ) as bar:
        while not trainer.finished:
            point = trainer.step()
            bar.update()
            if point and point.greedy_bleu is not None:
                bar.write(
                    f"{folder.name}  epoch {point.epoch:2.0f}  "
                    f"training loss {point.train_loss:.3f}  "
                    f"validation loss {point.valid_loss:.3f}  greedy BLEU {point.greedy_bleu:4.1f}"
                )
            if trainer.finished or time.monotonic() - saved_at >= trainer.config.checkpoint_seconds:
                saved_at = time.monotonic()
                content = {"key": folder.name, "trainer": trainer.state_dict()}
                storage.write_checkpoint(folder, progress.updates, content)


def _finish(
    config: Config, corpus: Corpus, translator: Translator, progress: Progress, folder: Path
) -> Record:
    """Score a model of half-precision weights, then put it in the checkpoints' place."""
    sources, references = by_source(corpus.validation)
    translations = translator.translate(sources)
    loss = translator.loss(translator.encode(corpus.validation))
    record = Record(
        config=config,
        corpus=corpus.name,
        corpus_digest=corpus.digest,
        parameters=sum(weight.numel() for weight in translator.model.parameters()),
        weights_sha256=save_translator(folder, translator),
        progress=progress,
        valid_bleu=course_bleu(translations, references, corpus.languages[1]).value,
        validation=Outputs(loss, {"beam": translations}),
    )
    record.save(folder)
    for checkpoint in storage.checkpoints(folder):
        checkpoint.unlink()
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
