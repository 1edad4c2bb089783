"""Is attention alignment? How often it agrees with BERT's model-labelled links."""

from collections.abc import Mapping

import pandas as pd

from helpers import files, records
from helpers.corpus import Corpus
from helpers.errors import UserError
from helpers.runs import Run
from helpers.text import cased_tokens

# It has a line for each validation reference: its tokens' places in the source, or "-".
LINKS = files.RESULTS / "links.json"


def compare(systems: Mapping[str, Run], corpus: Corpus) -> pd.DataFrame:
    """A row of `measures` for each run, by its name."""
    return pd.DataFrame(
        {"system": name, **measures(run, corpus)} for name, run in systems.items()
    )


def measures(run: Run, corpus: Corpus) -> dict[str, float]:
    """How often a reference's word attends most to the word that it is linked to.

    The most attended word is chosen without <sos> and <eos>. The peak weight is the
    mean of each word's largest weight, with those two. As a baseline, the diagonal
    takes the source word at the same relative position.
    """
    stored = files.read_json(LINKS)
    attended = run.record.attended or records.attended(
        run.translator, corpus.validation
    )
    held_out = {corpus.held_out, run.record.held_out or corpus.held_out}
    if not attended or held_out != {stored["held_out"]}:
        raise UserError(
            "BERT's links are for Multi30k, and for models without subwords."
        )

    rows = []
    for pair, linked, favourites in zip(
        corpus.validation, stored["links"], attended["positions"], strict=True
    ):
        places = linked.split()
        slope = len(cased_tokens(pair.source, "de")) / len(places)
        for i, favourite in enumerate(favourites.split()):
            if places[i] != "-":
                diagonal = int((i + 0.5) * slope)
                rows.append([places[i] == favourite, abs(int(places[i]) - diagonal)])
    words = pd.DataFrame(rows, columns=["agrees", "distance"])  # from the diagonal
    return {
        "peak weight": attended["peak"],
        "agrees, %": 100 * words.agrees.mean(),
        "off the diagonal, %": 100 * words.agrees[words.distance >= 2].mean(),
        "the diagonal agrees, %": 100 * (words.distance == 0).mean(),
        "tokens linked, %": 100 * len(words) / len(" ".join(stored["links"]).split()),
    }
