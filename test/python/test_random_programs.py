"""Seeded programs that mix views, joins, padding, gathers and reductions. `--programs 0:1000` runs more of them.

Values are small integers, so results are exact in any order of summation, and ties are common. Only the last
line of a program may round.
"""

import math
import random

import pytest
import torch
import torch.nn.functional as F

from parity import compiled

SIZES = [1, 2, 3, 3, 4, 5, 7, 8, 15, 16, 17, 31, 33, 65, 197, 1031]
DTYPES = [torch.float32] * 4 + [torch.float64, torch.int8, torch.int16, torch.int32, torch.int64]
MOST_ELEMENTS = 300_000
LARGEST_VALUE = 2000


class Program:
    """Grows line by line. Each line runs as it is added, which gives the sizes for the next."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        torch.manual_seed(seed)
        self.dtype = self.random.choice(DTYPES)
        self.inputs, self.values, self.lines = {}, {}, []
        while math.prod(shape := self.random.choices(SIZES, k=self.random.randint(1, 4))) > MOST_ELEMENTS:
            pass
        self.new_input(shape)
        self.values.update(self.inputs)
        length = self.random.randint(3, 12)
        while len(self.lines) < length:
            self.grow()
        if self.random.random() < 0.4:
            self.grow(self.round)
        names = list(self.values)[1:]
        self.outputs = sorted({names[-1], *self.random.choices(names, k=self.random.randint(0, 2))})

    def new_input(self, shape, low=-4, high=5, dtype=None):
        order = list(range(len(shape)))
        if self.random.random() < 0.3:
            self.random.shuffle(order)
        step = self.random.choice([1, 1, 1, 2])
        storage = torch.randint(low, high, [shape[dim] * step for dim in order]).to(dtype or self.dtype)
        tensor = storage[(slice(None, None, step),) * len(shape)]
        name = f"x{len(self.inputs)}"
        self.inputs[name] = tensor.permute([order.index(dim) for dim in range(len(shape))])
        return name

    def grow(self, kind=None):
        names = list(self.values)
        name = names[-1] if self.random.random() < 0.7 else self.random.choice(names)
        shape = list(self.values[name].shape)
        known = dict(self.inputs)
        if shape:
            kinds = [self.pointwise, self.view] * 4 + [self.move, self.reduce] * 2 + [self.contract]
            text = (kind or self.random.choice(kinds))(name, shape, self.random.randrange(len(shape)))
        else:
            text = f"{name} + {self.new_input([self.random.choice(SIZES)])}"
        value = eval(text, {"torch": torch, "F": F}, self.inputs | self.values)
        if 0 < value.numel() <= MOST_ELEMENTS and value.dim() <= 5 and value.double().abs().max() <= LARGEST_VALUE:
            self.values[f"v{len(self.lines)}"] = value
            self.lines.append(f"v{len(self.lines)} = {text}")
        else:
            self.inputs = known

    def partner(self, shape):
        """An earlier value or a new input that broadcasts to `shape`."""
        fitting = [
            name
            for name, value in self.values.items()
            if value.dim() <= len(shape) and all(a in (1, b) for a, b in zip(value.shape[::-1], shape[::-1]))  # noqa: B905
        ]
        if self.random.random() < 0.6:
            return self.random.choice(fitting)
        return self.new_input([self.random.choice([1, size, size]) for size in shape[self.random.randint(0, 1) :]])

    def pointwise(self, x, shape, dim):
        text = self.random.choice(
            [
                "{x} + {y}",
                "{x} - {y}",
                "{x} * {y}",
                "torch.maximum({x}, {y})",
                "torch.where({x} > {y}, {x}, 1 - {y})",
                "({x} * 2 + 1).abs()",
                "{x} % 5",
                "{x} - {x}.amax({dim}, keepdim=True)",
                "{x} + {x}.sum({dim}, keepdim=True) % 3",
                "{x} + torch.arange({x}.shape[-1])",
                "{x}.to(torch.int16).to({x}.dtype)",
            ]
        )
        return text.format(x=x, y=self.partner(shape) if "{y}" in text else None, dim=dim)

    def view(self, x, shape, dim):
        size, pick = shape[dim], self.random
        start, leading = pick.randrange(size), ":, " * dim
        factor = pick.choice([factor for factor in range(1, size + 1) if size % factor == 0])
        return pick.choice(
            [
                f"{x}.permute({pick.sample(range(len(shape)), len(shape))})",
                f"{x}.transpose({dim}, -1)",
                f"{x}[{leading}{start}::{pick.randint(1, 3)}]",
                f"{x}[{leading}:{start + 1}]",
                f"{x}.select({dim}, {start - pick.choice([0, size])})",
                f"{x}.flatten({dim})",
                f"{x}.reshape({pick.sample(shape, len(shape))})",
                f"{x}.unflatten({dim}, ({factor}, -1))",
                f"{x}.unsqueeze({dim}).expand({[*shape[:dim], pick.choice([2, 3, 17]), *shape[dim:]]})",
                f"{x}.chunk(2, {dim})[-1]",
            ]
        )

    def move(self, x, shape, dim):
        size, pick = shape[dim], self.random
        count = pick.choice(SIZES[:-2])
        resized = [*shape[:dim], count, *shape[dim + 1 :]]
        margins = [pick.randint(-(extent > 2), 3) for extent in shape[::-1][: pick.randint(1, 2)] for _ in range(2)]
        return pick.choice(
            [
                lambda: f"torch.cat([{x}, {self.new_input(resized)}], {dim})",
                lambda: f"torch.cat([-{x}, {self.new_input(resized)}, {x}], {dim})",
                lambda: f"torch.stack([{x}, {x} + 1], {pick.choice([dim, -1])})",
                lambda: f"F.pad({x}, {margins}, value={pick.randint(-1, 1)})",
                lambda: f"{x}.flip({dim})",
                lambda: f"{x}.roll({pick.randint(1, 5)}, {dim})",
                lambda: f"{x}.contiguous() + 1",
                lambda: f"{x}.gather({dim}, {self.new_input(resized, 0, size, torch.int64)})",
                lambda: f"{x}.index_select({dim}, {self.new_input([count], 0, size, torch.int64)})",
                lambda: f"{x}[{':, ' * dim}{self.new_input([count], -size, size, torch.int64)}]",
            ]
        )()

    def reduce(self, x, shape, dim):
        dims = sorted(self.random.sample(range(len(shape)), self.random.randint(1, len(shape))))
        keep = self.random.random() < 0.5
        return self.random.choice(
            [
                f"{x}.sum({dim}, {keep})",
                f"{x}.sum({dims}, {keep})",
                f"{x}.amax({dims}, {keep})",
                f"{x}.amin({dim}, {keep})",
                f"{x}.argmax({dim}, {keep})",
                f"({x} > 2).any({dim}, {keep}).to({x}.dtype)",
                f"({x} > 0).sum({dims}, {keep})",
            ]
        )

    def contract(self, x, shape, dim):
        if len(shape) > 2 and self.random.random() < 0.5:
            window, stride = self.random.randint(2, 3), self.random.randint(1, 3)
            return f"F.max_pool2d({x}.flatten(0, -3).float(), {window}, {stride}, 1)"
        right = self.new_input([shape[-1], self.random.choice(SIZES[:-2])], -1, 2, torch.float32)
        return f"{x}.float() @ {right}"

    def round(self, x, shape, dim):
        return self.random.choice(
            [
                f"{x}.float().softmax({dim})",
                f"{x}.float().softmax({dim}).transpose({dim}, 0).contiguous()",
                f"{x}.double().log_softmax({dim}).mean(0)",
                f"F.layer_norm({x}.double(), {shape[dim:]})",
                f"{x}.double().var({dim}, correction=0)",
                f"{x}.bfloat16().float().tanh()",
            ]
        )

    def source(self):
        body = [*self.lines, f"return {', '.join(self.outputs)},"]
        return "\n    ".join([f"def program({', '.join(self.inputs)}):", *body])


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_random_program(program_seed, dynamic):
    program = Program(2 * program_seed + dynamic)
    print(program.source())
    for name, tensor in program.inputs.items():
        print(f"# {name}: {tensor.dtype}, sizes {list(tensor.shape)}, strides {list(tensor.stride())}")
    scope = {"torch": torch, "F": F, "__name__": __name__}
    exec(program.source(), scope)
    got = compiled(scope["program"], dynamic=dynamic)(*program.inputs.values())
    torch.testing.assert_close(got, tuple(program.values[name] for name in program.outputs), rtol=1e-5, atol=1e-6)
