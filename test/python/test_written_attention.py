"""Attention that a model spells out becomes one kernel, whatever lies between its two products."""

from math import inf

import pytest
import torch

from parity import check, sample

QUERIES, KEYS = 45, 70


def causal(scores):
    return scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -inf)


SCORES = {
    "plain": lambda scores, bias: scores,
    "scaled": lambda scores, bias: scores / 4,
    "biased": lambda scores, bias: scores * 0.25 + bias,
    "causal": lambda scores, bias: causal(scores),
    "masked": lambda scores, bias: torch.where(bias > 0, scores, torch.finfo(scores.dtype).min),
    "capped": lambda scores, bias: 3 * torch.tanh(scores / 3) + bias,
    "gated": lambda scores, bias: scores * torch.sigmoid(scores),
}


def operands(dtype=torch.float32, queries=QUERIES):
    shapes = [(2, 3, queries, 16), (2, 3, KEYS, 16), (2, 3, KEYS, 24), (3, queries, KEYS)]
    return [sample(*shape).to(dtype) for shape in shapes]


@pytest.fixture
def kernel_count(kernels):
    """Compares with eager, and counts the kernels that hold a product."""

    def count(function, *inputs):
        before = len(kernels())
        check(function, *inputs)
        return sum("bmm" in str(origins) for origins in kernels()[before:])

    return count


@pytest.mark.parametrize("queries", [1, QUERIES])
@pytest.mark.parametrize("form", SCORES)
def test_any_formula_for_the_scores(kernel_count, form, queries):
    def attend(q, k, v, bias):
        return SCORES[form](q @ k.mT, bias).softmax(-1) @ v

    assert kernel_count(attend, *operands(queries=queries)) == 1


def test_other_orders_of_the_same_work(kernel_count):
    def by_hand(q, k, v, bias):
        scores = torch.einsum("bhkd,bhqd->bhkq", k, q) + bias.mT
        weights = (scores - scores.amax(2, keepdim=True)).exp()
        return (v.mT @ weights / weights.sum(2, keepdim=True)).permute(0, 3, 1, 2).contiguous()

    assert kernel_count(by_hand, *operands(torch.float64)) == 1


def test_a_row_that_is_all_masked_stays_nan(kernel_count):
    q, k, v, bias = operands()
    bias[:, 7] = -inf
    assert kernel_count(lambda q, k, v, bias: (q @ k.mT + bias).softmax(-1) @ v, q, k, v, bias) == 1


def test_what_is_not_attention(kernel_count):
    def with_weights(q, k, v, _):
        weights = (q @ k.mT).softmax(-1)
        return weights @ v, weights

    def over_queries(q, k, v, _):
        return (q @ k.mT).softmax(-2) @ v

    def with_another_total(q, k, v, bias):
        scores = q @ k.mT
        shifted = scores - scores.amax(-1, keepdim=True)
        return shifted.exp() / (shifted + bias).exp().sum(-1, keepdim=True) @ v

    for function in (with_weights, over_queries, with_another_total):
        assert kernel_count(function, *operands()) > 1
