import math
from dataclasses import replace

import pytest
import torch
from support import random_examples
from torch import nn

from helpers import TRANSFORMER, UserError, build_model
from helpers.batching import collate
from helpers.text import PAD

D = 8
INNER = 7
HEADS = 2
LAYERS = 2


@pytest.fixture
def config():
    return replace(
        TRANSFORMER,
        embedding_dim=D,
        hidden_dim=INNER,
        heads=HEADS,
        layers=LAYERS,
        tie_weights=False,
    )


def copy_attention(theirs, ours):
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_value.bias])
    theirs.out_proj = ours.output


def pytorchs_twin(model):
    options = {"dropout": 0, "norm_first": True, "dtype": torch.float64}
    twin = nn.Transformer(D, HEADS, LAYERS, LAYERS, INNER, **options)
    twin.encoder.norm = model.encoder_norm
    twin.decoder.norm = model.decoder_norm
    for theirs, ours in zip(twin.encoder.layers, model.encoder, strict=True):
        copy_attention(theirs.self_attn, ours.self_attention)
        theirs.norm1 = ours.self_norm
        theirs.norm2, theirs.linear1, _, theirs.linear2 = ours.feed_forward
    for theirs, ours in zip(twin.decoder.layers, model.decoder, strict=True):
        copy_attention(theirs.self_attn, ours.self_attention)
        copy_attention(theirs.multihead_attn, ours.cross_attention)
        theirs.norm1 = ours.self_norm
        theirs.norm2 = ours.cross_norm
        theirs.norm3, theirs.linear1, _, theirs.linear2 = ours.feed_forward
    return twin


def embedded(table, ids):
    """Sections 3.4 and 3.5 of Vaswani et al."""
    waves = [
        [
            (math.cos if i % 2 else math.sin)(t / 10_000 ** ((i - i % 2) / D))
            for i in range(D)
        ]
        for t in range(len(ids))
    ]
    return (
        table.weight[ids] * math.sqrt(D)
        + torch.tensor(waves, dtype=torch.float64)[:, None]
    )


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_logits_and_every_attention_map_equal_pytorchs(model):
    source, target = collate(random_examples(6))
    twin = pytorchs_twin(model.double())
    maps = {"encoder": [], "decoder": [], "cross": []}

    def watch(kind, attention):
        def hook(module, args, options, _):
            options |= {
                "need_weights": True,
                "average_attn_weights": False,
                "is_causal": False,
            }
            maps[kind].append(module.forward(*args, **options)[1])

        attention.register_forward_hook(hook, with_kwargs=True)

    for encoder, decoder in zip(twin.encoder.layers, twin.decoder.layers, strict=True):
        watch("encoder", encoder.self_attn)
        watch("decoder", decoder.self_attn)
        watch("cross", decoder.multihead_attn)
    states = twin(
        embedded(model.source_embedding, source),
        embedded(model.target_embedding, target[:-1]),
        tgt_mask=nn.Transformer.generate_square_subsequent_mask(
            len(target) - 1
        ).double(),
        src_key_padding_mask=source.T == PAD,
        memory_key_padding_mask=source.T == PAD,
    )
    close = {"atol": 1e-5, "rtol": 0}  # the position encodings are float32
    torch.testing.assert_close(model(source, target), model.output(states), **close)
    ours = model.attention_maps(source, target)
    for kind, layers in maps.items():
        torch.testing.assert_close(ours[kind], torch.stack(layers, dim=1), **close)


@pytest.mark.parametrize(("subwords", "matrices"), [(50, 1), (None, 2)])
def test_a_joint_vocabulary_ties_the_source_too(config, subwords, matrices):
    model = build_model(replace(config, tie_weights=True, subwords=subwords), 50, 50)
    assert sum(weight.shape == (50, D) for weight in model.parameters()) == matrices


def test_heads_must_divide_the_width(config):
    with pytest.raises(UserError, match=r"heads \(3\) must divide"):
        replace(config, heads=3)
