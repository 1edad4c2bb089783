"""Make the links that `helpers.agreement` reads: `python -m tools.links`.

It needs `pip install transformers`. The links are model-labelled: two words are linked
if each is the other's nearest in multilingual BERT (Jalili Sabet et al., 2020).
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from helpers import Corpus, files, load_multi30k
from helpers.agreement import LINKS
from helpers.text import cased_tokens

BERT = "google-bert/bert-base-multilingual-cased"
LAYER = 8
Embed = Callable[[Sequence[str]], Tensor]


def load_bert() -> Embed:
    """A function that gives each word the direction of its pieces' mean vector."""
    from transformers import AutoModel, AutoTokenizer  # only this tool needs them

    tokenizer = AutoTokenizer.from_pretrained(BERT)
    model = AutoModel.from_pretrained(BERT, num_hidden_layers=LAYER).eval()

    @torch.no_grad()
    def embed(words: Sequence[str]) -> Tensor:
        pieces = tokenizer(list(words), is_split_into_words=True, return_tensors="pt")
        vectors = model(**pieces).last_hidden_state[0]  # [pieces, width]
        sums = torch.zeros(len(words), vectors.shape[1])
        for word, vector in zip(pieces.word_ids(), vectors, strict=True):
            if word is not None:  # BERT's own marks belong to no word
                sums[word] += vector
        return F.normalize(sums)

    return embed


def link(source: Sequence[str], target: Sequence[str], embed: Embed) -> str:
    """Each target token's place in the source. Punctuation gets no link."""
    similarity = embed(target) @ embed(source).T  # cosines, [target, source]
    places = []
    for i, j in enumerate(similarity.argmax(dim=1).tolist()):
        is_mutual = similarity[:, j].argmax() == i
        are_words = _is_word(target[i]) and _is_word(source[j])
        places.append(str(j) if is_mutual and are_words else "-")
    return " ".join(places)


def store_links(corpus: Corpus) -> None:
    """Link the validation split. Only the places are stored, and none of its text."""
    embed = load_bert()
    links = []
    for pair in corpus.validation:
        source, target = map(cased_tokens, pair, corpus.languages)
        links.append(link(source, target, embed))
    files.write_json(LINKS, {"held_out": corpus.held_out, "links": links})


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


if __name__ == "__main__":
    store_links(load_multi30k())
