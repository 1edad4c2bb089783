"""The model against the paper."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from support import SCORES, WIRINGS, random_examples

from helpers import PAPER, RNNSEARCH, Config, build_model
from helpers.batching import collate


def the_papers_equations(weights, x, y, scale, wiring, score):  # noqa: C901
    """Appendix A, one word and one matrix at a time. Gives log p and alpha."""

    def affine(name, vector):
        return weights[f"{name}.weight"] @ vector + weights.get(f"{name}.bias", 0)

    def sigmoid(a):
        return 1 / (1 + np.exp(-a))

    def softmax(a):
        return np.exp(a) / np.exp(a).sum()

    def unit(name, e, s, contexts=(0, 0, 0)):
        Wz, Wr, W = np.split(weights[f"{name}.W.weight"], 3)
        bz, br, b = np.split(weights[f"{name}.W.bias"], 3)
        Uz, Ur = np.split(weights[f"{name}.Uzr.weight"], 2)
        Cz_c, Cr_c, C_c = contexts
        z = sigmoid(Wz @ e + Uz @ s + Cz_c + bz)
        r = sigmoid(Wr @ e + Ur @ s + Cr_c + br)
        proposal = np.tanh(W @ e + weights[f"{name}.U.weight"] @ (r * s) + C_c + b)
        return (1 - z) * s + z * proposal

    zero = np.zeros(len(weights["decoder.Ws.bias"]))
    forward = [zero]
    backward = [zero]
    for word in x:
        e = scale * weights["encoder.E.weight"][word]
        forward.append(unit("encoder.forward_unit", e, forward[-1]))
    for word in reversed(x):
        e = scale * weights["encoder.E.weight"][word]
        backward.insert(0, unit("encoder.backward_unit", e, backward[0]))
    h = [np.concatenate(pair) for pair in zip(forward[1:], backward[:-1], strict=True)]

    s = np.tanh(affine("decoder.Ws", backward[0]))
    log_p = []
    alphas = []

    def embed(word):
        return scale * weights["decoder.E.weight"][word]

    def energy(s, j):
        if score.endswith("dot"):
            return (s @ forward[j + 1] + s @ backward[j]) / (
                1 if score == "dot" else len(s) ** 0.5
            )
        if score == "general":
            return s @ weights["decoder.attention.Ua.weight"] @ h[j]
        inside = affine("decoder.attention.Wa", s) + affine(
            "decoder.attention.Ua", h[j]
        )
        if score == "coverage":
            inside += weights["decoder.attention.wc.weight"][:, 0] * sum(
                a[j] for a in alphas
            )
        return weights["decoder.attention.va.weight"][0] @ np.tanh(inside)

    def f(s, e, c):
        return unit(
            "decoder.unit",
            e,
            s,
            [C @ c for C in np.split(weights["decoder.C.weight"], 3)],
        )

    for previous, word in pairwise(y):
        e = embed(previous)
        if wiring == "conditional":
            s = unit("decoder.unit", e, s)
        alpha = softmax([energy(s, j) for j in range(len(h))])
        c = sum(alpha_j * h_j for alpha_j, h_j in zip(alpha, h, strict=True))
        if wiring == "printed":
            s = f(s, e, c)
        if wiring == "conditional":
            s = unit("decoder.context_unit", c, s)
        wide = sum(
            affine(f"decoder.output.{n}", v)
            for n, v in [("Uo", s), ("Vo", e), ("Co", c)]
        )
        t = np.array([max(wide[2 * j], wide[2 * j + 1]) for j in range(len(wide) // 2)])
        log_p.append(np.log(softmax(affine("decoder.output.Wo", t))))
        alphas.append(alpha)
        if wiring == "authors":
            s = f(s, embed(word), c)
    return np.array(log_p), np.array(alphas)


@torch.no_grad()
@pytest.mark.parametrize("config", ["paper", "rnnsearch"], indirect=True)
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("wiring", WIRINGS)
def test_float64_transcription_of_the_equations_agrees(config, wiring, score):
    torch.manual_seed(0)
    model = build_model(replace(config, wiring=wiring, attention=score), 11, 9).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    weights = {
        name: tensor.numpy() for name, tensor in model.double().state_dict().items()
    }
    scale = config.embedding_dim**0.5 if config.init == "modern" else 1
    examples = random_examples(6)
    log_p = model(*collate(examples)).log_softmax(-1)
    alpha = model.attention_maps(*collate(examples))["alignment"]
    for b, (x, y) in enumerate(examples):
        expected_log_p, expected_alpha = the_papers_equations(
            weights, x, y, scale, wiring, score
        )
        np.testing.assert_allclose(
            log_p[: len(y) - 1, b], expected_log_p, atol=1e-11, rtol=0
        )
        np.testing.assert_allclose(
            alpha[b, : len(y) - 1, : len(x)], expected_alpha, atol=1e-11
        )


def test_initialisation_is_appendix_b():
    torch.manual_seed(0)
    for name, weight in build_model(PAPER, 300, 300).state_dict().items():
        *_, layer, kind = name.split(".")
        if kind == "bias" or layer == "va":
            assert not weight.any(), name
        elif layer in ("U", "Uzr"):
            for matrix in weight.split(256):
                torch.testing.assert_close(
                    matrix @ matrix.T, torch.eye(256), atol=1e-5, rtol=0
                )
        else:
            deviation = 0.001 if layer in ("Wa", "Ua") else 0.01
            assert weight.std().item() == pytest.approx(deviation, rel=0.02), name


def test_default_configuration_has_the_papers_full_sizes():
    n = 1000
    m = 620
    l = 500
    words = 300
    model = build_model(Config(init="torch"), words, words)
    units = 3 * (3 * n * m + 3 * n * n + 3 * n) + 3 * n * 2 * n
    attention = n * n + n * 2 * n + n + n
    first_state = n * n + n
    output = 2 * l * (n + m + 2 * n + 1) + words * (l + 1)
    expected = 2 * words * m + units + attention + first_state + output
    assert sum(parameter.numel() for parameter in model.parameters()) == expected


def test_paper_system_changes_only_the_sizes_and_when_to_stop():
    sizes = {"embedding_dim": 620, "hidden_dim": 1000, "maxout_dim": 500}
    assert replace(PAPER, **sizes, patience=None) == Config()


def test_tied_weights_are_one_matrix():
    for tied in True, False:
        decoder = build_model(replace(RNNSEARCH, tie_weights=tied), 9, 9).decoder
        assert (decoder.output.Wo.weight is decoder.E.weight) == tied
