"""Each kind of bug is named before any training, and other errors keep their line."""

from dataclasses import replace

import pytest
from support import run_cell

from helpers import UserError, check, run

ATTENTION = """
class attention(helpers.Attention):
    def forward(self, state):
        e = self.score(state)
        masked = e.masked_fill(state.padding, -1e4)
        alpha = {}
        return (alpha[:, None] @ state.h)[:, 0], alpha
"""
AHEAD = """
class output(helpers.DeepOutput):
    def forward(self, s, Ey, c):
        return super().forward(s, Ey.roll(-1, 0) * (len(s) > 3) + Ey * 0, c) {}
"""
ON_SELF = """
class decoder(helpers.Decoder):
    def start(self, h, padding):
        self.total = 0
        return super().start(h, padding)
    def step(self, state, W_Ey):
        self.total = self.total + W_Ey
        return super().step(state, self.total)
"""
LOSS = """
def loss(logits, gold):
    return nn.functional.cross_entropy(logits.flatten(0, 1), gold.flatten(), {})
"""
BUGS = {
    "padded batch": ATTENTION.format("e.softmax(-1)"),
    "sentences apart": ATTENTION.format("masked.softmax(0)"),
    "random": ATTENTION.format("(masked + torch.rand_like(e)).softmax(-1)"),
    "its logits are": AHEAD.format("[..., 1:]"),
    "word by word": ON_SELF,
    "from the padding": LOSS.format("reduction='sum'"),
    "not a mean": LOSS.format("ignore_index=helpers.PAD"),
    "looks ahead": """
class output(helpers.DeepOutput):
    def forward(self, s, Ey, c):
        return super().forward(s, Ey + Ey[2:3].sum(0), c)
""",
}


def config_of(code, base):
    names = run_cell(code)
    return replace(base, **{name: names[name] for name in names.keys() & base.settings})


@pytest.mark.parametrize("message", BUGS)
def test_a_bug_is_named(message, quick, corpus):
    with pytest.raises(UserError, match=message):
        check(config_of(BUGS[message], quick), corpus)


def test_a_bug_costs_no_training(quick, corpus, tmp_path):
    with pytest.raises(UserError, match="has a bug"):
        run(config_of(BUGS["padded batch"], quick), corpus)
    assert not list(tmp_path.iterdir())


def test_a_weight_without_a_gradient_is_named(quick, corpus, capsys):
    check(config_of(ATTENTION.format("(~state.padding).float()"), quick), corpus)
    assert "decoder.attention.va.weight gets no gradient" in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["schedule", "teacher_forcing"])
def test_a_plan_out_of_range_is_refused(quick, corpus, setting):
    with pytest.raises(UserError, match="must be 0 or more"):
        run(replace(quick, **{setting: lambda done: 0.9 - done}), corpus)


def test_an_error_in_your_code_shows_its_own_line(quick, corpus):
    with pytest.raises(AttributeError) as caught:
        run(config_of(ATTENTION.format("masked.softmacks(-1)"), quick), corpus)
    assert "masked.softmacks(-1)" in str(caught.getrepr(style="native"))
