import ctypes
import gc
import itertools

import pytest
import torch
import torch.nn.functional as F
from torch.ao.quantization.fx import _decomposed  # noqa: F401
from torch.testing import assert_close

import fuse_mlir
from weight_formats import FORMATS, Quantized, octets, signed

ops = torch.ops.quantized_decomposed
BYTES = {torch.int8: (-128, 127, torch.int8), torch.uint8: (0, 255, torch.uint8)}


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def compiled(function, freeze=True, **settings):
    torch.compiler.reset()
    return torch.compile(function, backend="fuse", options={"freeze": freeze}, **settings)


def assert_near(result, expected, tolerance=1e-5):
    assert_close(result, expected, rtol=tolerance, atol=tolerance * float(expected.abs().max()))


def steady_kernels(function, *arguments, freeze=True):
    kernels = fuse_mlir.explain(function, *arguments, options={"freeze": freeze}).kernels
    return [kernel for kernel in kernels if not kernel["runs_once"]]


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    for rows, freeze in [(1, True), (1, False), (3, True), (37, True), (37, False)]:
        layer, x = Quantized(name, 77, 192), torch.randn(rows, 192)
        assert_near(compiled(layer, freeze)(x), layer(x), 1e-2 if name == "rounded" else 1e-5)


@pytest.mark.parametrize("name", ["halves", "gptq", "table", "int8_by_row"])
@pytest.mark.parametrize("rows", [1, 40])
def test_no_weights_are_expanded(name, rows):
    layer, x = Quantized(name, 256, 1024), torch.randn(rows, 1024)
    stored = sum(tensor.nbytes for tensor in layer.buffers())
    for freeze in (True, False):
        (kernel,) = steady_kernels(layer, x, freeze=freeze)
        assert sum(read["bytes"] for read in kernel["reads"]) <= 1.05 * stored + x.nbytes


def test_any_number_of_rows():
    layer = Quantized("halves", 50, 128)
    for first in (2, 30):
        function = compiled(layer, dynamic=True)
        for rows in (first, 3, 5, 64):
            x = torch.randn(rows, 128)
            assert_near(function(x), layer(x))


@pytest.mark.parametrize("scale", [0, 1e-30, 1, 1e30])
def test_activations_keep_their_precision_at_any_scale(scale):
    layer, x = Quantized("halves", 64, 256), scale * torch.randn(1, 256) * torch.logspace(0, -3, 256)
    x[0, 0] = scale * 3.999
    exact = x.double() @ layer.unpack(*layer.buffers()).flatten(1).double().t()
    assert_near(compiled(layer)(x).double(), exact, 1e-6)


@pytest.mark.parametrize("special", [float("nan"), float("inf")])
def test_an_activation_that_is_not_finite_reaches_its_own_row(special):
    layer, x = Quantized("signed_pairs", 64, 128), torch.randn(2, 128)
    x[0, 70] = special
    assert torch.equal(compiled(layer)(x).isfinite(), layer(x).isfinite())


def test_a_code_beyond_its_table_is_an_error():
    codes, x = torch.full((32, 64), 9, dtype=torch.uint8), torch.randn(1, 64)
    with pytest.raises(IndexError):
        compiled(lambda table: F.linear(x, table[codes.long()]))(torch.randn(9))


def private_megabytes():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    with open("/proc/self/status", encoding="utf-8") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) / 1024


def test_graphs_share_one_packed_copy_until_the_weights_go():
    layer = Quantized("int8_by_group", 8192, 8192)
    function = compiled(layer, dynamic=False)
    function(torch.randn(16, 8192))
    before = private_megabytes()
    for rows in (1, 3, 40):
        function(torch.randn(rows, 8192))
    assert private_megabytes() - before < 48
    layer.part0, layer.part1 = None, None
    assert before - private_megabytes() > 100


def test_a_change_to_shared_weights_reaches_every_graph():
    layers = [torch.nn.Linear(128, 128) for _ in range(2)]
    layers[1].load_state_dict(layers[0].state_dict())
    function, inputs = compiled(lambda layer, x: layer(x), dynamic=False), [torch.randn(rows, 128) for rows in (1, 9)]
    for _ in range(3):
        for layer, x in itertools.product(layers, inputs):
            assert_near(function(layer, x), layer(x))
        layers[0].weight[40, 77] += 1


class Integers(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.register_buffer("weight", weight)

    def forward(self, x, x_zero, weight_zero):
        return (x.int() - x_zero) @ (self.weight.int() - weight_zero).t()


@pytest.mark.parametrize("make", list(itertools.product([signed, octets], repeat=2)))
@pytest.mark.parametrize("rows", [1, 29])
def test_integer_sums_are_exact(make, rows):
    layer, x = Integers(make[0](45, 131)), make[1](rows, 131)
    x[0], layer.weight[:2] = torch.tensor(128).to(x.dtype), torch.tensor([[128], [255]]).to(layer.weight.dtype)
    for freeze, zeros in [(True, (0, 0)), (False, (7, -100)), (True, (signed(rows, 1).int(), signed(45, 1).int()))]:
        assert torch.equal(compiled(layer, freeze)(x, *zeros), layer(x, *zeros))


@pytest.mark.parametrize("transposes", [False, True])
def test_int_mm(transposes):
    left, right = signed(33, 72), signed(40, 72).t() if transposes else signed(72, 40)
    assert torch.equal(compiled(lambda a, b: torch._int_mm(a, b))(left, right), torch._int_mm(left, right))


@pytest.mark.parametrize("rows", [1, 13])
def test_sums_by_group_are_one_kernel(rows):
    def product(x, codes, scales):
        return ((x.int() @ codes.int()) * scales).sum(0)

    arguments = signed(6, rows, 32), signed(6, 32, 50), torch.randn(6, 1, 50)
    assert_near(compiled(product)(*arguments), product(*arguments))
    kernel = steady_kernels(product, *arguments)[-1]
    assert {"aten.bmm.default", "aten.sum.dim_IntList"} <= {op["target"] for op in kernel["ops"]}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pytorchs_packed_products(dtype):
    x, tolerance = torch.randn(3, 128, dtype=dtype), 1e-5 if dtype == torch.float32 else 2e-2
    calls = [(torch._weight_int8pack_mm, (signed(48, 128), torch.rand(48, dtype=dtype)))]
    for rows in (16, 128, 176):
        packed = torch._convert_weight_to_int4pack_for_cpu(torch.randint(16, (rows, 128), dtype=torch.int32), 1)
        calls.append((torch._weight_int4pack_mm_for_cpu, (packed, 32, torch.randn(4, rows, 2, dtype=dtype))))
    for op, rest in calls:
        assert_near(compiled(lambda *a, op=op: op(*a))(x, *rest), op(x, *rest), tolerance)


class Paired(torch.nn.Module):
    """A float product between quantize and dequantize ops, as PT2E writes it."""

    def __init__(self, product, shape, dtype, zero):
        super().__init__()
        self.product, self.limits, self.zero = product, BYTES[dtype], zero
        self.register_buffer("codes", signed(*shape))
        self.register_buffer("scales", torch.rand(shape[0]) / 100)
        self.register_buffer("zeros", signed(shape[0]).long())
        self.register_buffer("bias", torch.randn(shape[0]))

    def forward(self, x):
        if self.zero is None:
            scale, zero = ops.choose_qparams.tensor(x, *self.limits[:2], 1e-6, self.limits[2])
            x = ops.quantize_per_tensor.tensor(x, scale, zero, *self.limits)
            x = ops.dequantize_per_tensor.tensor(x, scale, zero, *self.limits)
        else:
            x = ops.quantize_per_tensor(x, 0.03, self.zero, *self.limits)
            x = ops.dequantize_per_tensor(x, 0.03, self.zero, *self.limits)
        weight = ops.dequantize_per_channel(self.codes, self.scales, self.zeros, 0, *BYTES[torch.int8])
        return self.product(x, weight, self.bias)


PRODUCTS = {
    "linear": (F.linear, (24, 50), (2, 7, 50)),
    "padded": (lambda *a: F.conv2d(*a, padding=1), (20, 12, 3, 3), (2, 12, 9, 11)),
    "first_layer": (lambda *a: F.conv2d(*a, padding=2, stride=2), (16, 3, 5, 5), (1, 3, 20, 20)),
    "grouped": (lambda *a: F.conv2d(*a, groups=2), (16, 8, 1, 1), (1, 16, 6, 6)),
}


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize(("dtype", "zero"), [(torch.int8, -5), (torch.uint8, 120), (torch.uint8, None)])
def test_a_quantized_pair_becomes_an_integer_product(name, dtype, zero):
    product, shape, input_shape = PRODUCTS[name]
    layer, x = Paired(product, shape, dtype, zero), torch.randn(input_shape)
    assert_near(compiled(layer)(x), layer(x))
    if zero is not None or name == "linear":
        buffers = fuse_mlir.explain(layer, x, options={"freeze": True}).graphs[0]["buffers"]
        assert any("* i32(" in line and "sum(" in line for buffer in buffers for line in buffer["expression"] or ())


def test_the_other_quantizing_ops():
    limits = BYTES[torch.int8]

    def run(x, scales, zeros, group_scales):
        token = ops.choose_qparams_per_token(x, torch.int8)
        asymmetric = ops.choose_qparams_per_token_asymmetric(x, torch.int8)
        groups = ops.quantize_per_channel_group(x, group_scales, group_scales * 0, *limits, 8)
        return (
            ops.quantize_per_channel(x, scales, zeros, 1, *limits),
            ops.dequantize_per_token(ops.quantize_per_token(x, *asymmetric, *limits), *token, *limits, torch.float32),
            ops.dequantize_per_channel_group(groups, group_scales, None, *limits, 8, torch.float32),
            ops.choose_qparams_symmetric.tensor(x, 0, 255, 1e-6, torch.uint8),
            ops.quantize_per_tensor.tensor2(x, scales[0], zeros[0], zeros[1] - 20, zeros[1] + 20, torch.int8),
        )

    arguments = torch.randn(5, 16), torch.rand(16) / 9 + 0.01, signed(16).long() // 9, torch.rand(5, 2) + 0.01
    assert_close(compiled(run)(*arguments), run(*arguments))
