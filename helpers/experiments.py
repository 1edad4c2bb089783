"""Ask for a run by its configuration: it is loaded if known, and else trained or resumed."""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import torch
from tqdm import tqdm

from helpers import storage
from helpers.config import Config, with_settings
from helpers.corpus import Corpus, by_source, load_multi30k
from helpers.errors import UserError
from helpers.hardware import default_device, keep_freed_memory
from helpers.metrics import course_bleu
from helpers.paths import RUNS
from helpers.recipes import build_model
from helpers.records import (
    RECORD,
    WEIGHTS,
    Outputs,
    Record,
    Run,
    save_translator,
    set_weights,
    stored,
)
from helpers.subwords import Subwords
from helpers.text import Vocabulary
from helpers.training import Progress, Trainer
from helpers.translator import Translator


def run(
    config: Config,
    corpus: Corpus | None = None,
    *,
    runs: str | Path = RUNS,
    retrain: bool = False,
    use_recorded: bool = True,
) -> Run:
    """The finished run of `config` on `corpus`, which is Multi30k unless given.

    A recorded run, or a finished one in `runs`, loads at once, unless `retrain` is set. Otherwise
    training starts in `runs`, or goes on from where it was cut off. Without `use_recorded`, only a
    run in `runs` counts as finished.
    """
    corpus, runs = corpus or load_multi30k(), Path(runs)
    if not retrain:
        key = config.key(corpus.digest)
        if found := known(config, corpus, runs) if use_recorded else finished(runs / key, key):
            return found
    return train(config, corpus, runs, _parent(config, runs))


def extend(
    parent: Run, epochs: int, corpus: Corpus | None = None, *, runs: str | Path = RUNS
) -> Run:
    """A new run that trains `parent`'s weights for more epochs, on a schedule of its own."""
    if epochs == 0:
        return parent
    corpus, runs, old = corpus or load_multi30k(), Path(runs), parent.record.config
    parent.check_corpus(corpus)
    changes = {"parent": parent.id, "epochs": epochs, "max_updates": None, "seed": old.seed + 1}
    config = with_settings(old, changes)
    return known(config, corpus, runs) or train(config, corpus, runs, parent)


def known(config: Config, corpus: Corpus, runs: str | Path) -> Run | None:
    """The finished run of `config` on `corpus`, if it is recorded or in `runs`."""
    return next(_known(config.key(corpus.digest), Path(runs)), None)


def finished(folder: Path, key: str) -> Run | None:
    """The run in `folder`, if it has this key and is not being trained again."""
    if not (folder / RECORD).exists() or storage.checkpoints(folder):
        return None
    found = Run(folder, Record.load(folder))
    if found.record.key != key:
        return None
    found.check_weights()
    return found


def _known(key: str, runs: Path) -> Iterator[Run]:
    """The finished runs with this key: those with weights first, and then the recorded first."""
    folders = sorted([*stored(), runs / key], key=lambda f: not (f / WEIGHTS).exists())
    return filter(None, (finished(folder, key) for folder in folders))


def _parent(config: Config, runs: Path) -> Run | None:
    if config.parent is None:
        return None
    for candidate in _known(config.parent.partition("-")[0], runs):
        if candidate.id == config.parent:
            return candidate
    raise UserError(f"The parent run {config.parent} is neither recorded nor in {runs}.")


def new_translator(config: Config, corpus: Corpus) -> Translator:
    """Vocabularies from the training split, and a freshly seeded model on the best device."""
    source, target = _vocabularies(config, corpus)
    torch.manual_seed(config.seed)
    model = build_model(config, len(source), len(target))
    return Translator(model.to(default_device()), source, target)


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
        translator = new_translator(config, corpus)
        if parent:
            translator.model.load_state_dict(parent.translator.model.state_dict())
        trainer = Trainer(config, translator, corpus)
        if left_out := len(corpus.train) - len(trainer.examples):
            print(f"Leaving out {left_out:,} training pairs of over {config.max_length} tokens.")
        _resume(trainer, folder)
        resumed_from = trainer.progress.updates
        _fit(trainer, folder)
        if trainer.progress.best.update == 0:
            print("Training never lowered the validation loss, so the starting weights are kept.")
        record = _finish(trainer, folder, parent)
    return Run(folder, record, trained_now=True, resumed_from=resumed_from)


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


def _finish(trainer: Trainer, folder: Path, parent: Run | None) -> Record:
    """Score the best weights as they are stored, then put them in the checkpoints' place."""
    translator, corpus = trainer.translator, trainer.corpus
    set_weights(translator.model, trainer.best_weights)
    sources, references = by_source(corpus.validation)
    translations = translator.translate(sources)
    record = Record(
        config=trainer.config,
        corpus=corpus.name,
        corpus_digest=corpus.digest,
        parameters=sum(weight.numel() for weight in trainer.best_weights.values()),
        weights_sha256=save_translator(folder, translator, trainer.best_weights),
        progress=_joined(parent.record.progress, trainer.progress) if parent else trainer.progress,
        valid_bleu=course_bleu(translations, references, corpus.languages[1]).value,
        validation=Outputs(translator.loss(trainer.validation), {"beam": translations}),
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
    return Progress(
        first.updates + then.updates,
        first.target_tokens + then.target_tokens,
        first.train_seconds + then.train_seconds,
        list(dict.fromkeys(first.hardware + then.hardware)),
        first.curve + later,
    )
