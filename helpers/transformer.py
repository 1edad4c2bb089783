"""The Transformer (Vaswani et al., 2017), with each normalisation before its sub-layer.

Shapes: B batch, S source length, T target length, d width, H heads, L layers, V target vocabulary.
Inside the model the batch comes first.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from helpers.model import Dropout, Model, ScaledEmbedding
from helpers.text import PAD


def sinusoids(positions: Tensor, d: int) -> Tensor:
    """Encodings [T, d] of positions [T]. They are computed, so no sentence outruns a table."""
    angles = positions[:, None] / 10_000 ** (torch.arange(0, d, 2, device=positions.device) / d)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :d]


class MultiHeadAttention(nn.Module):
    def __init__(self, d: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(d, d)
        self.key_value = nn.Linear(d, 2 * d)
        self.output = nn.Linear(d, d)

    def forward(self, x: Tensor, memory: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The result [B, T, d] and the weights [B, H, T, S].

        `memory` [B, S, 2d] has been through `key_value`, so that callers can cache it.
        """
        q, k, v = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(x), *memory.chunk(2, dim=-1))
        )
        scores = q @ k.mT / q.shape[-1] ** 0.5
        weights = scores.masked_fill(hidden, -torch.inf).softmax(dim=-1)
        return self.output((weights @ v).transpose(1, 2).flatten(2)), weights


def feed_forward(d: int, inner: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(d), nn.Linear(d, inner), nn.ReLU(), nn.Linear(inner, d))


class EncoderLayer(nn.Module):
    def __init__(self, d: int, inner: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.self_norm, self.self_attention = nn.LayerNorm(d), MultiHeadAttention(d, heads)
        self.feed_forward = feed_forward(d, inner)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.self_norm(x)
        read, weights = self.self_attention(normed, self.self_attention.key_value(normed), padding)
        x = x + self.dropout(read)
        return x + self.dropout(self.feed_forward(x)), weights


class DecoderLayer(nn.Module):
    def __init__(self, d: int, inner: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.self_norm, self.self_attention = nn.LayerNorm(d), MultiHeadAttention(d, heads)
        self.cross_norm, self.cross_attention = nn.LayerNorm(d), MultiHeadAttention(d, heads)
        self.feed_forward = feed_forward(d, inner)
        self.dropout = Dropout(dropout)

    def forward(
        self, x: Tensor, past: Tensor, future: Tensor, memory: Tensor, padding: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The new x, `past` with x's keys and values added, and both attentions' weights."""
        normed = self.self_norm(x)
        past = torch.cat([past, self.self_attention.key_value(normed)], dim=1)
        read, self_weights = self.self_attention(normed, past, future)
        x = x + self.dropout(read)
        read, cross_weights = self.cross_attention(self.cross_norm(x), memory, padding)
        x = x + self.dropout(read)
        return x + self.dropout(self.feed_forward(x)), past, self_weights, cross_weights


class Cache(NamedTuple):
    memory: Tensor  # [B, L, S, 2d]: each decoder layer's keys and values of the source
    past: Tensor  # [B, L, T, 2d]: and of the target so far
    padding: Tensor  # [B, 1, 1, S]


class Transformer(Model[Cache]):
    def __init__(
        self, sizes: tuple[int, int], d: int, inner: int, heads: int, layers: int, dropout: float
    ) -> None:
        """`sizes` are those of the source and target vocabularies."""
        super().__init__()
        self.source_embedding, self.target_embedding = (ScaledEmbedding(size, d) for size in sizes)
        self.encoder = nn.ModuleList(EncoderLayer(d, inner, heads, dropout) for _ in range(layers))
        self.decoder = nn.ModuleList(DecoderLayer(d, inner, heads, dropout) for _ in range(layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(d), nn.LayerNorm(d)
        self.output = nn.Linear(d, sizes[1])
        self.dropout = Dropout(dropout)

    def encode(self, source: Tensor) -> tuple[Cache, Tensor]:
        """The cache before the first target token, and the self-attention [B, L, H, S, S]."""
        x, padding = self.source_embedding(source.T), (source.T == PAD)[:, None, None]
        x = self.dropout(x + sinusoids(torch.arange(len(source), device=x.device), x.shape[-1]))
        weights = []
        for layer in self.encoder:
            x, layer_weights = layer(x, padding)
            weights.append(layer_weights)
        x = self.encoder_norm(x)
        projections = (layer.get_submodule("cross_attention.key_value") for layer in self.decoder)
        memory = torch.stack([project(x) for project in projections], dim=1)
        return Cache(memory, memory[:, :, :0].detach(), padding), torch.stack(weights, dim=1)

    def decode(self, cache: Cache, tokens: Tensor) -> tuple[Tensor, Cache, Tensor, Tensor]:
        """Logits [T, B, V] after tokens [T, B], the longer cache, and both kinds of attention."""
        seen = torch.arange(cache.past.shape[2] + len(tokens), device=tokens.device)
        positions = seen[-len(tokens) :]
        future = seen > positions[:, None]
        x = self.target_embedding(tokens.T)
        x = self.dropout(x + sinusoids(positions, x.shape[-1]))
        kept = []
        for layer, past, memory in zip(
            self.decoder, cache.past.unbind(1), cache.memory.unbind(1), strict=True
        ):
            x, *rest = layer(x, past, future, memory, cache.padding)
            kept.append(rest)
        past, own, cross = (torch.stack(parts, dim=1) for parts in zip(*kept, strict=True))
        logits = self.output(self.decoder_norm(x.transpose(0, 1)))
        return logits, cache._replace(past=past), own, cross

    def start(self, source: Tensor) -> Cache:
        return self.encode(source)[0]

    def advance(self, state: Cache, tokens: Tensor) -> tuple[Tensor, Cache]:
        return self.decode(state, tokens)[:2]

    def attention_maps(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Three kinds of [B, L, H, query, key]; "alignment" is the last cross layer's mean head."""
        cache, encoder = self.encode(source)
        _, _, decoder, cross = self.decode(cache, target[:-1])
        alignment = cross[:, -1].mean(dim=1)
        return {"encoder": encoder, "decoder": decoder, "cross": cross, "alignment": alignment}
