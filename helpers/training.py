"""One update, and the trainer that repeats it. Shapes are those of model.py."""

import math
import random
import time
from dataclasses import field, replace

import torch
from pydantic.dataclasses import dataclass
from torch import Tensor, nn
from torch.nn import functional as F

from helpers import hardware
from helpers.batching import Batch, collate, epoch_batches
from helpers.building import seed_the_rest
from helpers.config import Config
from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.hardware import autocast
from helpers.metrics import by_source, course_bleus
from helpers.model import Model, Weights
from helpers.optimisers import build_optimizer
from helpers.text import PAD
from helpers.translator import Translator, cross_entropy

TRAIN_SAMPLE = 500  # training pairs behind the training curve
LOWEST_SCALE = 0.001  # of the loss in fp16, which starts at 65,536


def update(
    model: Model,
    source: Tensor,
    target: Tensor,
    optimizer: torch.optim.Optimizer,
    scaler: torch.GradScaler,
    config: Config,
    forcing: float = 1,
) -> Tensor:
    """Forward, loss, backward, clip and step, on one batch. Gives the loss."""
    optimizer.zero_grad()
    with autocast(source.device, config.precision):
        logits = teacher_forced(model, source, target, forcing)
    loss = cost(logits, target[1:], config)
    scaler.scale(loss).backward()  # in fp16 small gradients vanish unless scaled up
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), config.clip_norm)
    scaler.step(optimizer)
    scaler.update()
    return loss.detach()


def teacher_forced(
    model: Model, source: Tensor, target: Tensor, forcing: float
) -> Tensor:
    """Logits [T - 1, B, V] for `target[1:]`.

    A step reads the true words with chance `forcing`, and else the model's guesses.
    """
    if forcing == 1:
        return model(source, target)
    state = model.start(source)
    token = target[:1]
    steps = []
    for true, draw in zip(target[1:], torch.rand(len(target) - 1), strict=True):
        logits, state = model.advance(state, token)
        steps.append(logits)
        token = true[None] if draw < forcing else logits.argmax(-1)
    return torch.cat(steps)


def cost(logits: Tensor, gold: Tensor, config: Config) -> Tensor:
    """The loss that `config` asks for, of logits [T, B, V] and gold ids [T, B]."""
    logits = logits.float()  # half precision is too coarse for a sum of logarithms
    if config.loss:
        loss = config.loss(logits, gold)
    else:
        loss = cross_entropy(logits, gold, config.label_smoothing)
    if config.consistency:
        loss = loss + config.consistency * disagreement(logits, gold)
    if config.reduction == "mean":
        return loss / (gold != PAD).sum()
    return loss / 2 if config.consistency else loss


def disagreement(logits: Tensor, gold: Tensor) -> Tensor:
    """How far dropout sets apart the halves of a batch that holds each pair twice.

    It is KL(other || own) for each copy, with the other copy held fixed.
    """
    own = logits.log_softmax(-1)
    other = own.detach().roll(gold.shape[1] // 2, dims=1)
    divergence = F.kl_div(own, other, reduction="none", log_target=True).sum(-1)
    return divergence.masked_fill(gold == PAD, 0).sum()


@dataclass(frozen=True)
class Point:
    """One validation, as a point of the learning curve."""

    update: int
    epoch: float
    train_loss: float  # measured as the next one is, so that they can be compared
    valid_loss: float
    greedy_bleu: float | None  # on validation, after each epoch and at the end

    def __str__(self) -> str:
        return (
            f"update {self.update:5}  training loss {self.train_loss:.3f}  "
            f"validation loss {self.valid_loss:.3f}  "
            f"greedy BLEU {self.greedy_bleu or 0:4.1f}"
        )


@dataclass
class Progress:
    """The work done so far. The learning rate and the next batch follow from it."""

    updates: int = 0
    target_tokens: int = 0  # without padding
    train_seconds: float = 0.0  # without validation
    hardware: list[str] = field(default_factory=list)
    curve: list[Point] = field(default_factory=list)

    @property
    def best(self) -> Point:
        """The point with the lowest validation loss."""
        return min(self.curve, key=lambda point: point.valid_loss)

    def __add__(self, later: "Progress") -> "Progress":
        """As if `later` had gone on from where this ends."""
        shifted = [
            replace(each, update=self.updates + each.update) for each in later.curve
        ]
        return Progress(
            self.updates + later.updates,
            self.target_tokens + later.target_tokens,
            self.train_seconds + later.train_seconds,
            sorted({*self.hardware, *later.hardware}),
            self.curve + shifted,
        )


def count_updates(config: Config, pairs: int) -> int:
    """How many a run on that many pairs makes, unless its patience runs out."""
    total = config.epochs * math.ceil(pairs / config.batch_size)
    return min(total, config.max_updates or total)


def planned(config: Config, made: int, total: int) -> tuple[float, float]:
    """The factor on the learning rate, and the forcing, after `made` updates."""
    warmup = config.warmup_updates
    done = (made - warmup) / max(1, total - warmup)
    if made < warmup:
        factor = (made + 1) / warmup
    elif callable(config.schedule):
        factor = float(config.schedule(done))
    else:
        factor = 1 - done if config.schedule == "linear" else 1
    forcing = config.teacher_forcing
    if callable(forcing):
        forcing = float(forcing(made / total))
    if not (0 <= factor < math.inf and 0 <= forcing <= 1):
        raise UserError(
            f"At update {made} the schedule gives {factor:g} and the teacher forcing "
            f"{forcing:g}. The first must be 0 or more, and the second from 0 to 1."
        )
    return factor, forcing


def plateau(curve: list[Point], patience: int) -> float:
    """Halved whenever more than `patience` validated epochs bring no lowest loss."""
    factor = 1.0
    lowest = math.inf
    waited = 0
    for loss in [point.valid_loss for point in curve if point.epoch.is_integer()]:
        waited = 0 if loss < lowest else waited + 1
        lowest = min(lowest, loss)
        if waited > patience:
            factor /= 2
            waited = 0
    return factor


class Trainer:
    """Call `step` until `finished`. `best_weights` are those of `progress.best`."""

    def __init__(self, config: Config, translator: Translator, corpus: Corpus) -> None:
        self.config = config
        self.translator = translator
        self.corpus = corpus
        self.model = translator.model
        self.device = translator.device

        self.examples = [
            pair
            for pair in translator.encode(corpus.train)
            if max(map(len, pair)) - 2 <= config.max_length  # <sos> and <eos> aside
        ]
        count = len(self.examples)
        if not count:
            raise UserError(f"No training pair fits max_length={config.max_length}.")
        self.sample = random.Random(0).sample(self.examples, min(TRAIN_SAMPLE, count))
        self.validation = translator.encode(corpus.validation)

        self.epoch_updates = math.ceil(count / config.batch_size)
        self.total_updates = count_updates(config, count)
        self.validations = self._plan_validations()

        hardware.prepare_memory()
        self.precision = hardware.resolve_precision(config.precision, self.device)
        self.scaler = torch.GradScaler(
            self.device.type, enabled=self.precision == "fp16"
        )
        self.optimizer = build_optimizer(config, self.model)
        self._full_rates = [group["lr"] for group in self.optimizer.param_groups]

        self.progress = Progress()
        self.best_weights: Weights = {}
        self._batches: list[Batch] = []  # this epoch's

    def _plan_validations(self) -> set[int]:
        """The updates after which to measure the losses: at least one a quarter."""
        total = self.total_updates
        per_epoch = self.config.validations_per_epoch
        count = int(total * per_epoch / self.epoch_updates)
        due = [k * self.epoch_updates / per_epoch for k in range(count + 1)]
        if count < 4:
            due += [total / 4, total / 2, 3 * total / 4]
        return {*map(math.ceil, due), total}

    @property
    def finished(self) -> bool:
        """Whether all the updates are made, or the patience has run out."""
        progress = self.progress
        if self.config.patience and progress.curve:
            waited = progress.curve[-1].update - progress.best.update
            if waited >= self.config.patience * self.epoch_updates:
                return True
        return progress.updates >= self.total_updates

    def step(self) -> Point | None:
        """Make the next update, then validate if it is time to."""
        config = self.config
        progress = self.progress
        if not progress.updates:
            self._validate()
        started = time.perf_counter()
        epoch, position = divmod(progress.updates, self.epoch_updates)
        if position == 0 or not self._batches:  # a resumed run starts mid-epoch
            self._batches = epoch_batches(
                self.examples,
                config.batch_size,
                config.sort_pool,
                config.seed,
                epoch if config.reshuffle else None,
            )
        self.update(self._batches[position])
        progress.train_seconds += time.perf_counter() - started
        return self._validate()

    def update(self, batch: Batch) -> None:
        """Hand a batch to `update`, or to your edit of it, at the planned rate."""
        config = self.config
        progress = self.progress
        factor, forcing = planned(config, progress.updates, self.total_updates)
        if config.schedule == "plateau":
            factor *= plateau(progress.curve, config.plateau_patience)
        for group, rate in zip(
            self.optimizer.param_groups, self._full_rates, strict=True
        ):
            group["lr"] = rate * factor

        seed_the_rest(config.seed + progress.updates)  # so that resuming needs no more
        copies = 2 if config.consistency else 1  # each gets its own dropout
        ids = collate([*batch] * copies, self.device)
        model = self.model.train()
        while True:  # fp16's scaler skips a step and halves its scale, so try again
            config.edited(update)(
                model, *ids, self.optimizer, self.scaler, config, forcing
            )
            gradients = [
                each.grad for each in model.parameters() if each.grad is not None
            ]
            if nn.utils.get_total_norm(gradients).isfinite():  # the one wait for a GPU
                break
            if self.precision != "fp16" or self.scaler.get_scale() < LOWEST_SCALE:
                raise self._not_finite("gradient")
        progress.updates += 1
        progress.target_tokens += sum(len(target) - 1 for _, target in batch)

    def _validate(self) -> Point | None:
        """If it is due, add a point to the curve. The best point's weights are kept."""
        updates = self.progress.updates
        if updates not in self.validations:
            return None
        train_loss = self.translator.loss(self.sample)
        valid_loss = self.translator.loss(self.validation)
        if not math.isfinite(train_loss + valid_loss):
            raise self._not_finite("loss")
        epoch = updates / self.epoch_updates
        bleu = None
        if updates == self.total_updates or (updates and epoch.is_integer()):
            sources, references = by_source(self.corpus.validation)
            greedy = self.translator.translate(sources, beam=1)
            bleu = course_bleus(greedy, references, self.corpus.languages[1])[0]
        point = Point(updates, epoch, train_loss, valid_loss, bleu)
        self.progress.curve.append(point)
        if self.progress.best is point:
            self.best_weights = self.model.half_weights()
        return point

    def _not_finite(self, what: str) -> UserError:
        return UserError(
            f"After {self.progress.updates} updates the {what} is not finite. In code "
            "of your own, look for a root, a logarithm or a division that can meet "
            "zero, as attention's weights do on padding. Otherwise training diverged: "
            f"try a learning_rate below {self.config.learning_rate:g}, or fp32."
        )
