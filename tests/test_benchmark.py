from dataclasses import replace

import pytest

from benchmarks import speed


def test_plain_is_the_same_model_but_for_its_gates_extra_biases(quick, corpus):
    trainer = speed.new_trainer(replace(quick, tie_weights=False), corpus)
    ours, plain = (
        sum(weight.numel() for weight in model.parameters())
        for model in (trainer.model, speed.new_plain(trainer))
    )
    assert plain - ours == 3 * 3 * quick.hidden_dim


def test_a_race_alternates_and_takes_the_median_after_a_warm_up(monkeypatch):
    clock = iter([0, 99, 0, 99, 0, 1, 0, 2, 0, 50, 0, 2, 0, 5, 0, 2])
    monkeypatch.setattr(speed.time, "perf_counter", lambda: next(clock))
    assert speed.race({"a": lambda: 10, "b": lambda: 10}, rounds=3) == {"a": 2, "b": 5}


def test_every_step_of_the_benchmark_runs(quick, corpus, monkeypatch):
    monkeypatch.setattr(speed, "product_rate", lambda *_: 1e11)
    training = speed.time_training(quick, corpus, rounds=1, count=1)
    rate = training["tokens_per_second"]["fp32"] * training["mflop_per_token"] * 1e6
    assert training["share_of_limit"]["fp32"] == pytest.approx(rate / 1e11)
    assert speed.time_translation(quick, corpus, rounds=1)["times_plain"]["greedy"] > 0
