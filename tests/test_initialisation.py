"""First weights that a class sets for itself stay."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from helpers import Encoder, GatedUnit, UserError, build_model, run

VECTORS = torch.arange(11 * 8.0).view(11, 8) / 64
WAYS = {
    "copied": lambda self: self.E.weight.data.copy_(VECTORS),
    "some rows": lambda self: self.E.weight.data[4:6].copy_(VECTORS[4:6]),
    "a new layer": lambda self: self.add_module(
        "E", nn.Embedding.from_pretrained(VECTORS)
    ),
    "the identity": lambda self: nn.init.eye_(self.forward_unit.U.weight),
    "a draw": lambda self: nn.init.xavier_uniform_(self.forward_unit.W.weight),
    "a draw in data": lambda self: self.forward_unit.W.weight.data.uniform_(-0.1, 0.1),
    "a bias": lambda self: nn.init.ones_(self.backward_unit.W.bias),
    "a norm": lambda self: self.add_module("norm", nn.LayerNorm(8)),
}


@pytest.mark.parametrize("init", ["paper", "modern", "torch"])
@pytest.mark.parametrize("way", WAYS)
def test_what_a_class_sets_stays_and_the_rest_is_drawn(quick, init, way):
    class Own(Encoder):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            before = {name: each.clone() for name, each in self.state_dict().items()}
            WAYS[way](self)
            self.set = {
                name: each.clone()
                for name, each in self.state_dict().items()
                if name not in before or not each.equal(before[name])
            }
            self.drawn = before["backward_unit.U.weight"]

    encoder = build_model(replace(quick, encoder=Own, init=init), 11, 9).encoder
    assert encoder.set
    torch.testing.assert_close(
        {n: encoder.state_dict()[n] for n in encoder.set}, encoder.set
    )
    assert not encoder.backward_unit.U.weight.equal(encoder.drawn)
    if "E.weight" in encoder.set:
        assert encoder.E(torch.tensor(5)).equal(VECTORS[5])


def test_an_edit_that_only_sets_weights_trains_another_model(brief, corpus):
    def start_as_the_identity(self, m, n):
        GatedUnit.__init__(self, m, n)
        nn.init.eye_(self.U.weight).requires_grad_(False)

    edit = type("GatedUnit", (GatedUnit,), {"__init__": start_as_the_identity})
    model = run(replace(brief, edits=(edit,)), corpus).translator.model
    assert model.decoder.unit.U.weight.equal(torch.eye(8))


def test_tying_never_replaces_given_weights(quick):
    class Own(Encoder):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            WAYS["copied"](self)

    with pytest.raises(UserError, match="tie_weights=False"):
        build_model(replace(quick, encoder=Own, subwords=11), 11, 11)


def test_training_never_changes_the_tensor_that_was_given(quick):
    class Own(Encoder):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.E = nn.Embedding.from_pretrained(VECTORS, freeze=False)

    build_model(replace(quick, encoder=Own), 11, 9).encoder.E.weight.data.zero_()
    assert VECTORS.any()
