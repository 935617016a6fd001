"""`compile` and `load`, and the programs and arrays that they give."""

import array
import gc
import os
import signal
import subprocess
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import fuse_mlir
from fuse_mlir import Port

ROOT = Path(__file__).parents[2]

ARITHMETIC = """
!m = !fuse.tensor<[n, 3], f32>
!v = !fuse.tensor<[3], f32>
fuse.graph @main(%x: !m {fuse.name = "x"}, %bias: !v {fuse.name = "bias"}) -> (!m {fuse.name = "less"}, !m) {
  %less = fuse.sub %x, %bias : (!m, !v) -> !m
  %times = fuse.mul %x, %bias : (!m, !v) -> !m
  fuse.return %less, %times : !m, !m
}"""


def numbers(*shape, dtype=np.float32):
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def identity(written_type):
    return fuse_mlir.compile(f"func.func @f(%x: {written_type}) -> {written_type} {{ return %x : {written_type} }}")


def negation(written_type, result_type):
    return fuse_mlir.compile(f"""
        fuse.graph @f(%x: !fuse.tensor<{written_type}>) -> !fuse.tensor<{result_type}> {{
          %y = fuse.neg %x : (!fuse.tensor<{written_type}>) -> !fuse.tensor<{result_type}>
          fuse.return %y : !fuse.tensor<{result_type}>
        }}""")


class Lender:
    """An array of a library that has DLPack alone."""

    def __init__(self, lent):
        self.lent = lent

    def __dlpack__(self, **wishes):
        return self.lent.__dlpack__(**wishes)


class OldLender(Lender):
    def __dlpack__(self):
        return self.lent.__dlpack__()


@pytest.fixture(scope="module")
def arithmetic():
    return fuse_mlir.compile(ARITHMETIC)


def test_arguments_go_by_position_or_name(arithmetic):
    x, bias = numbers(4, 3), np.float32([5, 7, 11])
    for results in (arithmetic(x, bias), arithmetic(x, bias=bias), arithmetic(bias=bias, x=x)):
        assert type(results) is tuple
        assert_array_equal([np.from_dlpack(result) for result in results], [x - bias, x * bias])


def test_names_and_types(arithmetic):
    assert arithmetic.inputs == (
        Port("x", "float32", ("n", 3), False, False),
        Port("bias", "float32", (3,), False, False),
    )
    assert [port.name for port in arithmetic.outputs] == ["less", "output1"]
    assert repr(arithmetic) == (
        "<fuse_mlir.Program (x: float32[n, 3], bias: float32[3]) -> (less: float32[n, 3], output1: float32[n, 3])>"
    )


def test_arguments_have_the_names_of_the_text():
    program = fuse_mlir.compile("""\ufeff// é\r
        func.func @f(%first : f32, %arg1: f32, %2: f32, %args: f32,
            %arg4: f32 loc("from jax"), %own: f32 {fuse.name = "taken"}, %taken: f32, %a.b-c: f32 {fuse.frozen},
            %far: f32 loc("text":99:1)) -> f32 {
          return %a.b-c : f32
        }""")
    names = ["first", "input1", "input2", "args", "from jax", "taken", "input6", "a.b-c", "input8"]
    assert [port.name for port in program.inputs] == names
    assert program.inputs[7].is_frozen
    assert np.asarray(program(**{name: position for position, name in enumerate(names)})) == 7


X, BIAS = numbers(4, 3), numbers(3)


@pytest.mark.parametrize(
    ("arguments", "named", "error", "message"),
    [
        ([X], {}, TypeError, r"'bias' is missing; the program takes \(x, bias\)"),
        ([X, BIAS, X], {}, TypeError, "got 3 arguments"),
        ([X], {"bais": BIAS}, TypeError, "'bais' is unknown"),
        ([X], {"x": X}, TypeError, "'x' is given twice"),
        ([X, BIAS], {"x": X}, TypeError, "'x' is given twice"),
        ([X, BIAS.astype(np.float64)], {}, TypeError, "'bias' is float64, but must be float32"),
        ([X, torch.ones(3, dtype=torch.bfloat16)], {}, TypeError, "'bias' is bfloat16, but must be float32"),
        ([X, BIAS.astype(object)], {}, TypeError, "'bias' is object"),
        ([X, BIAS.astype("M8[s]")], {}, TypeError, r"'bias' is datetime64\[s\]"),
        ([X, [1.0, 2.0, 3.0]], {}, TypeError, "'bias' is of <class 'list'>"),
        ([None, BIAS], {}, TypeError, "'x' is of <class 'NoneType'>"),
        ([X, 2.0], {}, TypeError, "'bias' is 2.0, but must be an array of float32"),
        ([X, X], {}, ValueError, "'bias' has rank 2, but must have rank 1"),
        ([X.reshape(*[1] * 9, 12), BIAS], {}, ValueError, "'x' has rank 10"),
        ([X, numbers(4)], {}, ValueError, r"\('bias'\) has size 4 in dimension 0, but the graph has 3"),
        ([X.T, BIAS], {}, ValueError, r"\('x'\) has size 4 in dimension 1"),
        ([X, torch.ones(3, requires_grad=True)], {}, BufferError, "'bias' cannot be read: .*detach"),
        ([X, torch.ones(3, dtype=torch.cfloat).conj().imag], {}, BufferError, "'bias' is negated lazily"),
        ([X.T.copy().T, torch._efficientzerotensor(3)], {}, (BufferError, ValueError), "'bias'"),
        ([torch._efficientzerotensor(3, 4).t(), BIAS], {}, (BufferError, ValueError), "'x'"),
        ([X, torch.ones(3, device="meta")], {}, BufferError, "'bias' cannot be read"),
    ],
)
def test_wrong_argument_is_named(arithmetic, arguments, named, error, message):
    with pytest.raises(error, match=message):
        arithmetic(*arguments, **named)


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def field_of_records(x):
    records = np.zeros(x.shape, [("x", x.dtype), ("flag", "u1")])
    records["x"] = x
    return records["x"]


LAYOUTS = {
    "row-major": lambda x: x,
    "column-major": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "every other": lambda x: np.repeat(x, 2, 1)[:, ::2],
    "padded rows": lambda x: np.pad(x, ((0, 0), (0, 5)))[:, : x.shape[1]],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "field": field_of_records,
    "one row": lambda x: x[:1][::-1],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize(
    "strides", ["", "[1, n]", "[s, 1]", "[1, s]", "[s, t]", '["-m", 1]', "[m, -1]", '["2*m + 1", 2]']
)
def test_any_layout_is_copied_to_the_graphs(strides):
    negate = negation(f"[n, m], f32{', strides ' * bool(strides)}{strides}", "[n, m], f32")
    for name, arrange in LAYOUTS.items():
        x = arrange(numbers(5, 7))
        assert_array_equal(np.from_dlpack(negate(x)), -x, err_msg=name)


@pytest.mark.parametrize("element", ["i8", "i16", "i32", "i64"])
def test_elements_of_each_width_are_copied(element):
    same = identity(f"tensor<?x?x{element}>")
    for name, arrange in LAYOUTS.items():
        x = arrange(numbers(5, 7, dtype=f"int{element[1:]}") * -3)
        assert_array_equal(same(x), x, err_msg=name)


def test_result_may_have_negative_strides():
    negate = negation("[n, 3], f32", "[n, 3], f32, strides [-3, -1]")
    result = np.from_dlpack(negate(numbers(50, 3)))
    assert result.strides == (-12, -4)
    assert_array_equal(result, -numbers(50, 3))


def test_result_that_does_not_fit_is_a_memory_error():
    with pytest.raises(MemoryError):
        negation("[n, m], f32, strides [0, 0]", "[n, m], f32")(np.broadcast_to(np.float32(1), (1 << 30, 1 << 30)))


def test_layout_that_would_lose_elements_is_refused():
    negate = negation("[4, 3], f32, strides [0, 1]", "[4, 3], f32")
    assert_array_equal(negate(np.broadcast_to(BIAS, (4, 3))), -np.broadcast_to(BIAS, (4, 3)))
    with pytest.raises(ValueError, match="'x'"):
        negate(X)


def test_other_libraries_arrays(arithmetic):
    tensor = torch.arange(40.0).reshape(5, 8)[1:4, 2:6].t()
    for x in (tensor, Lender(tensor.numpy()), OldLender(tensor.numpy())):
        less, _ = arithmetic(x, array.array("f", [1, 2, 3]))
        assert_array_equal(less, tensor.numpy() - BIAS)
    assert_array_equal(arithmetic(less, memoryview(BIAS))[0], tensor.numpy() - 2 * BIAS)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("i1", "bool"),
        ("ui8", "uint8"),
        ("ui16", "uint16"),
        ("ui32", "uint32"),
        ("ui64", "uint64"),
        ("f16", "float16"),
        ("bf16", "bfloat16"),
        ("f64", "float64"),
        ("complex<f32>", "complex64"),
        ("complex<f64>", "complex128"),
        ("f8E4M3FN", "float8_e4m3fn"),
        ("f8E5M2", "float8_e5m2"),
    ],
)
def test_dtypes(element, dtype):
    same = identity(f"tensor<?x3x{element}>")
    x = numbers(3, 2, dtype=getattr(ml_dtypes, dtype, dtype)).T
    if "complex" in dtype:
        x = x * (1 - 2j)
    assert same.inputs[0][1:3] == same.outputs[0][1:3] == (dtype, ("s0", 3))
    result = same(x)
    assert (result.dtype, result.shape) == (dtype, (2, 3))
    assert_array_equal(np.asarray(result), x, strict=True)
    assert_array_equal(np.asarray(result, complex), x.astype(complex))
    tensor = torch.from_dlpack(result)
    assert (tensor.dtype, tensor.tolist()) == (getattr(torch, dtype), x.tolist())
    assert_array_equal(np.asarray(same(tensor)), x)


def test_only_signless_integers_take_either_sign():
    assert_array_equal(identity("tensor<1xi16>")(np.uint16([65535])), [-1])
    with pytest.raises(TypeError, match="'x' is int16, but must be uint16"):
        identity("tensor<1xui16>")(np.int16([1]))
    with pytest.raises(TypeError, match="'x' is uint8, but must be int8"):
        negation("[1], i8", "[1], i8")(np.uint8([1]))


@pytest.mark.parametrize(
    ("scalar", "taken", "too_far", "refused"),
    [
        ("f32", [0.5, 3, np.float32(2), np.float64(0.25)], [10**400], [np.int32(1)]),
        ("f64", [0.1], [], [1j]),
        ("index", [-(2**63), 2**63 - 1], [-(2**63) - 1, 2**64], [1.0]),
        ("i8", [-128, 127], [-129, 256], [1.5]),
        ("tensor<ui8>", [0, 255], [-1, 256], []),
        ("tensor<ui64>", [2**64 - 1], [-1, 2**64], []),
        ("i1", [True, False, np.True_], [], [1]),
    ],
)
def test_python_numbers_stand_for_scalars(scalar, taken, too_far, refused):
    same = identity(scalar)
    assert [np.asarray(same(number)).item() for number in taken] == taken
    for error, wrong in ((OverflowError, too_far), (TypeError, refused)):
        for number in wrong:
            with pytest.raises(error, match="'x'"):
                same(number)


def test_written_input_changes_in_place():
    double = fuse_mlir.compile("""
        func.func @f(%x: memref<?x?xf32>) {
          linalg.add ins(%x, %x : memref<?x?xf32>, memref<?x?xf32>) outs(%x : memref<?x?xf32>)
          return
        }""")
    assert double.inputs[0].is_written
    for name in ("row-major", "column-major", "reversed", "every other", "big-endian", "field"):
        x = LAYOUTS[name](numbers(5, 7))
        before = x.copy()
        assert double(x) == ()
        assert_array_equal(x, 2 * before, err_msg=name)
    tensor = torch.ones(4, 4)
    double(tensor[:, 1:3])
    assert tensor.tolist() == [[1, 2, 2, 1]] * 4
    constant = numbers(2, 2)
    constant.flags.writeable = False
    for x in (constant, Lender(constant), OldLender(numbers(2, 2))):
        with pytest.raises(ValueError, match="'x' is changed by the program"):
            double(x)


def test_result_is_shared_and_outlives_its_program():
    negate = negation("[4, 3], f32", "[4, 3], f32, strides [1, 4]")
    result = negate(X)
    assert (repr(result), result.__dlpack_device__()) == ("<fuse_mlir.Array float32 (4, 3)>", (1, 0))
    views = [np.from_dlpack(result), np.asarray(result), torch.from_dlpack(result).numpy()]
    views.append(torch.from_dlpack(result.__dlpack__()).numpy())
    copy = np.from_dlpack(result, copy=True)
    assert memoryview(result).tolist() == (-X).tolist()
    with pytest.raises(BufferError, match="contiguous"):
        np.frombuffer(result, np.float32)
    with pytest.raises(BufferError, match="CPU"):
        result.__dlpack__(dl_device=(2, 0))
    del result, negate
    gc.collect()
    views[0] *= 2
    assert_array_equal(views, [-2 * X] * 4)
    assert_array_equal(copy, -X)


@pytest.mark.parametrize("lend", [lambda x: x, Lender, OldLender])
def test_arguments_are_let_go(arithmetic, lend):
    x = numbers(4, 3)
    alive = weakref.ref(x)
    arithmetic(lend(x), BIAS)
    with pytest.raises(ValueError, match="bias"):
        arithmetic(lend(x), numbers(5))
    del x
    assert alive() is None


def test_frozen_inputs_may_be_replaced():
    product = fuse_mlir.compile("""
        !x = !fuse.tensor<[8, 300], f32>
        !w = !fuse.tensor<[300, 300], f32>
        fuse.graph @f(%x: !x, %w: !w {fuse.frozen}) -> !x {
          %y = fuse.matmul %x, %w : (!x, !w) -> !x
          fuse.return %y : !x
        }""")
    assert [port.is_frozen for port in product.inputs] == [False, True]
    x, w = np.ones((8, 300), np.float32), np.ones((300, 300), np.float32)
    # Each view is another array at the same address, and differs in one element, which sampling would miss.
    for row in range(100, 110):
        w[row, 151] += 1
        assert_array_equal(product(x, w.view()), x @ w)
    product(x, w)
    w[177, 33] += 1
    product.drop_packed_weights()
    assert_array_equal(product(x, w), x @ w)


def test_threads_share_a_program(arithmetic):
    inputs = [np.asfortranarray(numbers(rows, 3)) if rows % 2 else numbers(rows, 3) for rows in range(1, 9000, 45)]
    with ThreadPoolExecutor(4) as pool:
        for x, (less, _) in zip(inputs, pool.map(lambda x: arithmetic(x, BIAS), inputs), strict=True):
            assert_array_equal(less, x - BIAS)


@pytest.fixture(scope="module")
def spin():
    """Ends when another thread sets the flag. The limit, minutes away, only keeps a failure from hanging."""
    return fuse_mlir.compile("""
        !i = !fuse.tensor<[], i64>
        !b = !fuse.tensor<[], i1>
        fuse.graph @f(%start: !i, %flag: !i) -> !i {
          %limit = fuse.constant 34359738368 : i64
          %one = fuse.constant 1 : i64
          %end = fuse.while(%start : !i) -> !i {
          ^bb0(%i: !i):
            %early = fuse.lt %i, %limit : (!i, i64) -> !b
            %unset = fuse.lt %flag, %one : (!i, i64) -> !b
            %both = fuse.logical_and %early, %unset : (!b, !b) -> !b
            fuse.yield %both : !b
          } do {
          ^bb0(%i: !i):
            %next = fuse.add %i, %one : (!i, i64) -> !i
            fuse.yield %next : !i
          }
          fuse.return %end : !i
        }""")


def test_other_threads_run_during_a_call(spin):
    flag = np.zeros((), np.int64)
    timer = threading.Timer(0.05, flag.fill, [1])
    timer.start()
    assert np.asarray(spin(0, flag)) < 2**35
    timer.join()


def test_ctrl_c_stops_a_call(spin, request):
    # A shell's background job starts with the signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start() or spin(0, 0)
    assert np.asarray(spin(7, 1)) == 7


def test_failure_in_a_kernel_has_its_line():
    divide = fuse_mlir.compile("""func.func @f(%x: tensor<2xi32>) -> tensor<2xi32> {
        %y = arith.divsi %x, %x : tensor<2xi32>
        return %y : tensor<2xi32>
    }""")
    with pytest.raises(fuse_mlir.DivisionError, match="text:2"):
        divide(np.int32([1, 0]))


def test_sources(tmp_path):
    text, bytecode = tmp_path / "{é}.mlir", tmp_path / "f.mlirbc"
    text.write_text(ARITHMETIC)
    subprocess.run(
        [Path(fuse_mlir.__file__).with_name("bin") / "fuse-opt", text, "--emit-bytecode", "-o", bytecode], check=True
    )
    for source in (text, text.read_bytes(), bytecode, str(bytecode), bytecode.read_bytes()):
        assert_array_equal(fuse_mlir.compile(source, threads=1)(x=X, bias=BIAS)[0], X - BIAS)


def test_function_is_chosen():
    text = """
        func.func @first(%x: f32, %y: f32) -> f32 { return %x : f32 }
        func.func @second(%x: f32, %y: f32) -> f32 { return %y : f32 }"""
    assert np.asarray(fuse_mlir.compile(text, function="second")(1, 2)) == 2
    with pytest.raises(fuse_mlir.GraphError, match="choose one of first, second"):
        fuse_mlir.compile(text)


def test_tuning_keeps_the_bits():
    x, row = np.sin(numbers(64, 768)), np.cos(numbers(768))
    plain, tuned = (fuse_mlir.compile(ROOT / "examples/block.mlir", tune=tune) for tune in (False, True))
    assert_array_equal(tuned(x, x, row, row, row), plain(x, x, row, row, row))


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("func.func @f() {\n  nonsense\n}", {}, fuse_mlir.GraphError, "text:2"),
        ("nowhere.mlir", {}, OSError, "nowhere.mlir: No such file"),
        (b"", {}, fuse_mlir.GraphError, "there is no fuse.graph"),
        (3, {}, TypeError, "'source' must be"),
        (ARITHMETIC, {"threads": 0}, ValueError, "'threads' must be"),
        (ARITHMETIC, {"schedules": "{kernel9 = []}"}, fuse_mlir.GraphError, "kernel9"),
    ],
)
def test_what_cannot_be_compiled(source, options, error, message):
    with pytest.raises(error, match=message):
        fuse_mlir.compile(source, **options)


class Total(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 2)
        self.register_buffer("total", torch.ones(2))

    def forward(self, rows):
        return self.total.add_(self.linear(rows).sum(0)) * 2


def test_export_has_instances_and_state(tmp_path):
    model = Total().requires_grad_(False)
    step = model.linear(torch.from_numpy(X)).sum(0).numpy()
    sizes = ({0: torch.export.Dim("n", max=100)},)
    fuse_mlir.export(
        torch.export.export(model, (torch.ones(2, 3),), dynamic_shapes=sizes), tmp_path / "net", cpu="native"
    )
    first = fuse_mlir.load(tmp_path / "net")
    assert [port.name for port in first.inputs] == ["rows"]
    assert first.cpu
    assert_allclose(first(rows=X), 2 * (1 + step), rtol=1e-5)
    second, state = first.instance(), first.state()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(first, [X] * 39))
    assert_allclose(first.state()["total"], 1 + 40 * step, rtol=1e-5)
    assert_allclose(state["total"], 1 + step, rtol=1e-5)
    first.reset()
    assert_array_equal(first.state()["total"], [1, 1])
    del first
    with pytest.raises(fuse_mlir.CheckError, match="100"):
        second(numbers(101, 3))
    second.reset()
    assert_allclose(second(np.asfortranarray(X)), 2 * (1 + step), rtol=1e-5)


def test_missing_export_is_named(tmp_path):
    with pytest.raises(OSError, match=r"net\.o: No such file"):
        fuse_mlir.load(tmp_path / "net")
