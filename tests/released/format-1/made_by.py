"""Made the runs in this folder, when run in a checkout of the release 3b8925d."""

import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from helpers.demo import DEMO, demo_corpus

from helpers import run
from helpers.training import Trainer

corpus, folder = demo_corpus(train=150, held_out=12), Path(sys.argv[1])
sizes = {"embedding_dim": 8, "hidden_dim": 8, "maxout_dim": 8}
words = replace(DEMO, **sizes, batch_size=16, epochs=6, warmup_updates=3, precision="fp32")
swapped = replace(words, bidirectional=False, gates="torch", maxout=False, readout="previous")
pieces = replace(words, architecture="transformer", layers=2, subwords=200)
for config in words, swapped, pieces:
    run(config, corpus, runs=folder / "finished")

cut = replace(words, dropout=0, checkpoint_seconds=0)  # without dropout, no random draws are left
run(cut, corpus, runs=folder / "whole")
step = Trainer.step
with (
    patch.object(Trainer, "step", lambda self: step(self) if self.progress.updates < 25 else sys.exit()),
):
    run(cut, corpus, runs=folder / "interrupted")
