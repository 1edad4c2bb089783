"""Each switch changes the model, and changes it to what it says."""

from dataclasses import replace
from itertools import cycle, product

import pytest
import torch
from support import LSTM, SCORES, WIRINGS, random_examples
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode

from helpers import PAD, RNNSEARCH, Decoder, GatedUnit, build_model, check, collate
from helpers.parts import TorchUnit
from helpers.training import teacher_forced
from helpers.translator import cross_entropy

MIXES = list(product(WIRINGS, [*SCORES, "none"]))
SMALL = replace(RNNSEARCH, embedding_dim=6, hidden_dim=7, maxout_dim=6)
SWITCHES = {
    "architecture": "rnnencdec",
    "bidirectional": False,
    "first_state": "both",
    "gates": "torch",
    "maxout": False,
    "readout": "previous",
}


def variant(**changes):
    torch.manual_seed(0)
    return build_model(replace(SMALL, **changes), 11, 9).eval()


def test_every_mix_ignores_padding_steps_as_it_trains_and_uses_all_its_weights():
    examples = random_examples(4)
    source, target = collate(examples)
    mixes = product([False, True], repeat=len(SWITCHES))
    for chosen, (wiring, attention) in zip(mixes, cycle(MIXES)):
        switched = {
            k: v for (k, v), on in zip(SWITCHES.items(), chosen, strict=True) if on
        }
        model = variant(**switched, wiring=wiring, attention=attention)
        logits = model(source, target)
        for b, example in enumerate(examples):
            x, y = collate([example])
            state = model.start(x)
            for token, expected in zip(
                y[:-1], logits[:, b].log_softmax(-1), strict=False
            ):
                [[step]], state = model.advance(state, token[None])
                torch.testing.assert_close(
                    step.log_softmax(-1), expected, atol=1e-4, rtol=0
                )
        cross_entropy(logits, target[1:]).backward()
        assert all(weight.grad.any() for weight in model.parameters()), chosen


@torch.no_grad()
def test_torch_gates_are_nn_grus():
    model = variant(gates="torch")
    assert [type(u) for u in model.modules() if isinstance(u, GatedUnit)] == [
        TorchUnit
    ] * 3
    unit = model.decoder.unit
    cell = nn.GRUCell(6, 7)
    r_z_n = [*range(7, 14), *range(7), *range(14, 21)]  # PyTorch's order, from ours
    cell.weight_ih.copy_(unit.W.weight[r_z_n])
    cell.bias_ih.copy_(unit.W.bias[r_z_n])
    cell.weight_hh.copy_(torch.cat([unit.Uzr.weight, unit.U.weight])[r_z_n])
    cell.bias_hh.copy_(torch.cat([torch.zeros(14), unit.U.bias]))
    e = torch.randn(3, 6)
    s = torch.randn(3, 7)
    torch.testing.assert_close(unit(unit.W(e), s), cell(e, s))


def test_a_first_state_from_both_units_reads_where_each_one_ends():
    model = variant(first_state="both")
    examples = random_examples(5)
    state = model.start(collate(examples)[0])
    for s, h, (x, _) in zip(state.s, state.h, examples, strict=True):
        ends = torch.cat([h[len(x) - 1, :7], h[0, 7:]])
        torch.testing.assert_close(s, torch.tanh(model.decoder.Ws(ends)))


def test_torch_initialisation_is_that_of_torchs_own_layers():
    decoder = variant(
        init="torch", gates="torch", hidden_dim=100, tie_weights=False
    ).decoder
    spread = nn.GRUCell(6 + 200, 100).weight_ih.std().item()
    for weight in *decoder.unit.W.parameters(), decoder.unit.U.weight, decoder.C.weight:
        assert weight.std().item() == pytest.approx(spread, rel=0.1)
    assert decoder.E.weight.std().item() == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize("bidirectional", [True, False])
def test_only_a_bidirectional_encoder_sees_later_words(bidirectional):
    h = variant(bidirectional=bidirectional).encoder(
        torch.tensor([[4, 4], [5, 5], [6, 7]])
    )
    assert torch.allclose(h[0, :2], h[1, :2]) != bidirectional


def test_rnnencdec_sees_nothing_of_the_source_but_the_last_forward_state():
    model = variant(architecture="rnnencdec")
    examples = random_examples(5)
    source, target = collate(examples)
    h = model.encoder(source).detach().requires_grad_()
    logits, *_ = model.decoder(model.decoder.start(h, source.T == 1), target[:-1])
    [gradient] = torch.autograd.grad(logits.sum(), h)
    read = gradient.any(-1).nonzero().tolist()
    assert read == [[b, len(x) - 1] for b, (x, _) in enumerate(examples)]


@pytest.mark.parametrize("maxout", [True, False])
def test_the_output_is_linear_only_without_maxout(maxout):
    output = variant(maxout=maxout).decoder.output
    a, b = ([torch.randn(3, size) for size in (7, 6, 14)] for _ in range(2))
    between = output(*((x + y) / 2 for x, y in zip(a, b, strict=True)))
    assert torch.allclose(between, (output(*a) + output(*b)) / 2, atol=1e-5) != maxout


def test_the_previous_readout_reads_the_same_states_one_step_late():
    source, target = collate(random_examples(3))
    read = []
    for model in variant(), variant(readout="previous"):
        model.decoder.output.register_forward_pre_hook(
            lambda _, inputs: read.append(inputs[0])
        )
        model(source, target)
    current, previous = read
    torch.testing.assert_close(
        previous, torch.cat([model.start(source).s[None], current[:-1]])
    )


def test_unforced_steps_read_the_models_own_guesses(model):
    source, target = collate(random_examples(4))
    logits = teacher_forced(model, source, target, 0)
    guesses = torch.cat([target[:1], logits.argmax(-1)])
    assert not torch.equal(guesses, target)
    torch.testing.assert_close(logits, model(source, guesses), atol=1e-4, rtol=0)


@pytest.mark.parametrize("forcing", [0.25, 0.5, 1])
def test_teacher_forcing_is_the_share_of_true_words_read(forcing):
    model = variant()
    read = []
    model.decoder.output.Wo.bias.data[4] = 1e4  # always guesses 4, where the truth is 5
    model.decoder.E.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
    teacher_forced(model, torch.full((3, 1), 5), torch.full((1000, 1), 5), forcing)
    assert (torch.cat(read) == 5).float().mean().item() == pytest.approx(
        forcing, abs=0.04
    )


@pytest.mark.parametrize(("wiring", "attention"), MIXES)
def test_each_wiring_and_score_passes_the_checks_that_an_own_part_gets(
    wiring, attention, corpus, capsys
):
    config = replace(SMALL, wiring=wiring, attention=attention)
    check(config, corpus)
    assert not capsys.readouterr().err  # of a parameter without a gradient


def test_no_attention_reads_only_where_each_direction_ends():
    model = variant(attention="none")
    examples = random_examples(5)
    state = model.start(collate(examples)[0])
    contexts, _ = model.decoder.attention(state)
    for c, h, (x, _) in zip(contexts, state.h, examples, strict=True):
        torch.testing.assert_close(c, torch.cat([h[len(x) - 1, :7], h[0, 7:]]))


class Normalised(GatedUnit):
    def __init__(self, m, n):
        super().__init__(m, n)
        self.norm = nn.LayerNorm(n)

    def forward(self, inputs, s):
        return self.norm(super().forward(inputs, s))


class NormalisedTorchUnit(Normalised, TorchUnit):
    pass


class WithoutCuda(TorchFunctionMode):
    """Even on fake tensors, these few methods ask for CUDA. None changes a type."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = func.__name__.strip("_")
        if name not in ("getitem", "setitem", "invert", "contiguous"):
            return func(*args, **(kwargs or {}))
        tensor, *rest = args
        result = func(torch.empty(tensor.shape, dtype=tensor.dtype), *rest)
        if result is None:
            return None
        return torch.empty(result.shape, dtype=result.dtype, device=tensor.device)


@pytest.mark.parametrize(
    "changes",
    [
        *({name: value} for name, value in SWITCHES.items()),
        *({"attention": name} for name in [*SCORES, "none"]),
        *(
            {"wiring": wiring, "unit": unit}
            for wiring in WIRINGS
            for unit in (None, LSTM, Normalised, NormalisedTorchUnit)
        ),
        {"architecture": "rnnencdec", "unit": Normalised},
        {"attention": "dot", "unit": Normalised},
        {"architecture": "transformer", "heads": 2, "layers": 1},
    ],
    ids=str,
)
def test_every_part_runs_under_cudas_autocast(changes):
    """Its rules are not the CPU's. Fake tensors follow them without a GPU."""
    model = variant(**changes).train()
    weights = dict(model.named_parameters())
    with FakeTensorMode(), WithoutCuda():
        tensors = {
            name: torch.empty(each.shape, dtype=each.dtype, device="cuda")
            for name, each in weights.items()
        }
        ids = torch.full((3, 2), PAD, device="cuda")
        torch.set_autocast_enabled("cuda", True)
        try:
            logits = torch.func.functional_call(model, tensors, (ids, ids))
        finally:
            torch.set_autocast_enabled("cuda", False)
    assert (logits.shape, logits.dtype) == ((2, 2, 9), torch.float16)


@torch.no_grad()
def test_the_lstm_is_pytorchs():
    unit = LSTM(6, 7)
    cell = nn.LSTMCell(6, 7)
    # Its order, from ours.
    i_f_g_o = [*range(7, 14), *range(7), *range(21, 28), *range(14, 21)]
    cell.weight_ih.copy_(unit.W.weight[i_f_g_o])
    cell.bias_ih.copy_(unit.W.bias[i_f_g_o])
    cell.weight_hh.copy_(unit.U.weight[i_f_g_o])
    cell.bias_hh.zero_()
    e = torch.randn(3, 6)
    state = (torch.randn(3, 7), torch.randn(3, 7))
    torch.testing.assert_close(unit(unit.W(e), state), cell(e, state))


@torch.no_grad()
def test_an_lstm_carries_its_cell_through_the_encoder_and_the_decoder():
    model = variant(unit=LSTM, attention="none")
    source, target = collate(random_examples(1, seed=3))

    def plainly(unit, inputs, s):
        state = unit.start(s)
        for x in inputs:
            state = unit.forward(x, state)
        return state[0]

    encoder = model.encoder
    decoder = model.decoder
    first = model.start(source)
    inputs = encoder.backward_unit.W(encoder.E(source.flip(0)))
    ending = plainly(encoder.backward_unit, inputs, torch.zeros(1, 7))
    torch.testing.assert_close(first.h[:, 0, 7:], ending)
    inputs = decoder.unit.W(decoder.E(target)) + decoder.C(decoder.attention(first)[0])
    _, last = model.advance(first, target)
    torch.testing.assert_close(last.s, plainly(decoder.unit, inputs, first.s))


@torch.no_grad()
def test_each_of_two_stacked_lstms_has_its_own_cell():
    class Stacked(Decoder):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.upper = LSTM(7, 7)

        def step(self, state, W_Ey):
            c, alpha = self.attention(state)
            s = self.unit(W_Ey, state.s)
            top = self.upper(self.upper.W(s), state.memory.get("top", state.s))
            return state._replace(s=s, memory={"top": top}), top, c, alpha

    model = variant(unit=LSTM, decoder=Stacked)
    decoder = model.decoder
    source, target = collate(random_examples(1, seed=3))
    first = model.start(source)
    lower = upper = decoder.unit.start(first.s)
    for x in decoder.unit.W(decoder.E(target)):
        lower = decoder.unit.forward(x, lower)
        upper = decoder.upper.forward(decoder.upper.W(lower[0]), upper)
    torch.testing.assert_close(model.advance(first, target)[1].memory["top"], upper[0])
