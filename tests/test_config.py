from dataclasses import replace

import pytest
import torch

from helpers import BASE, PAPER, TRANSFORMER, Config, UserError


@pytest.mark.parametrize(
    "change",
    [
        {"dropout": 1.5},
        {"dropout": float("nan")},
        {"droput": 0.1},
        {"attention": "bilinear"},
        {"optimizer": torch.optim.SGD([torch.zeros(1)])},
        {"subwords": 90_000_000_000},
    ],
)
def test_a_wrong_setting_is_named(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(BASE, **change)


@pytest.mark.parametrize(
    ("base", "change", "message"),
    [
        (BASE, {"hidden_dim": 30_000}, "500 million"),
        (TRANSFORMER, {"embedding_dim": 8192}, "500 million"),
        (BASE, {"maxout_dim": 7}, "tie_weights needs"),
        (BASE, {"members": (BASE, PAPER)}, "no other setting"),
        (Config(), {"members": (BASE, TRANSFORMER)}, "same subwords"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(base, change, message):
    with pytest.raises(UserError, match=message):
        replace(base, **change)
