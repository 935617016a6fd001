"""Usage: mixed.py PLUGIN [FIRST COUNT]

Makes seeded programs that mix linalg on tensors and buffers with loads, stores, calls, loops and branches, and compares
what they print with and without fuse-codegen-pipeline. All values are small whole numbers, so any order of summing
gives the same.
"""

import os
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor

from finish import printed, printed_with

BATCH = 10
ANY = "memref<?x?x{0}, strided<[?, ?], offset: ?>>"
SAME, TURNED = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (j, i)>"
ROW, COLUMN = "affine_map<(i, j) -> (i)>", "affine_map<(i, j) -> (j)>"
SUFFIXES = {"f32": ("f", "f"), "i32": ("i", "si")}


def generic(maps, inputs, target, body, reduces=False):
    """`inputs` and `target` are pairs of a name and a type."""
    element = re.search(r"[fi]32", target[1])[0]
    ins = f"ins({', '.join(n for n, _ in inputs)} : {', '.join(t for _, t in inputs)})" if inputs else ""
    arguments = ", ".join(f"%e{i}: {element}" for i in range(len(maps)))
    kinds = f'["parallel", "{"reduction" if reduces else "parallel"}"]'
    result = f" -> {target[1]}" if target[1].startswith("tensor") else ""
    return (
        f"linalg.generic {{indexing_maps = [{', '.join(maps)}], iterator_types = {kinds}}} {ins} "
        f"outs({target[0]} : {target[1]}) {{\n^bb0({arguments}):\n{body}\nlinalg.yield %r : {element}\n}}{result}"
    )


def shared_functions(element):
    kind, signed = SUFFIXES[element]
    view, seven = ANY.format(element), "7.0" if element == "f32" else "7"
    body = f"%s = arith.add{kind} %e0, %e1 : {element}\n%r = arith.rem{signed} %s, %seven : {element}"
    return f"""
func.func private @printMemref{element.upper()}(memref<*x{element}>)
func.func private @show_{element}(%x: {view}) {{
  %any = memref.cast %x : {view} to memref<*x{element}>
  call @printMemref{element.upper()}(%any) : (memref<*x{element}>) -> ()
  return
}}
func.func private @exchange_{element}(%x: {view}, %y: {view}) {{
  %seven = arith.constant {seven} : {element}
  {generic([SAME, SAME], [("%x", view)], ("%y", view), body)}
  {generic([SAME, SAME], [("%y", view)], ("%x", view), body)}
  return
}}"""


class Program:
    """Every tensor and view is a square of one size."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.element = self.random.choice(list(SUFFIXES))
        self.kind, self.signed = SUFFIXES[self.element]
        self.size = self.random.choice([1, 2, 3, 5, 8, 9, 17, 20])
        self.side = "?" if self.random.random() < 0.4 else str(self.size)
        self.sizes = "%n, %n" if self.side == "?" else ""
        self.tensor = f"tensor<{self.side}x{self.side}x{self.element}>"
        self.view = ANY.format(self.element)
        self.lines, self.count = [], 0
        self.tensors, self.views, self.scalars = [], [], []
        self.seven = self.constant(7)
        self.scalars.append(self.constant(self.random.randint(-3, 3)))
        self.tensors.append(self.fresh())
        for _ in range(2):
            self.allocate()
        for _ in range(self.random.randint(4, 16)):
            self.random.choice([self.statement] * 12 + [self.jump])(0)
        for tensor in self.tensors[-2:]:
            self.show_tensor(tensor)
        for view in self.views:
            self.show(view)
        self.text = f"func.func @case{seed}(%n: index) {{\n" + "\n".join(self.lines) + "\nreturn\n}"

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def add(self, text):
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def constant(self, value):
        return self.add(f"arith.constant {float(value) if self.element == 'f32' else value} : {self.element}")

    def index(self, value=None):
        return self.add(f"arith.constant {self.random.randrange(self.size) if value is None else value} : index")

    def empty(self):
        return self.add(f"tensor.empty({self.sizes}) : {self.tensor}")

    def some_tensor(self):
        return self.random.choice(self.tensors[-3:] if self.random.random() < 0.7 else self.tensors)

    def pattern(self):
        cast = "%w = arith.sitofp %m : i32 to f32" if self.element == "f32" else "%w = arith.ori %m, %m : i32"
        return f"""%i = linalg.index 0 : index\n%j = linalg.index 1 : index
%k = affine.apply affine_map<(i, j) -> (i * {self.random.randint(1, 9)} + j * {self.random.randint(1, 9)} + 1)>(%i, %j)
%m = arith.index_cast %k : index to i32\n{cast}\n%r = arith.rem{self.signed} %w, {self.seven} : {self.element}"""

    def formula(self):
        operation = self.random.choice(["add", "sub", "mul"]) + self.kind
        return f"""%a = arith.{operation} %e0, %e1 : {self.element}
%b = arith.add{self.kind} %a, {self.random.choice(self.scalars)} : {self.element}
%r = arith.rem{self.signed} %b, {self.seven} : {self.element}"""

    def bound(self):
        return f"%r = arith.rem{self.signed} %e0, {self.seven} : {self.element}"

    def fresh(self):
        return self.add(generic([SAME], [], (self.empty(), self.tensor), self.pattern()))

    def bounded(self, tensor):
        return self.add(generic([SAME], [], (tensor, self.tensor), self.bound()))

    def allocate(self):
        side = 2 * self.size + 1
        whole_type = f"memref<{side}x{side}x{self.element}>"
        whole = self.add(f"memref.alloc() : {whole_type}")
        self.lines.append(generic([SAME], [], (whole, whole_type), self.pattern()))
        for _ in range(2):
            steps = [self.random.choice([1, 1, 2]) for _ in range(2)]
            starts = [self.random.randint(0, side - step * self.size) for step in steps]
            layout = f"strided<[{side * steps[0]}, {steps[1]}], offset: {starts[0] * side + starts[1]}>"
            part_type = f"memref<{self.size}x{self.size}x{self.element}, {layout}>"
            part = self.add(f"memref.subview {whole}{starts} {[self.size] * 2} {steps} : {whole_type} to {part_type}")
            view = self.add(f"memref.cast {part} : {part_type} to {self.view}")
            if self.random.random() < 0.25:
                view = self.add(f"memref.transpose {view} (i, j) -> (j, i) : {self.view} to {self.view}")
            self.views.append(view)

    def show(self, view):
        self.lines.append(f"func.call @show_{self.element}({view}) : ({self.view}) -> ()")

    def show_tensor(self, tensor):
        open_type = self.view.replace("?x?x", f"{self.side}x{self.side}x")
        buffer = self.add(f"bufferization.to_buffer {tensor} read_only : {self.tensor} to {open_type}")
        self.show(self.add(f"memref.cast {buffer} : {open_type} to {self.view}"))

    def on_tensors(self):
        x, y, t = self.some_tensor(), self.some_tensor(), self.tensor
        choice = self.random.randrange(8)
        if choice == 0:
            return self.bounded(
                self.add(f"linalg.matmul ins({x}, {y} : {t}, {t}) outs({self.some_tensor()} : {t}) -> {t}")
            )
        if choice == 1:
            line = f"tensor<{self.side}x{self.element}>"
            sums = self.add(f"tensor.empty({self.sizes[:2]}) : {line}")
            sums = self.add(f"linalg.fill ins({self.scalars[-1]} : {self.element}) outs({sums} : {line}) -> {line}")
            body = f"%r = arith.add{self.kind} %e0, %e1 : {self.element}"
            sums = self.add(generic([SAME, ROW], [(x, t)], (sums, line), body, reduces=True))
            maps = [SAME, self.random.choice([ROW, COLUMN]), SAME]
            return self.add(generic(maps, [(y, t), (sums, line)], (self.empty(), t), self.formula()))
        if choice == 2:
            height = self.random.randint(1, self.size)
            rows = [self.random.randint(0, self.size - height) for _ in range(2)]
            part_type, box = f"tensor<{height}x{self.size}x{self.element}>", f"[{height}, {self.size}] [1, 1]"
            part = self.add(f"tensor.extract_slice {x}[{rows[0]}, 0] {box} : {t} to {part_type}")
            return self.add(f"tensor.insert_slice {part} into {y}[{rows[1]}, 0] {box} : {part_type} into {t}")
        if choice == 3:
            return self.add(f"tensor.insert {self.scalars[-1]} into {x}[{self.index()}, {self.index()}] : {t}")
        if choice == 4:
            return self.bounded(self.add(f"arith.mul{self.kind} {x}, {y} : {t}"))
        maps = [self.random.choice([SAME, TURNED]), SAME, SAME]
        return self.add(generic(maps, [(x, t), (y, t)], (self.random.choice([self.empty(), y]), t), self.formula()))

    def on_buffers(self):
        x, y, z = (self.random.choice(self.views) for _ in range(3))
        view, place = self.view, f"[{self.index()}, {self.index()}]"
        choice = self.random.randrange(8)
        if choice == 0:
            self.scalars.append(self.add(f"memref.load {x}{place} : {view}"))
        elif choice == 1:
            self.lines.append(f"memref.store {self.scalars[-1]}, {x}{place} : {view}")
        elif choice == 2:
            self.lines.append(f"func.call @exchange_{self.element}({x}, {y}) : ({view}, {view}) -> ()")
        elif choice == 3:
            own_type = self.tensor.replace("tensor", "memref")
            own = self.add(f"memref.alloc({self.sizes}) : {own_type}")
            self.lines.append(f"linalg.fill ins({self.scalars[-1]} : {self.element}) outs({own} : {own_type})")
            self.lines.append(f"linalg.matmul ins({x}, {y} : {view}, {view}) outs({own} : {own_type})")
            self.lines.append(generic([SAME, SAME], [(own, own_type)], (z, view), self.bound()))
            self.lines.append(f"memref.dealloc {own} : {own_type}")
        elif choice == 4:
            own_type = self.tensor.replace("tensor", "memref")
            own = self.add(f"memref.alloc({self.sizes}) : {own_type}")
            self.lines.append(f"linalg.copy ins({x} : {view}) outs({own} : {own_type})")
            self.tensors.append(self.add(f"bufferization.to_tensor {own} restrict : {own_type} to {self.tensor}"))
        else:
            maps = [self.random.choice([SAME, SAME, TURNED]), SAME, SAME]
            self.lines.append(generic(maps, [(x, view), (y, view)], (z, view), self.formula()))

    def block(self, depth, carried=None):
        saved = self.tensors[:], self.scalars[:]
        self.tensors += [carried] if carried else []
        for _ in range(self.random.randint(1, 4)):
            self.statement(depth + 1)
        last = self.tensors[-1]
        self.tensors, self.scalars = saved
        return last

    def condition(self):
        predicate = "arith.cmpf ogt" if self.element == "f32" else "arith.cmpi sgt"
        return self.add(f"{predicate}, {self.scalars[-1]}, {self.constant(1)} : {self.element}")

    def control(self, depth):
        result, t = self.name(), self.tensor
        if self.random.random() < 0.5:
            start, end, step, carried = self.index(0), self.index(self.random.randint(0, 3)), self.index(1), self.name()
            self.lines.append(
                f"{result} = scf.for {self.name()} = {start} to {end} step {step} "
                f"iter_args({carried} = {self.some_tensor()}) -> {t} {{"
            )
            self.lines.append(f"scf.yield {self.block(depth, carried)} : {t}\n}}")
        else:
            self.lines.append(f"{result} = scf.if {self.condition()} -> {t} {{")
            self.lines.append(f"scf.yield {self.block(depth)} : {t}\n}} else {{")
            self.lines.append(f"scf.yield {self.block(depth)} : {t}\n}}")
        self.tensors.append(result)

    def jump(self, depth):
        label = self.name()[1:]
        self.lines.append(f"cf.cond_br {self.condition()}, ^{label}_then, ^{label}_end\n^{label}_then:")
        self.show_tensor(self.block(depth))
        self.lines.append(f"cf.br ^{label}_end\n^{label}_end:")

    def statement(self, depth):
        choice = self.random.random()
        if choice < 0.4:
            self.tensors.append(self.on_tensors())
        elif choice < 0.7:
            self.on_buffers()
        elif choice < 0.8:
            place = f"[{self.index()}, {self.index()}]"
            self.scalars.append(self.add(f"tensor.extract {self.some_tensor()}{place} : {self.tensor}"))
        elif choice < 0.86 or depth > 1:
            self.show_tensor(self.some_tensor())
        else:
            self.control(depth)


def module(seeds):
    programs = {seed: Program(seed) for seed in seeds}
    calls = [
        f"%n{seed} = arith.constant {program.size} : index\ncall @case{seed}(%n{seed}) : (index) -> ()"
        for seed, program in programs.items()
    ]
    functions = [*map(shared_functions, SUFFIXES), *(program.text for program in programs.values())]
    return "\n".join([*functions, "func.func @main() {", *calls, "return\n}"])


def problem(plugin, seeds, runtime):
    text = module(seeds)
    try:
        wanted, got = (
            [float(word) for word in re.findall(r"-?[\d.]+(?:e[-+]?\d+)?|nan|inf", said)]
            for said in (printed(text), printed_with(plugin, text, runtime))
        )
    except RuntimeError as error:
        return str(error)
    return None if wanted and got == wanted else "it prints something else"


def failures(plugin, seeds):
    runtime = ["library", "none"][seeds[0] // BATCH % 2]
    if not problem(plugin, seeds, runtime):
        return []
    found = [f"seed {seed}, runtime={runtime}: {why}" for seed in seeds if (why := problem(plugin, [seed], runtime))]
    return found or [f"seeds {seeds} fail only together"]


def main(plugin, first="0", count="1000"):
    seeds = range(int(first), int(first) + int(count))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        batches = pool.map(lambda at: failures(plugin, seeds[at : at + BATCH]), range(0, len(seeds), BATCH))
        found = [failure for batch in batches for failure in batch]
    print(*found, f"{len(seeds) - len(found)} of {len(seeds)} programs agree", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
