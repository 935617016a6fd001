"""Inputs for tests, and the comparison with eager PyTorch that most of them make."""

from math import inf, nan

import torch
from torch.utils._pytree import tree_leaves

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
DTYPES = [*FLOATS, *INTEGERS, torch.bool]
SPECIAL_VALUES = [nan, inf, -inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 100.0, -100.0, 1e-30]

# Relative and absolute. Those of 16-bit floats allow for two roundings that fall differently.
TOLERANCES = {
    torch.float64: (1e-10, 1e-10),
    torch.float32: (1e-4, 1e-5),
    torch.float16: (2e-3, 2e-3),
    torch.bfloat16: (1.6e-2, 1.6e-2),
}


def name_of(dtype):
    return str(dtype).removeprefix("torch.")


def place_of(function, offset=1):
    """A line of the function, as messages give it. By default, the first of its body."""
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno + offset}"


def sample(*shape, dtype=torch.float32):
    if dtype.is_floating_point:
        return torch.randn(shape).to(dtype)
    if dtype == torch.bool:
        return torch.rand(shape) > 0.5
    return torch.randint(0 if dtype == torch.uint8 else -100, 100, shape).to(dtype)


def compiled(function, *, fallback=False, dynamic=False):
    return torch.compile(function, backend="fuse", fullgraph=True, dynamic=dynamic, options={"fallback": fallback})


def assert_same(got, want):
    """Values, dtypes, sizes and strides. A dictionary's keys name its results in messages."""
    if isinstance(want, dict):
        assert got.keys() == want.keys()
        pairs = [(key, *pair) for key in want for pair in zip(*map(tree_leaves, (got[key], want[key])), strict=True)]
    else:
        pairs = [(key, *pair) for key, pair in enumerate(zip(tree_leaves(got), tree_leaves(want), strict=True))]
    faults = [f"result {key}: {fault}" for key, a, b in pairs if (fault := _difference(a, b))]
    assert not faults, "\n".join(faults)


def _difference(got, want):
    if not isinstance(want, torch.Tensor):
        return None if got == want else f"{got}, not {want}"
    relative, absolute = TOLERANCES.get(want.dtype, (None, None))
    try:
        torch.testing.assert_close(got, want, rtol=relative, atol=absolute, equal_nan=True)
    except AssertionError as error:
        return " ".join(str(error).split())
    if want.layout != torch.strided or want.numel() == 0:
        return None
    same = all(size == 1 or a == b for size, a, b in zip(want.shape, got.stride(), want.stride(), strict=True))
    return None if same else f"strides {got.stride()}, not {want.stride()}"


def check(function, *arguments, **options):
    """Compiles, by default with no fallback allowed, and compares with eager. Returns the compiled result."""
    got = compiled(function, **options)(*arguments)
    assert_same(got, function(*arguments))
    return got


def check_gradients(function, *arguments, **options):
    """The same, and for the gradients of all the results together with respect to each float argument."""

    def both(function):
        inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in arguments]
        results = function(*inputs)
        outputs = [result for result in tree_leaves(results) if result.requires_grad]
        torch.manual_seed(0)
        weights = [sample(*output.shape, dtype=output.dtype) for output in outputs]
        gradients = torch.autograd.grad(outputs, [x for x in inputs if x.requires_grad], weights)
        return (results if isinstance(results, dict) else {"results": results}) | {"gradients": gradients}

    assert_same(both(compiled(function, **options)), both(function))
