from dataclasses import replace

import pytest
import torch
from support import random_examples

from helpers import run
from helpers.batching import collate
from helpers.extras.notebook import DEMO, demo_corpus
from helpers.search import beam_search
from helpers.translator import cross_entropy

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
]


def test_the_gpu_computes_what_the_cpu_does(model):
    source, target = collate(random_examples(8))
    logits = model(source, target)
    found = beam_search(model, source)
    model.cuda()
    torch.testing.assert_close(
        model(source.cuda(), target.cuda()).cpu(), logits, atol=1e-3, rtol=0
    )
    assert [f[0].ids for f in beam_search(model, source.cuda())] == [
        f[0].ids for f in found
    ]


def test_the_forward_pass_never_waits_for_the_gpu(model):
    source, target = collate(random_examples(8), "cuda")
    model.cuda().train()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.float16):
            loss = cross_entropy(model(source, target), target[1:], 0.1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_fp16_training_learns_the_demo(optimizer):
    trained = run(replace(DEMO, precision="fp16", optimizer=optimizer), demo_corpus())
    assert trained.record.progress.hardware == [f"{torch.cuda.get_device_name()}, fp16"]
    assert trained.record.valid_bleu > 80
