"""Time training beside JoeyNMT: python -m tools.benchmarks.joey.

It runs as its users run it, but on our token ids, vocabularies and sizes.
"""

import json
import re
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from helpers import (
    RNNSEARCH,
    TRANSFORMER,
    Config,
    Corpus,
    Trainer,
    UserError,
    hardware,
    load_multi30k,
    new_translator,
)
from helpers.text import SPECIALS

PYTHON = Path("build/joeynmt/bin/python")  # `make benchmark` builds this environment


def model_settings(config: Config) -> dict:
    """The nearest model that JoeyNMT has."""
    if config.architecture == "transformer":
        side = {
            "type": "transformer",
            "layer_norm": "pre",
            "num_layers": config.layers,
            "num_heads": config.heads,
            "hidden_size": config.embedding_dim,
            "ff_size": config.hidden_dim,
        }
    else:
        side = {
            "type": "recurrent",
            "rnn_type": "gru",
            "hidden_size": config.hidden_dim,
        }
    side["embeddings"] = {"embedding_dim": config.embedding_dim, "scale": True}
    side["dropout"] = config.dropout
    return {
        "encoder": side | {"bidirectional": True},
        "decoder": side | {"attention": "bahdanau"},
        "tied_softmax": config.tie_weights,
        "tied_embeddings": config.tie_weights and bool(config.subwords),
    }


def write_side(folder: Path, side: str, sentences: tuple, size: int) -> dict:
    """Write one language's sentences and vocabulary, with each id as a word."""
    lines = [" ".join(map(str, ids[1:-1])) for ids in sentences]
    (folder / f"pairs.{side}").write_text("\n".join(lines))
    words = map(str, range(len(SPECIALS), size))
    (folder / side).write_text("\n".join(words))
    return {"lang": side, "level": "word", "voc_file": str(folder / side)}


def write_settings(trainer: Trainer, updates: int, folder: Path) -> Path:
    """Write the data, and the settings of a run that logs twice, `updates` apart."""
    config = trainer.config
    sources, targets = zip(*trainer.examples, strict=True)
    settings = {
        "name": "peer",
        "model_dir": str(folder / "model"),
        "use_cuda": trainer.device.type == "cuda",
        "data": {
            "train": str(folder / "pairs"),
            "dev": str(folder / "pairs"),
            "src": write_side(folder, "src", sources, len(trainer.translator.source)),
            "trg": write_side(folder, "trg", targets, len(trainer.translator.target)),
        },
        "model": model_settings(config),
        "testing": {"eval_metrics": ["bleu"]},
        "training": {
            "batch_size": config.batch_size,
            "optimizer": config.optimizer,
            "label_smoothing": config.label_smoothing,
            "clip_grad_norm": config.clip_norm,
            "learning_rate": config.learning_rate,
            "scheduling": "exponential",  # it needs one; this acts once an epoch
            "updates": 2 * updates,
            "logging_freq": updates,
            "validation_freq": 3 * updates,
        },
    }
    path = folder / "settings.yaml"
    path.write_text(json.dumps(settings))  # JSON is YAML too
    return path


def train(trainer: Trainer, updates: int) -> tuple[float, int]:
    """The tokens a second that JoeyNMT logs once it is warm, and its parameters."""
    if not PYTHON.exists():
        raise UserError(f"There is no {PYTHON}: run make benchmark.")
    with tempfile.TemporaryDirectory() as folder:
        path = write_settings(trainer, updates, Path(folder))
        command = [str(PYTHON), "-m", "joeynmt", "train", str(path), "--skip-test"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"JoeyNMT failed:\n{done.stderr[-1000:]}")
    *_, rate = re.findall(r"Tokens per Sec: +(\d+)", done.stderr)
    [parameters] = re.findall(r"Total params: (\d+)", done.stderr)
    return float(rate), int(parameters)


def own_rate(trainer: Trainer, updates: int) -> float:
    """Our target tokens a second, without padding."""
    before = trainer.progress.target_tokens
    started = time.perf_counter()
    for _ in range(updates):
        trainer.step()
    return (trainer.progress.target_tokens - before) / (time.perf_counter() - started)


def compare(config: Config, corpus: Corpus, rounds: int = 3, updates: int = 10) -> dict:
    """Take turns in float32, all that JoeyNMT has on a CPU. Each makes its batches."""
    config = replace(config, precision="fp32")
    trainer = Trainer(config, new_translator(config, corpus), corpus)
    trainer.validations.clear()
    own_rate(trainer, 2)  # to warm up
    ours = []
    theirs = []
    for _ in range(rounds):
        rate, its_parameters = train(trainer, updates)
        theirs.append(rate)
        ours.append(own_rate(trainer, updates))
    parameters = sum(weight.numel() for weight in trainer.model.parameters())
    return {
        "hardware": hardware.describe(trainer.device, "fp32"),
        "tokens_per_second": {"ours": median(ours), "JoeyNMT": median(theirs)},
        "parameters": {"ours": parameters, "JoeyNMT": its_parameters},
    }


if __name__ == "__main__":
    for system in RNNSEARCH, TRANSFORMER:
        print(system.architecture, compare(system, load_multi30k()), flush=True)
