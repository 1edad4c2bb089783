"""The loss, one update, and the trainer that repeats it. Shapes are those of model.py."""

import math
import random
import time
from collections.abc import Sequence
from dataclasses import asdict, field
from typing import Any, Protocol

import torch
from pydantic.dataclasses import dataclass
from torch import Tensor
from torch.nn import functional as F

from helpers import hardware
from helpers.batching import Example, collate, epoch_batches
from helpers.building import build_optimizer
from helpers.config import Config
from helpers.errors import UserError
from helpers.metrics import by_source, course_bleu
from helpers.model import Model
from helpers.text import PAD, Pair, Subwords
from helpers.translator import Translator

TRAIN_SAMPLE = 500  # training pairs behind the training curve
MAX_SKIPS = 25  # in a row; fp16's loss scale may need a dozen to settle


def partly_forced(model: Model, source: Tensor, target: Tensor, forcing: float) -> Tensor:
    """Logits for `target[1:]`, reading the true word with probability `forcing` and else a guess.

    At each step one toss, made on the host, serves the whole batch.
    """
    if forcing == 1:
        return model(source, target)
    state, token, steps = model.start(source), target[:1], []
    for true, forced in zip(target[1:], torch.rand(len(target) - 1) < forcing, strict=True):
        logits, state = model.advance(state, token)
        steps.append(logits)
        token = true[None] if forced else logits.argmax(-1)
    return torch.cat(steps)


def cross_entropy(
    logits: Tensor, gold: Tensor, smoothing: float = 0.0, consistency: float = 0.0
) -> Tensor:
    """The loss of logits [T, B, V] against gold ids [T, B], summed over all but padding.

    With `consistency`, the batch's halves are the same sentences under different dropout. Each
    also learns from the other: that weight times KL(other || own), with the other held fixed.
    """
    if logits.is_cpu and len(logits) > 1:  # a position at a time takes far less memory
        rows = zip(logits.split(1), gold.split(1), strict=True)
        return torch.stack([cross_entropy(*row, smoothing, consistency) for row in rows]).sum()
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    options: Any = {"ignore_index": PAD, "reduction": "sum", "label_smoothing": smoothing}
    loss = F.cross_entropy(logits.flatten(0, 1), gold.flatten(), **options)
    if not consistency:
        return loss
    log_p = logits.log_softmax(-1)
    other = log_p.detach().roll(gold.shape[1] // 2, dims=1)
    divergence = F.kl_div(log_p, other, reduction="none", log_target=True).sum(-1)
    return loss + consistency * (divergence * (gold != PAD)).sum()


class Splits(Protocol):
    """What the trainer reads of a `Corpus`: never the test split."""

    @property
    def languages(self) -> tuple[str, str]: ...
    @property
    def train(self) -> Sequence[Pair]: ...
    @property
    def validation(self) -> Sequence[Pair]: ...


@dataclass(frozen=True)
class Point:
    """A point of the curves. Both losses are `Translator.loss`, so they can be compared."""

    update: int
    epoch: float
    seconds: float
    learning_rate: float
    train_loss: float
    valid_loss: float
    greedy_bleu: float | None  # on validation, at the end of each epoch


@dataclass
class Progress:
    updates: int = 0
    target_tokens: int = 0  # without padding
    train_seconds: float = 0.0  # without validation
    hardware: list[str] = field(default_factory=list)
    curve: list[Point] = field(default_factory=list)

    @property
    def best(self) -> Point:
        if not self.curve:
            raise UserError("An ensemble has no training curve. Use its members' runs instead.")
        return min(self.curve, key=lambda point: point.valid_loss)

    def kept(self, config: Config) -> Point:
        """The best point, or a student's last: its teachers' wording raises the validation loss."""
        return self.curve[-1] if config.teachers else self.best

    @property
    def diverged(self) -> bool:
        return bool(self.curve) and self.curve[-1].valid_loss >= self.curve[0].valid_loss


class Trainer:
    """Call `step` until `finished`; `best_weights` then has those of `progress.kept`."""

    def __init__(self, config: Config, translator: Translator, corpus: Splits) -> None:
        self.config, self.translator, self.corpus = config, translator, corpus
        self.model, self.device = translator.model, translator.device
        self.examples = [
            example
            for example in translator.encode(corpus.train)
            if max(map(len, example)) - 2 <= config.max_length
        ]
        if not self.examples:
            raise UserError(f"No training pair fits max_length={config.max_length}.")
        self.sample = random.Random(0).sample(self.examples, min(TRAIN_SAMPLE, len(self.examples)))
        self.validation = translator.encode(corpus.validation)
        self.epoch_updates = math.ceil(len(self.examples) / config.batch_size)
        self.total_updates = config.epochs * self.epoch_updates
        if config.max_updates:
            self.total_updates = min(self.total_updates, config.max_updates)

        self.precision = hardware.resolve_precision(config.precision, self.device)
        self.optimizer = build_optimizer(config, self.model)
        self.scaler = torch.GradScaler(self.device.type, enabled=self.precision == "fp16")
        self.progress = Progress()
        self.best_weights: dict[str, Tensor] = {}
        self._skips = 0
        self._batches: list[Sequence[Example]] = []

    @property
    def finished(self) -> bool:
        progress, patience = self.progress, self.config.patience
        if progress.updates >= self.total_updates:
            return True
        if not (patience and progress.curve):
            return False
        return progress.curve[-1].update - progress.best.update >= patience * self.epoch_updates

    @property
    def learning_rate(self) -> float:
        """The next update's rate. It follows from the progress, so it needs no state of its own."""
        config, done = self.config, self.progress.updates
        if done < config.warmup_updates:
            return config.learning_rate * (done + 1) / config.warmup_updates
        if config.schedule == "linear":
            span = max(1, self.total_updates - config.warmup_updates)
            return config.learning_rate * (self.total_updates - done) / span
        if config.schedule == "plateau":
            losses = [p.valid_loss for p in self.progress.curve if p.epoch.is_integer()]
            return config.learning_rate / 2 ** plateaus(losses, config.plateau_patience)
        return config.learning_rate

    def step(self) -> Point | None:
        """Make the next update, then validate if it is time to."""
        config, progress = self.config, self.progress
        if not progress.curve:
            self._validate()
        started = time.perf_counter()
        epoch, position = divmod(progress.updates, self.epoch_updates)
        if position == 0 or not self._batches:
            shuffle = epoch if config.reshuffle else None
            self._batches = epoch_batches(
                self.varied(epoch), config.batch_size, config.sort_pool, config.seed, shuffle
            )
        self.update(self._batches[position])
        progress.train_seconds += time.perf_counter() - started
        if (name := hardware.describe(self.device, self.precision)) not in progress.hardware:
            progress.hardware.append(name)

        points = config.validations_per_epoch
        due = progress.updates * points % self.epoch_updates < points
        return self._validate() if due or progress.updates == self.total_updates else None

    def varied(self, epoch: int) -> Sequence[Example]:
        """An epoch's examples: with `subword_dropout`, their sources in randomly finer pieces."""
        pieces, chance = self.translator.source, self.config.subword_dropout
        if not (chance and isinstance(pieces, Subwords)):
            return self.examples
        rng = random.Random(f"{self.config.seed}/{epoch}/varied")
        return [(pieces.split(source, chance, rng), target) for source, target in self.examples]

    def update(self, batch: Sequence[Example]) -> None:
        """Forward, loss, backward, clip, step. The scaler acts only in fp16."""
        config, model, scaler = self.config, self.model.train(), self.scaler
        passes = 2 if config.consistency else 1
        source, target = collate([*batch] * passes, self.device)
        tokens = sum(len(ids) - 1 for _, ids in batch)

        with hardware.autocast(self.device, self.precision):
            logits = partly_forced(model, source, target, config.teacher_forcing)
            loss = cross_entropy(logits, target[1:], config.label_smoothing, config.consistency)
        scaler.scale(loss / passes / (tokens if config.reduction == "mean" else 1)).backward()
        scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), config.clip_norm)
        if self._is_usable(norm):
            self.optimizer.param_groups[0]["lr"] = self.learning_rate
            scaler.step(self.optimizer)
        scaler.update()
        self.optimizer.zero_grad()

        self.progress.updates += 1
        self.progress.target_tokens += tokens

    def _is_usable(self, norm: Tensor) -> bool:
        """Whether the gradient is finite. Here, and only here, an update waits for the device."""
        self._skips = 0 if norm.isfinite() else self._skips + 1
        if self._skips >= MAX_SKIPS:
            symptom = f"the loss or its gradient was not finite {MAX_SKIPS} times in a row"
            raise self._diverged(symptom)
        return not self._skips

    def _validate(self) -> Point:
        progress, translator = self.progress, self.translator
        epoch = progress.updates / self.epoch_updates
        losses = translator.loss(self.sample), translator.loss(self.validation)
        if not math.isfinite(sum(losses)):
            raise self._diverged("the loss is not finite")
        bleu = None
        if epoch and epoch.is_integer():
            sources, references = by_source(self.corpus.validation)
            greedy = translator.translate(sources, beam=1)
            bleu = course_bleu(greedy, references, self.corpus.languages[1]).value
        point = Point(
            progress.updates, epoch, progress.train_seconds, self.learning_rate, *losses, bleu
        )
        progress.curve.append(point)
        if progress.kept(self.config) is point:
            self.best_weights = self.model.half_weights()
        return point

    def _diverged(self, symptom: str) -> UserError:
        return UserError(
            f"Training diverged at update {self.progress.updates}: {symptom}. No result was "
            f"recorded. Try a learning_rate below {self.config.learning_rate:g}"
            + ("." if self.precision == "fp32" else ", or precision=fp32.")
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "progress": asdict(self.progress),
            "skips": self._skips,
            "model": self.model.state_dict(),
            "best_weights": self.best_weights,
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "cpu_random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state() if self.device.type == "cuda" else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from `state`, which may come from other hardware."""
        self.progress = Progress(**state["progress"])
        self._skips, self._batches = state["skips"], []
        self.model.load_state_dict(state["model"])
        self.best_weights = state["best_weights"]
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        torch.set_rng_state(state["cpu_random"])
        if state["cuda_random"] is not None and self.device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_random"])


def plateaus(losses: Sequence[float], patience: int) -> int:
    """How often the loss has gone more than `patience` epochs without a new low."""
    count, lowest, stale = 0, math.inf, 0
    for loss in losses:
        lowest, stale = (loss, 0) if loss < lowest else (lowest, stale + 1)
        if stale > patience:
            count, stale = count + 1, 0
    return count
