"""Inputs are changed in place, at the cost of the elements that change."""

import contextlib
import copy
import mmap
import operator

import pytest
import torch
import torch.nn.functional as F

import fuse_mlir
from fuse_mlir.errors import NeedsEagerError
from fuse_mlir.overlaps import check_overlaps
from parity import assert_same, compiled, sample


def by_slice(cache, row, at):
    cache[:, at : at + 1] = row


def by_index_copy(cache, row, at):
    cache.index_copy_(1, at.view(1), row)


def by_indexing(cache, row, at):
    cache[:, at.view(1)] = row


def by_item(cache, row, at):
    cache[:, at.item()] = row[:, 0]


def by_head(cache, row, at):
    for head in range(2):
        cache[head, at.view(1)] = row[head]


def resident_pages(memory):
    """Of an anonymous mapping, those that have been read or written."""
    address = torch.frombuffer(memory, dtype=torch.uint8).data_ptr()
    with open("/proc/self/pagemap", "rb") as pagemap:
        pagemap.seek(address // mmap.PAGESIZE * 8)
        entries = bytearray(pagemap.read(len(memory) // mmap.PAGESIZE * 8))
    return int((torch.frombuffer(entries, dtype=torch.int64) < 0).sum())


@pytest.mark.parametrize("update", [by_slice, by_index_copy, by_indexing, by_item, by_head])
def test_cache_update_touches_only_the_new_rows(update):
    def decode(cache, row, at):
        update(cache, row * 2, at)
        return cache[:, :8].sum(1)

    memory = mmap.mmap(-1, 2 * 4096 * 64 * 4, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    cache, want = torch.frombuffer(memory, dtype=torch.float32).view(2, 4096, 64), torch.zeros(2, 4096, 64)
    function = compiled(decode, dynamic=update is by_slice)
    for step in (2, 3, 5):
        row, at = sample(2, 1, 64), step if update is by_slice else torch.tensor(step)
        assert_same(function(cache, row, at), decode(want, row, at))
    assert resident_pages(memory) == 2
    assert_same(cache, want)
    assert fuse_mlir.counters().compiles == 1


def check_changes(function, make_inputs, **options):
    ours, theirs = make_inputs(), make_inputs()
    assert_same(compiled(function, **options)(*ours), function(*theirs))
    assert_same(ours, theirs)


def test_attention_reads_the_updated_cache():
    def decode(keys, query, at):
        keys[:, :, at : at + 1] = query
        return F.scaled_dot_product_attention(query, keys[:, :, : at + 1], keys[:, :, : at + 1])

    inputs = sample(1, 2, 9, 8), sample(1, 2, 1, 8), 4
    check_changes(decode, lambda: copy.deepcopy(inputs), dynamic=True)


def test_changed_input_is_returned_as_itself_and_its_version_rises():
    x, weight = sample(4, 19), sample(19).requires_grad_()
    loss, version = (x * weight).sum(), x._version
    result, row = compiled(lambda x: (x.mul_(2), x[1]))(x)
    assert result is x
    assert row.data_ptr() == x[1].data_ptr()
    assert x._version > version
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.falls_back("aten.linalg_matrix_exp.default")
def test_call_out_reads_an_input_before_it_is_written():
    def step(x):
        before = torch.linalg.matrix_exp(x)
        x[0] = 1
        return before

    check_changes(step, lambda: (torch.eye(3) / 2,), fallback=True)


@pytest.mark.falls_back("aten.mul.Tensor")
def test_changes_that_native_code_cannot_make():
    def step(z, x):
        total = x.sum()
        z.mul_(2)
        x.data = x * 3
        return total

    check_changes(step, lambda: (torch.arange(4.0).cfloat(), torch.arange(5.0)), fallback=True)


def bump(a, b):
    a.add_(1)
    return b * 2


@pytest.mark.falls_back("graph")
def test_inputs_that_overlap_only_in_a_later_call():
    function = compiled(bump, fallback=True)
    function(sample(8), sample(8))
    ours, theirs = torch.arange(12.0), torch.arange(12.0)
    assert_same((function(ours[:8], ours[4:]), ours), (bump(theirs[:8], theirs[4:]), theirs))
    assert fuse_mlir.counters().calls == {"graph": 1}
    function = compiled(bump)
    function(sample(8), sample(8))
    with pytest.raises(fuse_mlir.FallbackError, match="shares memory"):
        function(ours[:8], ours[4:])
    assert_same(ours, theirs)


@pytest.mark.falls_back("aten.as_strided.default", "aten.as_strided_scatter.default")
def test_inputs_that_overlap_when_traced():
    def overlapping():
        x = torch.arange(12.0)
        return x[:8], x[4:]

    check_changes(bump, overlapping, fallback=True)


def test_interleaved_inputs_are_both_written_natively():
    def swap(a, b):
        first = a.clone()
        a.copy_(b)
        b.copy_(first)

    check_changes(swap, lambda: torch.arange(24.0).view(3, 8).split(4, 1))


def through_numpy(x):
    return torch.from_numpy(x.numpy())


# Each makes a tensor to write and one to read, from twelve floats.
SHARING = {
    "two storages": lambda x: (through_numpy(x)[:8], through_numpy(x)[4:]),
    "bytes": lambda x: (x[4:], x.view(torch.uint8)[40:]),
    "complex": lambda x: (x[4:], through_numpy(x).view(torch.cfloat)),
}


@pytest.mark.falls_back("graph", "aten.mul.Tensor")
@pytest.mark.parametrize("how", SHARING)
def test_inputs_that_share_memory_however_they_were_made(how):
    function = compiled(bump, fallback=True)
    function(*(x.clone() for x in SHARING[how](sample(12))))
    ours, theirs = torch.arange(12.0) / 7, torch.arange(12.0) / 7
    assert_same((function(*SHARING[how](ours)), ours), (bump(*SHARING[how](theirs)), theirs))


@pytest.mark.falls_back("graph")
def test_overlap_with_an_input_that_autograd_writes_after_the_graph():
    def outcome(function):
        x = torch.arange(12.0, requires_grad=True)
        y = x * 1
        result = function(y[:8], y[4:])
        return result, y, torch.autograd.grad(result.sum(), x)

    function = compiled(bump, fallback=True)
    function(*((sample(12).requires_grad_() * 1)[:8] for _ in range(2)))
    assert_same(outcome(function), outcome(bump))


@pytest.mark.falls_back("graph", "aten.as_strided*")
@pytest.mark.parametrize("dynamic", [False, True])
def test_inputs_that_overlap_in_another_way_than_when_traced(dynamic):
    function = compiled(bump, fallback=True, dynamic=dynamic)
    for first, second in [(0, 2), (0, 1), (1, 3), (0, 6), (0, 2)]:
        ours, theirs = torch.arange(12.0), torch.arange(12.0)
        got, want = (f(x[first : first + 4], x[second : second + 4]) for f, x in ((function, ours), (bump, theirs)))
        assert_same((got, ours), (want, theirs))
    assert_same(function(torch.zeros(4), torch.ones(4)), torch.full([4], 2.0))


def test_search_for_overlaps_is_exact():
    def view(x):
        sizes, strides = torch.randint(1, 4, [3]).tolist(), torch.randint(0, 14, [3]).tolist()
        return x.as_strided(sizes, strides, int(torch.randint(9, [])))

    verdicts = set()
    for _ in range(300):
        memory = torch.zeros(100, dtype=torch.int32)
        a, b = view(memory), view(memory.view(torch.int16))
        a.fill_(-1)
        verdicts.add(overlaps := bool(b.any()))
        with pytest.raises(NeedsEagerError) if overlaps else contextlib.nullcontext():
            check_overlaps({0}, [a, b])
    assert verdicts == {False, True}


def shift(x):
    x[1:] = x[:-1]


OVERLAPPING_WRITES = {
    "operand": lambda x: x[1:].add_(x[:-1]),
    "assignment": shift,
    "transposed": lambda x: operator.imul(x, x.t()),
    "expanded": lambda x: (x + 1).expand(2, 4, 4).sin_(),
}


@pytest.mark.falls_back("graph")
@pytest.mark.parametrize("name", OVERLAPPING_WRITES)
def test_overlapping_write_is_refused_as_in_eager(name):
    with pytest.raises(RuntimeError, match="single memory location"):
        compiled(OVERLAPPING_WRITES[name], fallback=True)(sample(4, 4))


def test_write_from_the_same_tensor_that_eager_takes():
    def step(x):
        x[:2] = x[2:]
        x[:, :2] += x[:, 2:]
        x.mul_(x)

    check_changes(step, lambda: (torch.arange(16.0).view(4, 4),))
