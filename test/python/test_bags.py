"""Bags of embeddings are loops whose lengths come from data."""

import re
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import fuse_mlir
from parity import assert_same, check, check_gradients, compiled, sample

OFFSETS = torch.tensor([0, 0, 1, 700, 700, 702, 750])


def every_mode(table, indices, offsets, weights, **settings):
    modes = {mode: F.embedding_bag(indices, table, offsets, mode=mode, **settings) for mode in ("sum", "mean", "max")}
    return modes | {
        "weighted": F.embedding_bag(indices, table, offsets, None, 2, False, "sum", False, weights, **settings)
    }


def operands(columns, count=750, offsets=OFFSETS, dtype=torch.float64):
    return (
        sample(9, columns, dtype=dtype),
        torch.randint(9, (count,), dtype=offsets.dtype),
        offsets,
        sample(count, dtype=dtype),
    )


@pytest.mark.parametrize(("columns", "settings"), [(1, {}), (67, {"padding_idx": 3, "include_last_offset": True})])
def test_every_mode_and_its_gradients(columns, settings):
    check_gradients(lambda *given: every_mode(*given, **settings), *operands(columns))


def test_wide_rows_are_added_a_few_at_a_time():
    given = operands(531)
    assert "column_reduction" in str(fuse_mlir.explain(every_mode, *given))
    check(every_mode, *given)


@pytest.mark.parametrize("columns", [96, 128, 768])
def test_rows_of_whole_vectors_keep_their_totals_in_registers(columns):
    table, indices, offsets, weights = operands(columns, dtype=torch.float32)
    given = table.round(), indices, offsets, weights.round()
    assert "totals = " in " ".join(str(fuse_mlir.explain(every_mode, *given)).split())
    check(lambda *x: every_mode(*x, padding_idx=3), *given)
    indices[-1] = 2**40
    with pytest.raises(fuse_mlir.OutOfRangeError):
        compiled(every_mode)(*given)


@pytest.mark.parametrize("columns", [72, 128])
def test_bags_of_a_large_table_fetch_the_next(columns):
    """The last bags look past the end of the indices."""
    table, indices = sample(70_000, columns), torch.randint(70_000, (301,))
    check(lambda *x: F.embedding_bag(*x, mode="sum"), indices, table, torch.arange(0, 301, 3))


def test_one_compilation_serves_all_sizes():
    function = compiled(every_mode, dynamic=True)
    for given in (operands(20, offsets=OFFSETS.int()), operands(3, 5, torch.tensor([0, 4]).int())):
        assert_same(function(*given), every_mode(*given))
    assert fuse_mlir.counters().compiles == 1


def test_a_maximum_is_nan_only_if_its_first_row_is():
    table = torch.tensor([[nan, 1], [2, nan], [-inf, -inf], [nan, nan]], requires_grad=True)
    indices, offsets = torch.tensor([0, 1, 3, 1, 0, 2, 3]), torch.tensor([0, 2, 5, 6])
    check_gradients(lambda x: F.embedding_bag(indices, x, offsets, mode="max", padding_idx=3), table)


@pytest.mark.parametrize("mode", ["sum", "max"])
@pytest.mark.parametrize("offsets", [OFFSETS, OFFSETS[:1]], ids=["several", "one"])
def test_the_work_does_not_grow_with_bags_times_indices(mode, offsets):
    """A split refuses loops that end where the data says, which shows that these do."""
    table, indices, _, weights = operands(64, dtype=torch.float32)
    arguments = indices, table, offsets, None, 2, False, mode, False, weights if mode == "sum" else None, False, 1
    keys = re.findall(r"schedule of (k_\w+)", str(fuse_mlir.explain(F.embedding_bag, *arguments)))
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="the length of a reduction comes from data"):
        fuse_mlir.explain(
            F.embedding_bag, *arguments, options={"schedules": f"{{{keys[-1]} = [#fuse.schedule<split_reduction>]}}"}
        )


def test_a_sum_is_one_loop_over_each_bag_with_no_copy_of_its_rows():
    table, indices, offsets, _ = operands(64, dtype=torch.float32)
    (graph,) = fuse_mlir.explain(lambda *x: F.embedding_bag(*x, mode="mean").relu(), indices, table, offsets).graphs
    assert all(step["kind"] == "kernel" for step in graph["steps"])
    assert [buffer["sizes"] for buffer in graph["buffers"] if 750 in buffer["sizes"]] == [[750]]


@pytest.mark.parametrize(
    ("index", "offsets", "error"),
    [
        (9, [0, 2], fuse_mlir.OutOfRangeError),
        (-1, [0, 2], fuse_mlir.OutOfRangeError),
        (0, [1, 2], fuse_mlir.CheckError),
        (0, [0, -5], fuse_mlir.CheckError),
        (0, [0, 2**40], fuse_mlir.CheckError),
    ],
)
def test_bad_indices_and_offsets(index, offsets, error):
    def bags(*given):
        return F.embedding_bag(*given, mode="sum")

    table = sample(9, 5)
    check(bags, torch.tensor([1, 2, 3]), table, torch.tensor([0, 2]))
    with pytest.raises(error, match=r"test_bags\.py"):
        compiled(bags)(torch.tensor([1, index, 3]), table, torch.tensor(offsets))


@torch.no_grad()
def test_frozen_bags_inside_a_model():
    def score(indices, offsets, weights):
        pooled = [bags[0](indices, offsets, weights), bags[1](indices, offsets), bags[2](indices.view(-1, 2)[:7])]
        return head(torch.cat(pooled, 1)).softmax(-1), pooled[1].square().sum(0), pooled[0].T.contiguous()

    bags, head = [nn.EmbeddingBag(9, 130, mode=mode) for mode in ("sum", "mean", "max")], nn.Linear(390, 8)
    given = operands(1, dtype=torch.float32)[1:]
    results = torch.compile(score, backend="fuse", options={"freeze": True})(*given)
    torch.testing.assert_close(results, score(*given), rtol=1e-3, atol=1e-3)


def test_an_explanation_counts_each_index_once():
    table, indices = sample(5000, 64), torch.randint(5000, (750,))
    explanation = fuse_mlir.explain(lambda *x: F.embedding_bag(*x, mode="sum"), indices, table, OFFSETS)
    assert explanation.kernels[-1]["bytes"] == pytest.approx(750 * 64 * 4, rel=0.1)
