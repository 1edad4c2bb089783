"""A stored result is reused only by code that would make it again."""

import importlib
import inspect
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import ROOT, Mine, run_cell

import helpers
from helpers import UserError, identity, parts, rnnsearch, run, training
from helpers.runs import Job

PAGE = inspect.getsource(rnnsearch) + "".join(
    f"\n\n{inspect.getsource(each)}" for each in (parts.ForwardEncoder, training.update)
).replace(
    "\n\n", "\nfrom helpers.training import Config, autocast, cost, teacher_forced\n", 1
)
PAGE += (
    "\nedits = GatedUnit, Encoder, Attention, Decoder, Seq2Seq, ForwardEncoder, update"
)
SCORE = """
class Mine(helpers.Attention):
    def score(self, state):
        return super().score(state) {}
attention = Mine
"""
LATE = SCORE.format("* ({} if state.h.shape[1] > 500 else 1)")  # no rehearsal sees it
STEPS = "def schedule(done): return 0.5 ** sum(done > each for each in {})"
DECAY = """
class Decay:
    def __init__(self, rate): self.rate = rate
    def __call__(self, done): return 1 - self.rate * done
schedule = Decay({})
"""
ARGUMENTS = "from argparse import Namespace\nargs = Namespace(k={})" + LATE.format(
    "args.k"
)
CORPUS = "corpus = helpers.Corpus('', (), (), (), ())\n{}"
PARTIAL = """
from functools import partial
def late(logits, gold, k):
    return helpers.training.cross_entropy(logits, gold) * (k if len(gold) > 500 else 1)
loss = partial(late, k={})
"""

# A page, with two ways to fill it in that are different runs.
DIFFERENT = {
    "a list": ("MILESTONES = [0.4, {}]\n" + STEPS.format("MILESTONES"), 0.7, 0.8),
    "a callable object": (DECAY, 0.05, 0.3),
    "a number": ("K = {}" + LATE.format("K"), 2, 3),
    "a dictionary": ("D = dict(k={})" + LATE.format("D['k']"), 2, 3),
    "a set": ("S = set('a{}')" + LATE.format("len(S)"), "b", "bc"),
    "a tensor": ("T = torch.tensor([1, {}])" + LATE.format("T[1]"), 2, 3),
    "an array": ("import numpy\nA = numpy.arange({})" + LATE.format("A.sum()"), 2, 3),
    "an attribute": (ARGUMENTS, 2, 3),
    "a partial": (PARTIAL, 2, 3),
    "a helper": ("def k(x={}): return x" + LATE.format("k()"), 2, 3),
    "a lambda": ("k = lambda: {}" + LATE.format("k()"), 2, 3),
    "a closure": ("k = (lambda x: lambda: x)({})" + LATE.format("k()"), 2, 3),
    "a default": (
        "def k(kind=nn.{}): return kind" + LATE.format("k()"),
        "ReLU",
        "Tanh",
    ),
    "a slice": (LATE.format("state.s[{}]"), "1:", ":1"),
    "a class": (PAGE.replace("self.U(r * s)", "<>"), "self.U(r * s)", "r * self.U(s)"),
    "an import": (
        PAGE.replace("class Gated", "<>\nclass Gated"),
        "",
        "from torch.nn import Embedding",
    ),
    "the update": (PAGE.replace("config.clip_norm", "<>"), "config.clip_norm", "99"),
}
# And with two ways that are the same run.
SAME = {
    "a comment": (SCORE.format("/ 2  {}"), "", "# halved"),
    "layout": (SCORE.format("{}"), "/ 2", "/ (\n2\n)"),
    "a value not read": ("K = {}" + SCORE.format("/ 2"), 1, 2),
    "the device": (
        "device = {}" + LATE.format("torch.ones(1, device=device)"),
        "'cpu'",
        "'cuda'",
    ),
    "a device that acts": (
        "device = torch.device({})" + SCORE.format("* torch.ones(1, device=device)"),
        "'cpu'",
        "'cuda'",
    ),
    "a corpus's cache": (
        CORPUS + LATE.format("len(corpus.train)"),
        "",
        "corpus.digest",
    ),
    "a name or a class": ("attention = {}", "'dot'", "helpers.parts.Dot"),
    "the page or the project": ("{}", "", PAGE),
    "an edit out of use": (
        PAGE.replace("self.width = n\n", "<>\n"),
        "self.width = n",
        "self.width = 1 * n",
    ),
    "a time between checkpoints": ("checkpoint_seconds = {}", 1, 2),
}


def config_of(code, base):
    names = run_cell(code)
    settings = names.keys() & {*base.settings, "checkpoint_seconds"}
    return replace(base, **{name: names[name] for name in settings})


@pytest.mark.parametrize("name", DIFFERENT | SAME)
def test_the_table_of_edits(name, quick, corpus):
    page, *ways = (DIFFERENT | SAME)[name]
    blank = "<>" if "<>" in page else "{}"
    first, second = (page.replace(blank, str(way)) for way in ways)
    keys = [
        Job.of(config_of(code, quick), corpus, None).key
        for code in (first, second, first)
    ]
    assert keys[0] == keys[2]
    assert (keys[0] == keys[1]) == (name in SAME)


def test_every_setting_the_seed_and_the_corpus_count(quick, corpus):
    changes = [{}, {"seed": 1}, {"max_length": 49}, {"hidden_dim": 9}, {"patience": 9}]
    jobs = [Job.of(replace(quick, **each), corpus, None) for each in changes]
    jobs.append(Job.of(quick, replace(corpus, test=corpus.test[1:]), None))
    assert len({job.ending for job in jobs}) == len(jobs)


def warming_slowly(config, made, total, planned=training.planned):
    return planned(
        replace(config, warmup_updates=2 * config.warmup_updates), made, total
    )


@pytest.mark.parametrize(
    ("target", "patch"),
    [
        ("helpers.training.planned", warming_slowly),
        ("helpers.training.cross_entropy", lambda logits, *_: logits.square().sum()),
        ("helpers.rnnsearch.Attention.score", lambda self, state: state.h.sum(-1)),
        ("helpers.text.tokenize", lambda text, _: text.lower().split()),
    ],
)
def test_a_patch_changes_what_the_code_does_until_it_is_undone(
    quick, corpus, target, patch
):
    usual = identity.key(quick, corpus)
    with pytest.MonkeyPatch.context() as patching:
        patching.setattr(target, patch)
        assert identity.key(quick, corpus)[:8] != usual[:8]  # so `make accept` refuses
    assert identity.key(quick, corpus) == usual


def test_a_file_that_a_part_reads_counts(quick, corpus):
    config = config_of(
        "import numpy" + SCORE.format("* float(numpy.load('k.npy'))"), quick
    )
    keys = set()
    for k in 2, 3:
        np.save("k.npy", k)
        keys.add(identity.key(config, corpus))
    assert len(keys) == 2


def test_a_key_leaves_the_random_state_and_the_default_type_alone(either, corpus):
    before = torch.get_rng_state()
    identity.key(either, corpus)
    assert torch.get_rng_state().equal(before)
    assert torch.ones(1).dtype == torch.float32


def test_a_class_built_on_an_older_version_of_another_is_refused(quick, corpus):
    names = run_cell(PAGE.replace("self.width = 2 * n", "self.width = n + n"))
    run_cell(inspect.getsource(rnnsearch.Encoder), names)  # the edit is undone
    config = replace(quick, edits=(names["Encoder"], names["ForwardEncoder"]))
    assert identity.pared(config).edits == (names["ForwardEncoder"],)
    assert Job.of(config, corpus, None).key == identity.key(quick, corpus)
    with pytest.raises(
        UserError, match=r"ForwardEncoder is built on another .* Encoder"
    ):
        identity.pared(replace(config, bidirectional=False))


def test_an_edit_of_attention_cannot_miss_the_dot_score(quick):
    names = run_cell(PAGE.replace("e.softmax", "(2 * e).softmax"))
    edited = replace(quick, edits=names["edits"])
    assert identity.pared(replace(edited, attention="none")).edits
    with pytest.raises(UserError, match="Dot is built on another"):
        identity.pared(replace(edited, attention="dot"))


def test_an_edit_of_nothing_and_a_label_are_refused(quick):
    with pytest.raises(UserError, match="has no Mine to edit"):
        identity.pared(replace(quick, edits=(Mine,)))
    with pytest.raises(UserError, match="needs your cosine"):
        identity.pared(replace(quick, schedule="cosine@0123456789"))


def test_a_part_that_changes_what_it_reads_is_refused(brief, corpus):
    config = config_of("seen = []" + SCORE.format("* (seen.append(1) or 1)"), brief)
    with pytest.raises(UserError, match="changes a global value"):
        run(config, corpus)


def test_a_module_edited_since_it_was_loaded_is_refused(quick, corpus, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("edited.py").write_text("import helpers" + LATE.format(2))
    config = replace(quick, attention=importlib.import_module("edited").Mine)
    Path("edited.py").write_text("import helpers" + LATE.format(30))
    with pytest.raises(UserError, match=r"edited\.py was edited since"):
        identity.key(config, corpus)
    monkeypatch.setitem(identity.LOADED, ROOT / "helpers/search.py", "older")
    with pytest.raises(UserError, match="Restart"):
        identity.key(quick, corpus)


EDITING = """
import helpers
from helpers import identity
from helpers.extras.notebook import DEMO, demo_corpus
corpus = demo_corpus()
print(identity.key(DEMO, corpus))
for name, old, new in [
    ("plots", "CELL = ", "CELL = 2 * "),
    ("search", "Beam search", "A search"),
    ("fitting", "trainer.best_weights)", "trainer.model.half_weights())"),
]:
    path = helpers.files.PACKAGE / f"{name}.py"
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    identity.LOADED = identity.package_text()
    print(identity.key(DEMO, corpus))
"""


def test_a_copy_has_our_key_until_a_file_that_computes_is_edited():
    from helpers.extras.notebook import DEMO, demo_corpus

    shutil.copytree(helpers.files.PACKAGE, "helpers")
    keys = subprocess.check_output([sys.executable, "-c", EDITING], text=True).split()
    assert keys[:3] == [identity.key(DEMO, demo_corpus())] * 3 != keys[1:]
