"""The Transformer (Vaswani et al., 2017), with each normalisation before its sublayer.

Sizes: d width, L layers, H heads, K hypotheses in a beam. The rest are model.py's.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from helpers.model import Embedding, Model, select
from helpers.text import PAD


class ScaledEmbedding(Embedding):
    """An embedding that is stored small from the start."""

    reset_parameters = Embedding.store_small


def sinusoids(positions: Tensor, d: int) -> Tensor:
    """Encodings [T, d] of positions [T]. Being computed, they fit any length."""
    exponents = torch.arange(0, d, 2, device=positions.device) / d
    angles = positions[:, None] / 10_000**exponents
    interleaved = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    return interleaved[:, :d]  # an odd d has no room for the last cosine


class MultiHeadAttention(nn.Module):
    """Scaled dot-product attention (3.2), in two halves so that keys can be kept."""

    def __init__(self, d: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(d, d)
        self.key_value = nn.Linear(d, 2 * d)
        self.output = nn.Linear(d, d)

    def remember(self, x: Tensor) -> Tensor:
        """The memory [B, H, S, 2d / H] of x [B, S, d]: each head's keys and values."""
        both = self.key_value(x).unflatten(-1, (2, self.heads, -1))
        return both.permute(0, 3, 1, 2, 4).flatten(3)

    def attend(
        self, x: Tensor, memory: Tensor, hidden: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What x [B, T, d] reads, and its weights [B, H, T, S]: 0 for hidden keys."""
        queries = self.query(x).unflatten(-1, (self.heads, -1))  # [B, T, H, d / H]
        keys, values = memory.chunk(2, dim=-1)
        scores = queries.transpose(1, 2) @ keys.mT / keys.shape[-1] ** 0.5
        weights = scores.masked_fill(hidden, -torch.inf).softmax(dim=-1)
        read = (weights @ values).transpose(1, 2).flatten(2)  # the heads side by side
        return self.output(read), weights


def feed_forward(d: int, inner: int) -> nn.Module:
    """The network that each position goes through alone (3.3)."""
    return nn.Sequential(
        nn.LayerNorm(d),
        nn.Linear(d, inner),
        nn.ReLU(),
        nn.Linear(inner, d),
    )


class EncoderLayer(nn.Module):
    """Each source token reads the whole source."""

    def __init__(self, d: int, inner: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(d)
        self.self_attention = MultiHeadAttention(d, heads)
        self.feed_forward = feed_forward(d, inner)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        """The new x [B, S, d], and the attention's weights."""
        normed = self.self_norm(x)
        memory = self.self_attention.remember(normed)
        read, weights = self.self_attention.attend(normed, memory, padding)
        x = x + self.dropout(read)
        return x + self.dropout(self.feed_forward(x)), weights


class DecoderLayer(nn.Module):
    """Each target token reads the target so far, and then the source."""

    def __init__(self, d: int, inner: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(d)
        self.self_attention = MultiHeadAttention(d, heads)
        self.cross_norm = nn.LayerNorm(d)
        self.cross_attention = MultiHeadAttention(d, heads)
        self.feed_forward = feed_forward(d, inner)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Tensor, cache: "Cache", i: int, future: Tensor
    ) -> tuple[Tensor, ...]:
        """As layer i: the new x [B K, T, d], its longer past, and both attentions."""
        normed = self.self_norm(x)
        past = cache.longer_past(i, self.self_attention.remember(normed))
        read, self_weights = self.self_attention.attend(normed, past, future)
        x = x + self.dropout(read)
        # [B, K T, d]: a sentence's hypotheses share one memory of its source.
        queries = self.cross_norm(x).view(len(cache.padding), -1, x.shape[-1])
        read, cross_weights = self.cross_attention.attend(
            queries, cache.memory[i], cache.padding
        )
        x = x + self.dropout(read.view_as(x))
        x = x + self.dropout(self.feed_forward(x))
        return x, past, self_weights, cross_weights


class Cache(NamedTuple):
    """The keys and values that each decoder layer keeps from one token to the next."""

    memory: tuple  # of [B, H, S, 2d / H]: the source's
    past: tuple  # of [B K, H, T, 2d / H]: those of the target so far
    padding: Tensor  # [B, 1, 1, S]: True where a source has ended
    parents: Tensor | None = None  # [B K]: the row of `past` that each row continues

    def longer_past(self, i: int, new: Tensor) -> Tensor:
        """Layer i's past with `new` added. A search copies it once, by `parents`."""
        past = self.past[i]
        if self.parents is None:
            return torch.cat([past, new], dim=2)
        T = past.shape[2]
        # Time comes first in memory, so that the old part is one block.
        longer = new.new_empty(T + new.shape[2], *new[:, :, 0].shape)
        torch.index_select(past.movedim(2, 0), 1, self.parents, out=longer[:T])
        longer[T:] = new.movedim(2, 0)
        return longer.movedim(0, 2)


class Transformer(Model):
    """An encoder and a decoder. `sizes` are those of their two vocabularies."""

    def __init__(
        self,
        sizes: tuple[int, int],
        d: int,
        inner: int,
        heads: int,
        layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        sources, targets = sizes
        self.source_embedding = ScaledEmbedding(sources, d)
        self.target_embedding = ScaledEmbedding(targets, d)
        self.encoder = nn.ModuleList(
            EncoderLayer(d, inner, heads, dropout) for _ in range(layers)
        )
        self.decoder: Any = nn.ModuleList(
            DecoderLayer(d, inner, heads, dropout) for _ in range(layers)
        )
        self.encoder_norm = nn.LayerNorm(d)
        self.decoder_norm = nn.LayerNorm(d)
        self.output = nn.Linear(d, targets)
        self.dropout = nn.Dropout(dropout)

    def encode(self, source: Tensor) -> tuple[Cache, Tensor]:
        """The cache before any target token, and the self-attention [B, L, H, S, S]."""
        padding = (source.T == PAD)[:, None, None]
        positions = torch.arange(len(source), device=source.device)
        x = self.source_embedding(source.T)
        x = self.dropout(x + sinusoids(positions, x.shape[-1]))
        by_layer = []
        for layer in self.encoder:
            x, weights = layer(x, padding)
            by_layer.append(weights)
        x = self.encoder_norm(x)
        memory = tuple(layer.cross_attention.remember(x) for layer in self.decoder)
        no_past = tuple(each[:, :, :0].detach() for each in memory)
        return Cache(memory, no_past, padding), torch.stack(by_layer, dim=1)

    def decode(self, cache: Cache, tokens: Tensor) -> tuple[Tensor, Cache, dict]:
        """Logits [T, B, V] after tokens [T, B], the longer cache, and the attention."""
        written = cache.past[0].shape[2]
        positions = torch.arange(written + len(tokens), device=tokens.device)
        new = positions[written:]
        future = positions > new[:, None]  # what each new token may not read
        x = self.target_embedding(tokens.T.contiguous())
        x = self.dropout(x + sinusoids(new, x.shape[-1]))
        by_layer = []
        for i, layer in enumerate(self.decoder):
            x, *kept = layer(x, cache, i, future)
            by_layer.append(kept)
        past, own, cross = zip(*by_layer, strict=True)
        logits = self.output(self.decoder_norm(x.transpose(0, 1)))
        maps = {"decoder": torch.stack(own, 1), "cross": torch.stack(cross, 1)}
        return logits, cache._replace(past=past, parents=None), maps

    def start(self, source: Tensor) -> Cache:
        """Read the source [S, B]."""
        return self.encode(source)[0]

    def advance(self, state: Cache, tokens: Tensor) -> tuple[Tensor, Cache]:
        """Logits [T, B, V] after tokens [T, B], and the longer cache."""
        return self.decode(state, tokens)[:2]

    def branch(self, state: Cache, parents: Tensor, sentences: Tensor | None) -> Cache:
        """Each hypothesis takes its parent's past. A beam shares its memory."""
        if sentences is not None:
            memory, padding = select((state.memory, state.padding), sentences)
            state = state._replace(memory=memory, padding=padding)
        return state._replace(parents=parents.flatten())

    def attention_maps(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Three kinds of weights [B, L, H, query, key], and an alignment [B, T, S]."""
        cache, encoder = self.encode(source)
        _, _, maps = self.decode(cache, target[:-1])
        alignment = maps["cross"][:, -1].mean(dim=1)  # the last layer's mean head
        return {"encoder": encoder, **maps, "alignment": alignment}
