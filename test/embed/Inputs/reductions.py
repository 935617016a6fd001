"""Prints a module that reduces rows in each way that compilers write, on data with ties, zeros and NaNs."""

import itertools
import random
import struct

ROWS, LENGTH = 12, 37
MATRIX, VALUES, POSITIONS = f"tensor<{ROWS}x{LENGTH}xf32>", f"tensor<{ROWS}xf32>", f"tensor<{ROWS}xi32>"
MAPS = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (i)>"
POSITION = "%j = linalg.index 1 : index\n%at = arith.index_cast %j : index to i32\n"


def data():
    generator = random.Random(1)
    pools = [[1.0, 2.0, -3.0], [0.0, -0.0], [1.0, 5.0, float("nan")], [float("-inf")], [float("inf"), 4.0]]
    pools += [[float("nan")], [*map(float, range(-20, 20)), float("nan")]]
    numbers = [generator.choice(pools[row % len(pools)]) for row in range(ROWS) for _ in range(LENGTH)]
    return struct.pack(f"<{len(numbers)}f", *numbers).hex()


def bodies():
    """Each gives %value from %x and %best, and perhaps %position from %at and %where."""
    for order, swaps in itertools.product(["ogt", "oge", "olt", "ole", "ugt", "ule"], [False, True]):
        arms = ("%best, %x", "%where, %at") if swaps else ("%x, %best", "%at, %where")
        chosen = f"%c = arith.cmpf {order}, %x, %best : f32\n%value = arith.select %c, {arms[0]} : f32\n"
        yield chosen
        yield f"{POSITION}{chosen}%position = arith.select %c, {arms[1]} : i32\n"
    # As torch-mlir and TOSA write it.
    for extreme, order in [("maximumf", "ogt"), ("minimumf", "olt"), ("maxnumf", "ogt")]:
        yield f"""{POSITION}%value = arith.{extreme} %x, %best : f32
%c = arith.cmpf {order}, %x, %best : f32\n%position = arith.select %c, %at, %where : i32\n"""
    # As JAX does.
    for order in ["ogt", "olt"]:
        yield f"""{POSITION}%beats = arith.cmpf {order}, %best, %x : f32\n%nan = arith.cmpf une, %best, %best : f32
%stays = arith.ori %beats, %nan : i1\n%tie = arith.cmpf oeq, %best, %x : f32
%sooner = arith.cmpi slt, %where, %at : i32
%keeps = arith.andi %tie, %sooner : i1\n%c = arith.ori %stays, %keeps : i1
%value = arith.select %stays, %best, %x : f32\n%position = arith.select %c, %where, %at : i32\n"""
    yield "%two = arith.constant 2.0 : f32\n%value = math.fma %x, %two, %best : f32\n"
    yield "%value = arith.subf %best, %x : f32\n"


def case(number, body, start):
    count = 2 if "%position" in body else 1
    names, types = ["%start", "%none"][:count], ", ".join([VALUES, POSITIONS][:count])
    shown = [f"call @show_values(%r#0) : ({VALUES}) -> ()", f"call @show_positions(%r#1) : ({POSITIONS}) -> ()"][:count]
    return f"""func.func @case{number}(%data: {MATRIX}) {{
%start = arith.constant dense<{start}> : {VALUES}\n%none = arith.constant dense<0> : {POSITIONS}
%r:{count} = linalg.generic {{indexing_maps = [{", ".join([MAPS[0], *[MAPS[1]] * count])}],
  iterator_types = ["parallel", "reduction"]}} ins(%data : {MATRIX}) outs({", ".join(names)} : {types}) {{
^bb0(%x: f32, {", ".join(["%best: f32", "%where: i32"][:count])}):
{body}linalg.yield {", ".join(["%value", "%position"][:count])} : {", ".join(["f32", "i32"][:count])}
}} -> ({types})
{" ".join(shown)}
return
}}"""


def shower(name, tensor, element, printed):
    return f"""func.func private @show_{name}(%row: {tensor}) {{
affine.for %i = 0 to {ROWS} {{
  %x = tensor.extract %row[%i] : {tensor}\n{printed}\n  vector.print %shown : {element}
}}
return
}}"""


CASES = list(itertools.product(bodies(), ["0xFF800000", "0x7F800000"]))
# Neither the sign of a NaN nor that of a zero extreme is fixed.
ANY_NAN = """%nan = arith.cmpf uno, %x, %x : f32\n%mark = arith.constant 999.0 : f32
%zero = arith.constant 0.0 : f32
%unsigned = arith.addf %x, %zero : f32
%shown = arith.select %nan, %mark, %unsigned : f32"""
print(
    shower("values", VALUES, "f32", ANY_NAN), shower("positions", POSITIONS, "i32", "%shown = arith.ori %x, %x : i32")
)
print(*(case(number, *parts) for number, parts in enumerate(CASES)), sep="\n")
print(f'func.func @main() {{\n%data = arith.constant dense<"0x{data()}"> : {MATRIX}')
print(*(f"call @case{number}(%data) : ({MATRIX}) -> ()" for number in range(len(CASES))), "return\n}", sep="\n")
