"""`flex_attention` becomes the attention kernel, with its score and mask functions inside."""

import pytest
import torch
from torch.nn.attention.flex_attention import AuxRequest, create_block_mask, flex_attention

import fuse_mlir
from parity import assert_same, check, compiled, sample

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")

QUERIES, KEYS = 45, 70
SLOPES, BIASES, DOCUMENTS = torch.rand(4), torch.randn(QUERIES + KEYS), torch.arange(KEYS) // 20

FORMS = {
    "plain": (None, None),
    "alibi, causal": (lambda score, b, h, q, k: score + SLOPES[h] * (k - q), lambda b, h, q, k: q >= k),
    "capped, by document": (
        lambda score, *_: 3 * torch.tanh(score / 3),
        lambda b, h, q, k: DOCUMENTS[q] == DOCUMENTS[k],
    ),
    "relative, with unseeing rows": (lambda score, b, h, q, k: score + BIASES[q - k], lambda b, h, q, k: q - k > 3 + b),
}


def operands(dtype=torch.float32, queries=QUERIES, keys=KEYS):
    shapes = [(2, queries, 4, 16), (2, keys, 2, 16), (2, keys, 2, 24)]
    return [sample(*shape, dtype=dtype).transpose(1, 2) for shape in shapes]


def attention(form, **settings):
    score, mask = FORMS[form]
    blocks = mask and create_block_mask(mask, 2, None, QUERIES, KEYS, "cpu")
    return lambda *given: flex_attention(*given, score, blocks, enable_gqa=True, **settings)


@pytest.mark.parametrize("form", FORMS)
def test_one_kernel_has_both_products(kernels, form):
    with torch.inference_mode(form == "plain"):
        check(attention(form), *operands())
    assert sum("bmm" in str(origins) for origins in kernels()) == 1


def test_the_statistics_of_rows():
    check(attention("relative, with unseeing rows", return_aux=AuxRequest(lse=True)), *operands())


def test_16_bit_floats():
    check(attention("alibi, causal", scale=0.1), *operands(torch.bfloat16))


def test_one_compilation_serves_all_lengths():
    def attend(*given):
        return flex_attention(*given, FORMS["alibi, causal"][0], enable_gqa=True)

    function = compiled(attend, dynamic=True)
    for given in (operands(), operands(queries=7, keys=33)):
        assert_same(function(*given), attend(*given))
    assert fuse_mlir.counters().compiles == 1
