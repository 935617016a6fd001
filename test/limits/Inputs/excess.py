"""Usage: excess.py KIND COUNT

Prints a program that has COUNT of something.
"""

import sys

TENSOR = "tensor<4xf32>"


def function(name, body, arguments=f"%x: {TENSOR}"):
    return f"func.func {name}({arguments}) -> {TENSOR} {{\n{body}\nreturn %y : {TENSOR}\n}}\n"


def aliases(count):
    chain = "".join(f"#l{i + 1} = loc(callsite(#l0 at #l{i}))\n" for i in range(count))
    return '#l0 = loc("a.py":1:1)\n' + chain + function("@main", f"%y = arith.negf %x : {TENSOR} loc(#l{count})")


def types(count):
    return "!t0 = f32\n" + "".join(f"!t{i + 1} = tuple<!t{i}>\n" for i in range(count))


def operators(count):
    return f"#map = affine_map<(i) -> ({'- ' * count}i)>"


def regions(count):
    return "module {" * count + "}" * count


def bytecode_regions(count):
    """A function of nested `scf.execute_region`s in version 0 of the format, where only sections state a length."""
    tables = "011f070103050103070305030905050b0d031b0d03010d071b0b0b0b0b01030f02251f03050507090b050f0d0105110513050101"
    ops = bytes.fromhex(f"050110010703010503110103070301{'09071001070301' * count}05{'090001' * count}050001")
    names = b"builtin\0func\0scf\0module\0return\0execute_region\0yield\0function_type\0sym_name\0f\0"
    rest = bytes.fromhex("060301050100b11505131d0d1f0f0f090b11") + names
    return b"ML\xefR\x01test\0" + bytes.fromhex(tables) + b"\x04\0" + len(ops).to_bytes(8, "little") + ops + rest


def doubling_calls(count):
    def calls(callee):
        return "\n".join(f"%{y} = call @f{callee}(%{x}) : ({TENSOR}) -> {TENSOR}" for x, y in ("xh", "hy"))

    first = function("private @f0", f"%y = math.sin %x : {TENSOR}")
    others = "".join(function(f"private @f{i + 1}", calls(i)) for i in range(count))
    return first + others + function("@main", calls(count))


def scalars(count):
    chain = "".join(f"%s{i + 1} = arith.addf %s{i}, %s0 : f32\n" for i in range(count))
    fill = f"%y = linalg.fill ins(%s{count} : f32) outs(%x : {TENSOR}) -> {TENSOR}"
    return function("@main", f"%s0 = arith.constant 1.0 : f32\n{chain}{fill}")


if __name__ == "__main__":
    program = globals()[sys.argv[1]](int(sys.argv[2]))
    sys.stdout.buffer.write(program if isinstance(program, bytes) else program.encode())
