import re
from dataclasses import replace

import pytest
import torch
from torch import nn

from helpers import build_model, build_optimizer, new_translator
from helpers.optimisers import orthogonalise

WORD_TABLES = r".*(\.E|\.Wo|_embedding)\.weight|output\.weight"


def use_cpu(monkeypatch, native_bf16):
    cpu = {"cpu_name": "AMD EPYC", "avx512_bf16": native_bf16}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: cpu)


def left_to_adamw(config, model):
    """The names of the matrices that Muon does not orthogonalise."""
    groups = build_optimizer(replace(config, optimizer="muon"), model).param_groups
    tables = set(groups[1]["params"])
    return {name for name, weight in model.named_parameters() if weight in tables}


@pytest.mark.parametrize("tied", [False, True])
def test_muon_is_pytorchs_for_hidden_matrices_and_adamw_for_the_rest(
    either, corpus, tied, monkeypatch
):
    use_cpu(monkeypatch, native_bf16=True)
    config = replace(either, optimizer="muon", tie_weights=tied, weight_decay=0.1)
    model, twin = (new_translator(config, corpus).model for _ in range(2))
    named = dict(twin.named_parameters())
    vectors = [named.pop(name) for name in [*named] if named[name].dim() == 1]
    tables = [named.pop(name) for name in [*named] if re.fullmatch(WORD_TABLES, name)]
    optimizers = [
        build_optimizer(config, model),
        torch.optim.Muon(
            named.values(), weight_decay=0.1, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(tables, betas=(0.9, 0.98), weight_decay=0.1),
        torch.optim.Adam(vectors, betas=(0.9, 0.98)),
    ]
    for rate in 0.01, 0.03, 0.02:
        for weight, same in zip(model.parameters(), twin.parameters(), strict=True):
            weight.grad = torch.randn_like(weight)
            same.grad = weight.grad.clone()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("words", [7, 8, 14, 21])  # each is also some layer's width
def test_muon_knows_word_tables_by_their_role_and_draws_nothing(config, words):
    model = build_model(config, words, words)
    names = {name for name, _ in model.named_parameters()}
    random_state = torch.get_rng_state()
    assert left_to_adamw(config, model) == {
        name for name in names if re.fullmatch(WORD_TABLES, name)
    }
    assert torch.equal(torch.get_rng_state(), random_state)
    assert model.training


def test_muon_finds_the_output_layer_of_your_own_model(quick):
    class Mine(nn.Module):
        def __init__(self):
            super().__init__()
            self.last = nn.Linear(9, 9)
            self.middle = nn.Linear(9, 9)
            self.gate = nn.Linear(9, 1)
            self.first = nn.Embedding(9, 9)

        def forward(self, source, target):
            x = self.middle(self.first(target[:-1]))
            return self.last(x) * self.gate(x)

    assert left_to_adamw(quick, Mine()) == {"first.weight", "last.weight"}


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
@pytest.mark.parametrize(
    ("native", "given", "expected"),
    [
        (True, torch.float32, torch.bfloat16),
        (False, torch.float32, torch.float32),
        (True, torch.float64, torch.float64),
    ],
)
def test_orthogonalising_evens_the_singular_values_in_bf16_only_where_native(
    monkeypatch, shape, native, given, expected
):
    use_cpu(monkeypatch, native)
    torch.manual_seed(0)
    matrix = torch.randn(shape, dtype=given)
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    result = orthogonalise(matrix)
    assert result.dtype == expected
    values = u.T @ result.to(given) @ vh.T
    torch.testing.assert_close(values, torch.eye(6, dtype=given), atol=0.35, rtol=0)
