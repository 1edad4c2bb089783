"""The peak memory of an epoch of `compact`: python -m tools.benchmarks.memory."""

from dataclasses import replace
from pathlib import Path

from helpers import COMPACT, Trainer, load_multi30k, new_translator


def peak_bytes() -> int:
    """This process's largest resident size, on Linux.

    `getrusage` would include the size of its parent.
    """
    status = Path("/proc/self/status").read_text()
    kilobytes = status.partition("VmHWM:")[2].split()[0]
    return 1024 * int(kilobytes)


def main() -> None:
    """Train for an epoch, with its validations, and print the peak."""
    config = replace(COMPACT, epochs=1)
    corpus = load_multi30k()
    trainer = Trainer(config, new_translator(config, corpus), corpus)
    while not trainer.finished:
        trainer.step()
    print(f"{trainer.precision}: {peak_bytes() / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
