"""Made the runs in this folder, when run in a checkout of the release a1e3655."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import helpers
from helpers import Config, Trainer, extend, new_translator, run
from helpers.data.demo import demo_corpus
from helpers.store.checkpoints import Checkpoints
from helpers.systems import DEMO
from tools.record import entries


class Mine(helpers.Attention):
    def score(self, state):
        return super().score(state) / 2


class Attention(helpers.Attention):
    def score(self, state):
        return 2 * super().score(state)


corpus, folder = demo_corpus(train=150, held_out=12), Path(sys.argv[1])
sizes = {"embedding_dim": 8, "hidden_dim": 8, "maxout_dim": 8}
words = replace(DEMO, **sizes, batch_size=16, epochs=6, warmup_updates=3, precision="fp32")
edited = replace(words, edits=(Attention,), weight_bits=8)
pieces = replace(words, architecture="transformer", layers=1, subwords=200, optimizer="muon")
lstm = replace(words, unit=entries()["lstm"].config.unit, attention=Mine, wiring="conditional")
for config in Config(members=(words, edited)), pieces, lstm:
    run(config, corpus, runs=folder / "finished")
named = run(words, corpus, runs=folder / "finished", name="my words")
extend(named, 1, corpus, runs=folder / "finished")

save = Checkpoints.save
for config in pieces, lstm:
    cut = replace(config, dropout=0, checkpoint_seconds=0)  # no random draws are left
    run(cut, corpus, runs=folder / "whole")
    stop = lambda self, t: save(self, t) if t.progress.updates <= 25 else sys.exit()
    try:
        with patch.object(Checkpoints, "save", stop):
            run(cut, corpus, runs=folder / "interrupted")
    except SystemExit:
        pass

# The loss of every named system, and of some other parts, at a tiny size.
configs = {name: entry.config for name, entry in entries().items() if "-seed-" not in name}
for name, value in ("attention", "coverage"), ("attention", "general"), ("wiring", "conditional"), ("readout", "previous"):
    configs[value] = replace(helpers.BASE, **{name: value})
losses = {}
for name, config in configs.items():
    if not config.members:
        tiny = replace(config, **sizes, layers=1, batch_size=16, epochs=2, precision="fp32")
        tiny = replace(tiny, warmup_updates=config.warmup_updates // 50, subwords=config.subwords and 200)
        trainer = Trainer(tiny, new_translator(tiny, corpus), corpus)
        while not trainer.finished:
            trainer.step()
        losses[name] = trainer.progress.curve[-1].valid_loss
(folder / "losses.json").write_text(json.dumps(losses, indent=1))
