"""Pointwise work on an operand that lies in another order, where the blocks do not fit the sizes."""

import pytest
import torch

import fuse_mlir
from parity import assert_same, check, compiled, name_of, sample

SIZES = [(45, 300), (301, 48), (9, 17), (32, 64), (3, 4)]


def mixed(x, y):
    return {
        "sum": x + y.mT,
        "by rows": x * x[..., :1] + y.mT,
        "slice": (x[:, 1:, :-1] - y.mT[:, :-1, 1:]),
        "joined": torch.cat([x, y.mT], -1),
        "choice": torch.where(x > 0, x, y.mT),
    }


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int32], ids=name_of)
def test_at_symbolic_sizes(dtype):
    function = compiled(mixed, dynamic=True)
    for rows, columns in SIZES:
        x, y = sample(2, rows, columns, dtype=dtype), sample(2, columns, rows, dtype=dtype)
        assert_same(function(x, y), mixed(x, y))


@pytest.mark.parametrize(("rows", "columns"), SIZES)
def test_in_place_and_nothing_beside_it(rows, columns):
    def update(frame, y):
        frame[1:-1, 1:-1].mul_(3).add_(y.t())

    frame, y = sample(rows + 2, columns + 2), sample(columns, rows)
    want = frame.clone()
    update(want, y)
    compiled(update)(frame, y)
    assert_same(frame, want)


def test_blocks_in_registers_overwrite_an_operand_whose_last_block_is_short():
    def update(x, y):
        x.mul_(3).add_(y.t())

    x, y = sample(45, 300, dtype=torch.float64), sample(300, 45, dtype=torch.float64)
    (kernel,) = fuse_mlir.explain(update, x.clone(), y).kernels
    assert kernel["schedules"][0].startswith("transposed_blocks")
    want = x * 3 + y.t()
    compiled(update)(x, y)
    assert_same(x, want)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
def test_beside_a_large_stream_that_has_other_loops(dtype):
    check(lambda x, y: torch.cat([x, y.mT], -1), sample(3, 300, 290, dtype=dtype), sample(3, 270, 300, dtype=dtype))
    check(
        lambda x, y: torch.cat([x, y.mT], -1),
        sample(2, 12, 17, dtype=dtype),
        sample(2, 17, 12, dtype=dtype),
        dynamic=True,
    )


def test_a_division_of_integers():
    check(lambda x, y: x // y.t(), sample(45, 70, dtype=torch.int32), torch.randint(1, 9, (70, 45), dtype=torch.int32))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=name_of)
def test_a_copy_keeps_every_bit(dtype):
    x = torch.arange(-(2**15), 2**15).short().view(dtype).view(128, 512)
    assert torch.equal(compiled(lambda x: x.t().contiguous())(x).view(torch.int16), x.t().view(torch.int16))
