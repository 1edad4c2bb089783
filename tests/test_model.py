"""What must hold of every model."""

import pytest
import torch
from support import random_examples
from torch.nn import functional as F

from helpers.batching import collate
from helpers.config import Config
from helpers.model import select
from helpers.rnnsearch import State
from helpers.text import PAD
from helpers.training import cost
from helpers.translator import cross_entropy


@pytest.mark.parametrize("seed", range(3))
def test_padding_and_neighbours_change_no_logit_and_no_loss(model, seed):
    examples = random_examples(5, seed)
    source, target = (F.pad(ids, (0, 0, 0, 3), value=PAD) for ids in collate(examples))
    together = model(source, target)
    total = 0
    for b, example in enumerate(examples):
        x, y = collate([example])
        alone = model(x, y)
        torch.testing.assert_close(
            together[: len(alone), b], alone[:, 0], atol=1e-4, rtol=0
        )
        total += cross_entropy(alone, y[1:])
    torch.testing.assert_close(cross_entropy(together, target[1:]), total)


def test_padded_keys_get_no_weight_and_rows_sum_to_one(model):
    source, target = collate(random_examples(6))
    alpha = model.attention_maps(source, target)["alignment"]
    assert (source == PAD).any()
    assert torch.equal(alpha == 0, (source.T == PAD)[:, None].expand_as(alpha))
    torch.testing.assert_close(alpha.sum(-1), torch.ones(alpha.shape[:2]))


def test_step_by_step_equals_the_parallel_pass(model):
    source, target = collate(random_examples(4))
    state = model.start(source)
    for token, expected in zip(
        target, model(source, target).log_softmax(-1), strict=False
    ):
        [logits], state = model.advance(state, token[None])
        torch.testing.assert_close(logits.log_softmax(-1), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_finite_and_close_on_ragged_batches(model, dtype):
    source, target = collate(random_examples(8))
    with torch.autocast("cpu", dtype):
        logits = model(source, target)
    loss = cross_entropy(logits.float(), target[1:], 0.1)
    loss.backward()
    assert logits.dtype == dtype
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    exact = cross_entropy(model(source, target), target[1:], 0.1)
    assert loss.item() == pytest.approx(exact.item(), rel=0.02)


def test_training_pass_stays_on_its_device_and_never_waits_for_it(model):
    """Meta tensors have no values to read, and refuse to mix with the CPU's."""
    source, target = collate(random_examples(4), "meta")
    cross_entropy(model.to("meta").train()(source, target), target[1:], 0.1).backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


def test_selecting_rows_keeps_every_container_and_plain_value():
    rows = torch.arange(3)
    memory = {"steps": 4, "name": "abc", "past": [rows], "pair": (rows, None)}
    chosen = select(State(rows, rows, rows, rows, memory), torch.tensor([2]))
    assert chosen.s == 2
    assert chosen.memory == {"steps": 4, "name": "abc", "past": [2], "pair": (2, None)}


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_loss_and_its_gradient_equal_pytorchs(smoothing):
    torch.manual_seed(0)
    logits = torch.randn(6, 5, 9, dtype=torch.float64, requires_grad=True)
    gold = torch.randint(9, (6, 5))
    assert (gold == PAD).any()
    ours = cost(logits, gold, Config(label_smoothing=smoothing)).double()
    options = {"ignore_index": PAD, "reduction": "sum", "label_smoothing": smoothing}
    theirs = F.cross_entropy(logits.flatten(0, 1), gold.flatten(), **options)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(loss, logits) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


@pytest.mark.parametrize("weight", [0.5, 2.0])
def test_consistency_adds_the_divergence_of_each_pass_from_the_other(weight):
    torch.manual_seed(0)
    logits = torch.randn(6, 2 * 5, 9, dtype=torch.float64, requires_grad=True)
    gold = torch.randint(9, (6, 5)).repeat(1, 2)
    log_p = logits.log_softmax(-1)
    divergence = F.kl_div(
        log_p, log_p.roll(5, dims=1).detach(), reduction="none", log_target=True
    )
    ours = (
        cost(logits, gold, Config(label_smoothing=0.1, consistency=weight)).double() * 2
    )
    theirs = cross_entropy(logits, gold, 0.1) + weight * divergence[gold != PAD].sum()
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(loss, logits) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)
