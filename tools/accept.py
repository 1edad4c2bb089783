"""`make accept`: after a refactoring, give the recorded runs their new keys.

It refuses unless each run keeps its settings, its rehearsal and its plan, and each set
of stored weights gives what it gave before. Those cannot vouch for an edit that acts
only late or rarely.
"""

import sys

from helpers import Corpus, Run, files, records, runs
from helpers.metrics import by_source
from tools.record import Entry, entries


def gives_its_outputs(run: Run, corpus: Corpus, count: int | None = None) -> bool:
    """Whether the weights give the recorded loss and first `count` translations."""
    translator = run.translator
    recorded = run.record.validation
    sources, _ = by_source(corpus.validation)
    texts = translator.translate(sources[:count])
    differing = sum(map(str.__ne__, texts, recorded.translations["beam"]))
    loss = translator.loss(translator.encode(corpus.validation))
    # Rounding may break a tie between two translations.
    return abs(loss - recorded.loss) < 1e-4 and differing <= len(texts) / 100


def accept(recorded: dict[str, Entry]) -> None:
    """Rewrite results/keys.json. An ensemble waits for its members' new keys."""
    for ensembles in False, True:
        keys = {name: key for key, name in files.read_json(runs.KEYS).items()}
        for name, entry in recorded.items():
            if bool(entry.config.members) == ensembles:
                job = entry.job()
                if not _is_the_same(runs.load(name), job, keys[name]):
                    sys.exit(f"This code computes something else for {name}.")
                keys[name] = job.ending
        files.write_json(runs.KEYS, {key: name for name, key in keys.items()})


def _is_the_same(run: Run, job: runs.Job, old_key: str) -> bool:
    settings = {runs.settings_digest(each.config, job.corpus) for each in (run, job)}
    if len(settings) > 1 or not old_key.startswith(job.behaviour):
        return False
    has_weights = (run.folder / records.WEIGHTS).exists()
    return not has_weights or gives_its_outputs(run, job.corpus)


if __name__ == "__main__":
    accept(entries())
    print("This code computes what the recorded runs' did, and now finds them.")
