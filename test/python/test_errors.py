"""Errors name the user's line, and leave the compiled function usable."""

import os
import traceback

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.exc import BackendCompilerFailed

import fuse_mlir
from parity import assert_same, check, compiled, place_of, sample


def test_index_out_of_range():
    def look_up(table, index):
        return table[index] * 2

    function, table = compiled(look_up), sample(7, 18)
    for index in [7, -8, 2**40]:
        with pytest.raises(fuse_mlir.OutOfRangeError, match=place_of(look_up)) as raised:
            function(table, torch.tensor([0, index, 1]))
        assert isinstance(raised.value, IndexError)
        assert isinstance(raised.value, RuntimeError)
    assert_same(function(table, torch.tensor([-7, 6, 0])), table[[0, 6, 0]] * 2)


NEVER_WRAPPING = {
    "embedding": lambda table, index: F.embedding(index, table),
    "gather": lambda table, index: table.gather(0, index[:, None]),
    "index_select": lambda table, index: table.index_select(0, index),
    "index_add": lambda table, index: table.index_add(0, index, table[:1]),
    "index_copy": lambda table, index: table.index_copy(0, index, table[:1]),
    "scatter": lambda table, index: table.scatter(0, index[:, None], 1.0),
    "index_reduce": lambda table, index: table.index_reduce(0, index, table[:1], "amax"),
}


@pytest.mark.parametrize("name", NEVER_WRAPPING)
def test_negative_index_is_refused_as_in_eager(name):
    arguments = sample(7, 18), torch.tensor([-1])
    with pytest.raises((IndexError, RuntimeError)) as eager:
        NEVER_WRAPPING[name](*arguments)
    with pytest.raises(eager.type, match="out of"):
        compiled(NEVER_WRAPPING[name])(*arguments)


def test_integer_division_by_zero():
    def share(total, parts):
        return total // parts

    function, total = compiled(share), torch.arange(41)
    with pytest.raises(RuntimeError, match=f"{place_of(share)}.*zero"):
        function(total, torch.arange(41).flip(0))
    assert_same(function(total, total + 1), total // (total + 1))


class NegativeError(Exception):
    pass


@torch.library.custom_op("fuse_test::checked_root", mutates_args=())
def checked_root(x: torch.Tensor) -> torch.Tensor:
    if x.min() < 0:
        raise NegativeError(x.min().item())
    return x.sqrt()


checked_root.register_fake(torch.empty_like)


@pytest.mark.falls_back("fuse_test.checked_root.default")
def test_exception_of_a_call_out_arrives_as_it_is():
    function = compiled(lambda x: checked_root(x * 2) + 1, fallback=True)
    with pytest.raises(NegativeError) as raised:
        function(torch.tensor([2.0, -3.0]))
    assert raised.value.args == (-6.0,)
    assert function(torch.tensor([2.0, 8.0])).tolist() == [3.0, 5.0]


@pytest.mark.falls_back("aten.multinomial.default")
def test_traceback_holds_no_borrowed_tensor():
    function = compiled(lambda x: torch.multinomial(x - 1, 1), fallback=True)
    with pytest.raises(RuntimeError, match="probability") as raised:
        function(torch.zeros(2))
    frames = [frame for frame, _ in traceback.walk_tb(raised.tb)]
    callback = [frame.f_code.co_name for frame in frames].index("_call_out")
    assert frames[callback].f_locals["borrowed"] == []
    assert not any(frame.f_locals for frame in frames[callback + 1 :])


def test_forbidden_fallback_names_op_line_and_reason():
    def wave(x):
        return torch.special.bessel_j0(x)

    message = f"aten.special_bessel_j0.default at {place_of(wave)} would run in PyTorch.*no fuse op does this"
    with pytest.raises(BackendCompilerFailed, match=message) as raised:
        compiled(wave)(sample(5))
    assert isinstance(raised.value.inner_exception, fuse_mlir.FallbackError)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x * 1j, "its result has the dtype torch.complex64"),
        (lambda x: torch.native_dropout(x, 0.5, False), "'train' is False, and only True is compiled"),
    ],
    ids=["dtype", "argument"],
)
def test_reasons(function, reason):
    with pytest.raises(BackendCompilerFailed, match=reason):
        compiled(function)(sample(3, 3))


@pytest.mark.parametrize("mode", ["reduce-overhead", "max-autotune"])
def test_standard_modes(mode):
    assert torch.compile(lambda x: x * 2, backend="fuse", mode=mode)(torch.ones(1)).item() == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"frieze": True}}, "no option 'frieze'; its options are freeze, fallback, tune, "),
        ({"options": {"fallback": "no"}}, "must be True or False"),
        ({"mode": "fastest"}, "takes the modes default, reduce-overhead"),
    ],
    ids=["name", "value", "mode"],
)
def test_bad_options(settings, message):
    with pytest.raises(BackendCompilerFailed, match=message):
        torch.compile(lambda x: x + 1, backend="fuse", **settings)(sample(3))


def test_unknown_cpu(monkeypatch):
    monkeypatch.setenv("FUSE_CPU", "abacus")
    with pytest.raises(BackendCompilerFailed, match="abacus"):
        check(lambda x: x + 1, sample(3))


def test_source_file_whose_name_is_not_utf8():
    names = {"fuse_mlir": fuse_mlir}
    source = "def look_up(x, i):\n    with fuse_mlir.strict_fusion():\n        return x[i]"
    exec(compile(source, os.fsdecode(b"caf\xe9.py"), "exec"), names)
    check(names["look_up"], sample(3), torch.tensor([2]))
    with pytest.raises(fuse_mlir.OutOfRangeError, match=r"caf\\udce9.py:3"):
        compiled(names["look_up"])(sample(3), torch.tensor([3]))
    assert "udce9.py:3" in str(fuse_mlir.explain(names["look_up"], sample(3), torch.tensor([2])))
