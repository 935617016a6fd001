"""Usage: scalar_ops.py FOLDER RUNNER_LIBRARIES

Runs each `arith` and `math` op on the awkward values of its types, and compares fuse-run's bits with those of
stock mlir-opt and mlir-runner. Where those depart from MLIR's definitions, as in rounding and in the
extremes of zeros, exact fractions say what is right.
"""

import functools
import itertools
import math
import re
import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
STOCK = (
    "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops,"
    "math-extend-to-supported-types{target-type=f32},convert-math-to-funcs,"
    "convert-math-to-llvm,convert-math-to-libm,arith-emulate-unsupported-floats{source-types=bf16 target-type=f32},"
    "arith-expand{include-bf16},convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"
)


class Case(NamedTuple):
    body: str  # Computes %y from %x0, %x1 and so on.
    inputs: list[str]
    output: str
    rows: list[tuple[int, ...]]  # The bits of the inputs.
    exact: list[int] | None = None
    ulps: int = 0


def width(kind):
    return sum(FORMATS[kind]) + 1 if kind in FORMATS else 64 if kind == "index" else int(kind[1:])


def signed(bits, kind):
    return bits - (bits >> (width(kind) - 1) << width(kind))


@functools.cache
def value_of(bits, kind):
    """A fraction, or else an infinity or a NaN."""
    exponents, digits = FORMATS[kind]
    sign, exponent, rest = (-1) ** (bits >> exponents + digits), bits >> digits & 2**exponents - 1, bits % 2**digits
    if exponent == 2**exponents - 1:
        return math.nan if rest else sign * math.inf
    return (
        sign
        * (rest + (exponent > 0) * 2**digits)
        * Fraction(2) ** (max(exponent, 1) - 2 ** (exponents - 1) + 1 - digits)
    )


def rounded(value, kind, mode="to_nearest_even"):
    """The bits for a fraction."""
    exponents, digits = FORMATS[kind]
    infinity, size = 2**exponents - 1 << digits, abs(value)
    low, high = 0, infinity
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if value_of(middle, kind) <= size else (low, middle)
    below = size - value_of(low, kind)
    above = (value_of(high, kind) if high < infinity else 2**2 ** (exponents - 1)) - size
    goes_out = {
        "to_nearest_even": below > above or (below == above and low % 2),
        "to_nearest_away": below >= above,
        "toward_zero": False,
        "upward": value > 0,
        "downward": value < 0,
    }[mode]
    return (high if below and goes_out else low) | (value < 0) << exponents + digits


def is_nan(bits, kind):
    return kind in FORMATS and value_of(bits, kind) != value_of(bits, kind)


def place(bits, kind):
    """Counts along the floats in their order, in which -0 comes just before 0."""
    return bits if signed(bits, kind) >= 0 else (1 << width(kind) - 1) - bits - 1


def extreme(pick, kind, *row):
    return next((x for x in row if is_nan(x, kind)), pick(row, key=lambda x: place(x, kind)))


@functools.cache
def samples(kind):
    top = 1 << width(kind) - 1
    if kind not in FORMATS:
        return sorted({number % (2 * top) for number in (0, 1, -1, 2, -2, 3, 7, -7, 100, top, top - 1, top + 1)})
    infinity = 2 ** FORMATS[kind][0] - 1 << FORMATS[kind][1]
    sizes = [0, 1, infinity - 1, infinity, *(rounded(Fraction(x), kind) for x in (0.5, 1, 1.5, 2.5, 0.3, 100.7))]
    return [*sizes, *(size | top for size in sizes), infinity | 1 << FORMATS[kind][1] - 1]


def case(op, inputs, output, where=lambda *row: True, ulps=0, suffix=None):
    operands = ", ".join(f"%x{i}" for i in range(len(inputs)))
    step = 3 if len(inputs) > 2 else 1
    rows = [row for row in itertools.product(*(samples(kind)[::step] for kind in inputs)) if where(*row)]
    return Case(f"%y = {op} {operands} : {suffix or inputs[0]}", inputs, output, rows, None, ulps)


def conversion(op, source, target, where=lambda x: True):
    return case(op, [source], target, where, suffix=f"{source} to {target}")


def integer_cases(kind):
    bits, pair = width(kind), [kind, kind]
    for op in "addi subi muli andi ori xori maxsi maxui minsi minui".split():
        yield case(f"arith.{op}", pair, kind)
    for op in "divsi divui remsi remui ceildivsi ceildivui floordivsi".split():
        yield case(f"arith.{op}", pair, kind, lambda x, y: y and (x, y) != (1 << bits - 1, 2**bits - 1))
    for op in ("shli", "shrsi", "shrui"):
        yield case(f"arith.{op}", pair, kind, lambda x, y: y < bits)
    for predicate in "eq ne slt sle sgt sge ult ule ugt uge".split():
        yield case(f"arith.cmpi {predicate},", pair, "i1")
    if kind == "index":
        for op, other in itertools.product(("index_cast", "index_castui"), ("i8", "i32")):
            yield conversion(f"arith.{op}", kind, other)
            yield conversion(f"arith.{op}", other, kind)
        return
    yield case("math.absi", [kind], kind)
    yield case("math.ipowi", pair, kind, lambda x, y: x or signed(y, kind) >= 0)
    for op, target in itertools.product(("sitofp", "uitofp"), ("f16", "f32", "f64")):
        yield conversion(f"arith.{op}", kind, target)
    if bits < 64:
        yield conversion("arith.extsi", kind, "i64")
        yield conversion("arith.extui", kind, "i64")
        yield conversion("arith.trunci", "i64", kind)


def float_cases(kind):
    pair, zeros = [kind, kind], (0, 1 << width(kind) - 1)
    for op in "addf subf mulf divf remf".split():
        yield case(f"arith.{op}", pair, kind)
    for op, pick in (("maximumf", max), ("minimumf", min)):
        test = case(f"arith.{op}", pair, kind)
        yield test._replace(exact=[extreme(pick, kind, *row) for row in test.rows])
    for op in ("maxnumf", "minnumf"):
        yield case(f"arith.{op}", pair, kind, lambda x, y: x not in zeros or y not in zeros)
    for predicate in "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split():
        yield case(f"arith.cmpf {predicate},", pair, "i1")
    yield case("arith.negf", [kind], kind)
    yield case("math.copysign", pair, kind)
    for op in "absf ceil floor round roundeven trunc sqrt".split():
        yield case(f"math.{op}", [kind], kind)
    for op in ("isnan", "isinf", "isfinite"):
        test = case(f"math.{op}", [kind], "i1")
        yield test._replace(exact=[getattr(math, op)(value_of(x, kind)) for (x,) in test.rows])
    for op, least in (("fptosi", -128), ("fptoui", -1)):
        yield conversion(f"arith.{op}", kind, "i8", lambda x, least=least: least < value_of(x, kind) < 128)
    clamp = case("", [kind] * 3, kind, lambda x, low, high: value_of(low, kind) < value_of(high, kind))
    exact = [extreme(max, kind, extreme(min, kind, x, high), low) for x, low, high in clamp.rows]
    yield clamp._replace(body=f"%y = math.clampf %x0 to [%x1, %x2] : {kind}", exact=exact)
    if kind != "f64":
        yield conversion("arith.extf", kind, "f64")
    if width(kind) == 16:
        return
    yield case("math.fma", [kind] * 3, kind)
    for op in "rsqrt exp exp2 log log2 log10 sin cos tan asin acos atan sinh cosh tanh erf erfc cbrt".split():
        periodic = op in ("sin", "cos", "tan")
        yield case(
            f"math.{op}", [kind], kind, lambda x, p=periodic: not (p and 1e6 < abs(value_of(x, kind)) < math.inf), 8
        )
    for op in ("powf", "atan2"):
        yield case(f"math.{op}", pair, kind, ulps=4)
    yield case("math.fpowi", [kind, "i32"], kind, ulps=100, suffix=f"{kind}, i32")


def near_ties(kind, epsilon):
    """Values on and beside the midpoints between the floats of `kind`."""
    exponents, digits = FORMATS[kind]
    one = rounded(Fraction(1), kind)
    for low, sign, shift in itertools.product(
        (0, 1, one, one + 1, (2**exponents - 1 << digits) - 2), (1, -1), (-1, 0, 1)
    ):
        middle = (value_of(low, kind) + value_of(low + 1, kind)) / 2
        yield sign * middle * (1 + shift * epsilon)


def rounding_cases():
    modes = ("", "to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
    pairs = (("f64", "f32"), ("f64", "f16"), ("f64", "bf16"), ("f32", "f16"), ("f32", "bf16"))
    for (source, target), mode in itertools.product(pairs, modes):
        rows = [rounded(x, source) for x in near_ties(target, Fraction(2) ** (1 - FORMATS[source][1]))]
        rows += [x for x in samples(source) if isinstance(value_of(x, source), Fraction) and value_of(x, source)]
        exact = [rounded(value_of(x, source), target, mode or "to_nearest_even") for x in rows]
        yield Case(
            f"%y = arith.truncf %x0 {mode} : {source} to {target}", [source], target, [(x,) for x in rows], exact
        )
    for op, kind in itertools.product(("sitofp", "uitofp"), ("i32", "i64")):
        ties = [(odd << width(kind) - 11) + step for odd in (257, 259, -257) for step in (-1, 0, 1)]
        rows = [x % 2 ** width(kind) for x in ties] + samples(kind)
        exact = [rounded(Fraction(signed(x, kind) if op == "sitofp" else x), "bf16") for x in rows]
        yield Case(f"%y = arith.{op} %x0 : {kind} to bf16", [kind], "bf16", [(x,) for x in rows], exact)
    for kind in ("f16", "bf16"):  # The product is a tie, which the least of addends breaks.
        factors = [rounded(1 + Fraction(odd, 2 ** FORMATS[kind][1]), kind) for odd in (1, 3)]
        rows = list(itertools.product(factors, [rounded(Fraction(x), kind) for x in (1536, -1536)], (0, 1, 0x8001)))
        exact = [rounded(value_of(x, kind) * value_of(y, kind) + value_of(z, kind), kind) for x, y, z in rows]
        yield Case(f"%y = math.fma %x0, %x1, %x2 : {kind}", [kind] * 3, kind, rows, exact)


def text_of(cases):
    """A function with a result for each case: its bits, as i64."""
    lines, types = [], [f"tensor<{len(c.rows)}xi64>" for c in cases]
    for n, (c, tensor) in enumerate(zip(cases, types, strict=True)):
        count = len(c.inputs)
        for i in range(count):
            lines.append(f"%a{n}_{i} = arith.constant dense<{[signed(row[i], 'i64') for row in c.rows]}> : {tensor}")
        lines += [
            f"%e{n} = tensor.empty() : {tensor}",
            f"%r{n} = linalg.map ins({', '.join(f'%a{n}_{i}' for i in range(count))} : {', '.join([tensor] * count)})",
            f"outs(%e{n} : {tensor}) ({''.join(f'%w{i}: i64, ' for i in range(count))}%old: i64) {{",
        ]
        for i, kind in enumerate(c.inputs):
            whole = f"i{width(kind)}"
            lines.append(f"%n{i} = arith.{'bitcast' if whole == 'i64' else 'trunci'} %w{i} : i64 to {whole}")
            lines.append(f"%x{i} = arith.{'index_cast' if kind == 'index' else 'bitcast'} %n{i} : {whole} to {kind}")
        whole = f"i{width(c.output)}"
        lines += [
            c.body,
            f"%b = arith.{'index_cast' if c.output == 'index' else 'bitcast'} %y : {c.output} to {whole}",
            f"%z = arith.{'bitcast' if whole == 'i64' else 'extui'} %b : {whole} to i64",
            "linalg.yield %z : i64 }",
        ]
    results = ", ".join(f"%r{n}" for n in range(len(cases)))
    ours = [f"func.func @main() -> ({', '.join(types)}) {{", *lines, f"return {results} : {', '.join(types)} }}"]
    stock = ["func.func private @printMemrefI64(tensor<*xi64>)", "func.func @main() {", *lines]
    for n, tensor in enumerate(types):
        stock.append(f"%u{n} = tensor.cast %r{n} : {tensor} to tensor<*xi64>")
        stock.append(f"func.call @printMemrefI64(%u{n}) : (tensor<*xi64>) -> ()")
    return "\n".join(ours), "\n".join([*stock, "return }"])


def output_of(command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def run_stock(cases, libraries):
    lowered = output_of(["mlir-opt", f"--pass-pipeline=builtin.module({STOCK})"], text_of(cases)[1])
    lowered = re.sub(r"\{fastmath = #arith[^}]*\}", "", lowered)  # Which the runner cannot read.
    printed = output_of(["mlir-runner", "--entry-point-result=void", f"--shared-libs={libraries}"], lowered)
    return [[int(x) % 2**64 for x in data.split(",")] for data in re.findall(r"data = \n\[(.*)\]", printed)]


def run_ours(cases, folder, options):
    (folder / "ops.mlir").write_text(text_of(cases)[0])
    paths = [folder / f"{n}.npy" for n in range(len(cases))]
    listing = output_of(["fuse-run", folder / "ops.mlir", "--kernels", *options, *(f"--output={p}" for p in paths)])
    scalar = re.findall(".*scalar loops.*", listing)
    assert "reference" in options or not scalar, scalar
    return [
        struct.unpack(f"<{len(c.rows)}Q", p.read_bytes()[-8 * len(c.rows) :]) for c, p in zip(cases, paths, strict=True)
    ]


def agree(c, got, wanted):
    if got == wanted:
        return True
    if is_nan(got, c.output) or is_nan(wanted, c.output):
        return is_nan(got, c.output) and is_nan(wanted, c.output)
    return abs(place(got, c.output) - place(wanted, c.output)) <= c.ulps


def main(folder, libraries):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    cases = [c for kind in ("i8", "i32", "i64", "index") for c in integer_cases(kind)]
    cases += [c for kind in FORMATS for c in float_cases(kind)]
    cases = sorted([*cases, *rounding_cases()], key=lambda c: c.exact is not None)
    wanted = run_stock([c for c in cases if c.exact is None], libraries)
    wanted += [c.exact for c in cases[len(wanted) :]]
    faults = 0
    for options in (["--cpu", "native"], ["--cpu", "x86-64"], ["--mode", "reference"]):
        for c, results, rights in zip(cases, run_ours(cases, folder, options), wanted, strict=True):
            wrong = [row for row in zip(c.rows, results, rights, strict=True) if not agree(c, *row[1:])]
            for row, got, right in wrong[:2]:
                print(f"{options[1]}: {c.body} of {list(map(hex, row))} is {got:#x}, not {right:#x}")
            faults += len(wrong)
    return f"{faults} results are wrong" if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
