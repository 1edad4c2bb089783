import random
from dataclasses import replace

import pytest
import torch
from support import fit, interrupt, new_trainer, outcome
from torch.nn import functional as F

from helpers import (
    PAD,
    PAPER,
    Attention,
    UserError,
    collate,
    new_translator,
    run,
    training,
    translate_sentence,
)
from helpers.extras.notebook import DEMO, demo_corpus
from helpers.hardware import resolve_precision


def script_validation_losses(monkeypatch, trainer, losses):
    losses = iter(losses)

    def loss(_, examples):
        return next(losses) if examples is trainer.validation else 0.0

    monkeypatch.setattr(type(trainer.translator), "loss", loss)


def test_both_curves_are_plain_cross_entropy_given_the_true_prefix(either, corpus):
    trainer = new_trainer(replace(either, dropout=0.5, label_smoothing=0.3), corpus)
    last = fit(trainer).curve[-1]
    for pairs, reported in (
        (corpus.train, last.train_loss),
        (corpus.validation, last.valid_loss),
    ):
        source, target = collate(trainer.translator.encode(pairs))
        logits = trainer.model.eval()(source, target)
        plain = F.cross_entropy(
            logits.flatten(0, 1), target[1:].flatten(), ignore_index=PAD
        )
        assert reported == pytest.approx(plain.item(), abs=1e-5)


def test_an_update_is_the_clipped_summed_cost_under_adadelta(corpus):
    config = replace(
        PAPER, embedding_dim=8, hidden_dim=8, maxout_dim=8, precision="fp32"
    )
    trainer = new_trainer(config, corpus)
    twin = new_translator(config, corpus).model
    optimizer = torch.optim.Adadelta(twin.parameters(), rho=0.95, eps=1e-6)
    for batch in trainer.examples[:80], trainer.examples[80:]:
        trainer.update(batch)
        source, target = collate(batch)
        logits = twin(source, target).flatten(0, 1)
        gold = target[1:].flatten()
        optimizer.zero_grad()
        F.cross_entropy(logits, gold, ignore_index=PAD, reduction="sum").backward()
        assert torch.nn.utils.clip_grad_norm_(twin.parameters(), 1) > 1
        optimizer.step()
    torch.testing.assert_close(
        trainer.model.state_dict(), twin.state_dict(), atol=1e-6, rtol=0
    )


@pytest.mark.parametrize("reshuffle", [False, True])
def test_the_paper_shuffles_once_and_the_modern_recipe_every_epoch(
    quick, corpus, reshuffle
):
    trainer = new_trainer(replace(quick, reshuffle=reshuffle), corpus)
    seen = []
    update = trainer.update
    trainer.update = lambda batch: (seen.append(batch), update(batch))
    fit(trainer)
    assert (seen[:10] != seen[10:]) == reshuffle


@pytest.mark.parametrize("dropout", [0, 0.3])
def test_consistency_matters_only_where_dropout_makes_the_passes_differ(
    quick, corpus, dropout
):
    config = replace(
        quick, dropout=dropout, optimizer="adadelta", learning_rate=1, max_updates=5
    )
    weights = 1e-9 if dropout else 0, 3
    losses = [
        fit(new_trainer(replace(config, consistency=w), corpus)).best for w in weights
    ]
    assert (abs(losses[0].valid_loss - losses[1].valid_loss) < 1e-5) == (dropout == 0)


def test_rate_warms_up_and_then_falls_linearly(quick, corpus):
    trainer = new_trainer(
        replace(quick, learning_rate=0.006, warmup_updates=2, max_updates=5), corpus
    )
    rates = []
    while not trainer.finished:
        trainer.step()
        rates.append(trainer.optimizer.param_groups[0]["lr"])
    assert rates == pytest.approx([0.003, 0.006, 0.006, 0.004, 0.002])


def test_a_plateau_halves_the_rate_then_stops_the_run_and_the_best_is_kept(
    quick, corpus, monkeypatch
):
    settings = {
        "schedule": "plateau",
        "patience": 3,
        "epochs": 9,
        "validations_per_epoch": 1,
    }
    trainer = new_trainer(replace(quick, **settings), corpus)
    script_validation_losses(monkeypatch, trainer, [5, 4, 3, 3.5, 3.2, 3.1, 1])
    for _ in range(20):
        trainer.step()
    best = {
        name: weight.detach().half()
        for name, weight in trainer.model.named_parameters()
    }
    assert fit(trainer).updates == 50
    assert trainer.optimizer.param_groups[0]["lr"] == quick.learning_rate / 2
    torch.testing.assert_close(trainer.best_weights, best, atol=0, rtol=0)


def test_long_pairs_are_left_out_aloud(quick, corpus, capsys):
    run(replace(quick, max_length=10, max_updates=1), corpus)
    assert "pairs of over 10 tokens" in capsys.readouterr().out
    with pytest.raises(UserError, match="No training pair fits"):
        run(replace(quick, max_length=1), corpus)


def test_fp16_scales_the_loss_and_unscales_before_clipping(quick, corpus):
    steps = {}
    for precision in "fp32", "fp16":
        settings = {
            "optimizer": "adadelta",
            "learning_rate": 1,
            "clip_norm": 0.01,
            "dropout": 0,
        }
        trainer = new_trainer(replace(quick, precision=precision, **settings), corpus)
        before = trainer.model.decoder.output.Wo.bias.detach().clone()
        trainer.update(trainer.examples[:16])
        steps[precision] = trainer.model.decoder.output.Wo.bias.detach() - before
    assert trainer.scaler.get_scale() == 2**16
    assert (steps["fp16"] - steps["fp32"]).norm() < 0.02 * steps["fp32"].norm()


def test_fp16_settles_its_scale_and_loses_no_update(either, corpus):
    trainer = new_trainer(replace(either, precision="fp16", reduction="sum"), corpus)
    progress = fit(trainer)
    assert trainer.scaler.get_scale() < 2**16
    steps = {int(each["step"]) for each in trainer.optimizer.state.values()}
    assert steps == {20}
    assert progress.best.valid_loss < progress.curve[0].valid_loss


@pytest.mark.parametrize(
    ("capability", "expected"), [((7, 5), "fp16"), ((8, 0), "bf16"), ((6, 1), "fp32")]
)
def test_a_t4_gets_fp16_though_it_claims_bf16(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    assert resolve_precision("auto", torch.device("cuda")) == expected
    assert resolve_precision("fp32", torch.device("cuda")) == "fp32"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, "fp32"),
        ({"cpu_name": "AMD EPYC", "avx512_bf16": True}, "bf16"),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True}, "fp32"),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": True}, "bf16"),
    ],
)
def test_a_cpu_gets_bf16_only_where_it_is_faster(monkeypatch, flags, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert resolve_precision("auto", torch.device("cpu")) == expected


def test_a_diverging_run_stops_with_advice_and_is_not_recorded(quick, corpus, tmp_path):
    with pytest.raises(UserError, match=r"not finite.*learning_rate"):
        run(replace(quick, learning_rate=1e30), corpus)
    assert not list(tmp_path.rglob("run.json"))


def test_validation_can_be_rarer_than_every_epoch(quick, corpus):
    progress = fit(
        new_trainer(replace(quick, validations_per_epoch=0.5, epochs=9), corpus)
    )
    assert [point.epoch for point in progress.curve] == [0, 2, 4, 6, 8, 9]


def test_curves_have_several_points_an_epoch_and_at_least_one_a_quarter(quick, corpus):
    progress = fit(new_trainer(quick, corpus))
    assert [point.update for point in progress.curve] == [
        0,
        3,
        5,
        8,
        10,
        13,
        15,
        18,
        20,
    ]
    assert [p.update for p in progress.curve if p.greedy_bleu is not None] == [10, 20]
    words = sum(len(pair.target.split()) + 2 for pair in corpus.train)  # "." and <eos>
    assert progress.target_tokens == 2 * words
    short = fit(
        new_trainer(replace(quick, max_updates=8, validations_per_epoch=1), corpus)
    )
    assert [point.update for point in short.curve] == [0, 2, 4, 6, 8]


def test_a_plateau_is_pytorchs():
    rng = random.Random(0)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimizer, factor=0.5, patience=1, threshold=0, eps=0
    )
    curve = []
    for epoch in range(30):
        loss = rng.randint(0, 9) - epoch / 2
        theirs.step(loss)
        curve += [
            training.Point(0, epoch + half, 0, loss - 99 * half, None)
            for half in (0, 0.5)
        ]
        assert training.plateau(curve, 1) == optimizer.param_groups[0]["lr"]


class Rooted(Attention):
    def forward(self, state):
        _, alpha = super().forward(state)
        return (alpha.sqrt()[:, None] @ state.h)[:, 0], alpha


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_gradient_that_is_not_finite_stops_the_run(quick, corpus, precision):
    config = replace(quick, attention=Rooted, precision=precision)
    with pytest.raises(UserError, match=r"After 0 updates the gradient .* a root"):
        fit(new_trainer(config, corpus))
    with pytest.raises(UserError, match="gradient is not finite"):
        run(config, corpus)


def test_scheduled_sampling_follows_the_share_done_and_survives_resuming(quick, corpus):
    config = replace(quick, teacher_forcing=lambda done: 1 - done, checkpoint_seconds=0)
    forcings = [training.planned(config, made, 4)[1] for made in range(4)]
    assert forcings == [1, 0.75, 0.5, 0.25]
    interrupt(config, corpus, at=12)
    resumed = outcome(run(config, corpus))
    assert (
        resumed
        == outcome(run(config, corpus, runs="whole"))
        != outcome(run(quick, corpus))
    )


class Noisy(Attention):
    def score(self, state):
        return super().score(state) * (random.random() if self.training else 1)


def test_pythons_own_random_draws_repeat_also_after_resuming(quick, corpus):
    config = replace(quick, attention=Noisy, max_updates=6, checkpoint_seconds=0)
    interrupt(config, corpus, at=3)
    assert outcome(run(config, corpus)) == outcome(run(config, corpus, runs="whole"))


def test_attention_learns_the_demos_reordering():
    corpus = demo_corpus()
    translator = run(replace(DEMO, epochs=2), corpus).translator
    places = {1: 5, 3: 9, 5: 7, 6: 8, 9: 2}  # of each content word, in the source
    hits = []
    for source, target in corpus.test[:20]:
        written, _, attention = translate_sentence(source, translator)
        assert written[:-2] == target.lower()[:-1].split()
        hits += [attention[i].argmax() == j for i, j in places.items()]
    assert sum(hits) > 0.7 * len(hits)
