"""A use of each op of the table, by the op's name. Words after the name tell several uses of one op apart."""

import torch
import torch.nn.functional as F

aten = torch.ops.aten

REAL_FUNCTIONS = {
    name: getattr(torch, name)
    for name in "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "erf erfc reciprocal rsqrt sigmoid".split()
}

UNARY = {
    **{
        name: getattr(torch, name)
        for name in "sign clone neg abs relu floor ceil trunc round isnan isinf logical_not bitwise_not".split()
    },
    **REAL_FUNCTIONS,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "pow square": lambda x: x**2,
    "pow cube": lambda x: x**3,
    "pow root": lambda x: x**0.5,
    "pow inverse": lambda x: x**-1.0,
    "pow of number": lambda x: 1.5**x,
    "clamp numbers": lambda x: x.clamp(0, 1),
    "maximum number": lambda x: x.clamp(min=1),
    "minimum number": lambda x: x.clamp(max=1),
    "floor_div number": lambda x: x // 4,
    "remainder number": lambda x: x % 7,
}

BINARY = {
    **{
        name: getattr(torch, name)
        for name in "add sub mul div maximum minimum fmax fmin remainder fmod atan2 copysign eq ne lt le gt ge "
        "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor".split()
    },
    "add_scaled": lambda x, y: torch.add(x, y, alpha=3),
    "sub_scaled": lambda x, y: torch.sub(x, y, alpha=3),
    "floor_div": lambda x, y: x // y,
    "trunc_div": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
    "pow": lambda x, y: x ** (y if y.is_floating_point() else y & 3),
    "shift_left": lambda x, y: x << (y & 7),
    "shift_right": lambda x, y: x >> (y & 7),
    "clamp": lambda x, y: x.clamp(y, y.flip(-1)),
    "where": lambda x, y: torch.where(x > y, x, y),
}

# These take a tensor of sizes [3, 5, 18]. A view is cloned, so that a kernel and not Python makes it.
MOVEMENT = {
    "alias": lambda x: aten.alias(x).clone(),
    "reshape": lambda x: x.reshape(9, -1, 2).clone(),
    "permute": lambda x: x.permute(2, 0, 1).contiguous(),
    "expand": lambda x: x[:, :1].expand(2, 3, 4, -1).contiguous(),
    "unsqueeze": lambda x: x.unsqueeze(-2).clone(),
    "squeeze": lambda x: x[:1, :1].squeeze((0, 2)).clone(),
    "slice": lambda x: x[1:, -4:100, 1::3].clone(),
    "slice to nothing": lambda x: x[:, 4:2].clone(),
    "select": lambda x: x[-1, :, 7].clone(),
    "split": lambda x: [piece.clone() for piece in x.split([1, 0, 17], 2)],
    "diagonal": lambda x: (x.diagonal(2, 1, 2).clone(), x.diagonal(-1, 2, 0).clone(), x.diagonal(9).clone()),
    "unfold": lambda x: (x.unfold(2, 4, 3).contiguous(), x[0, 0, 0].unfold(0, 1, 1).clone()),
    "fold": lambda x: [aten.unfold_backward(x[..., :4].neg(), [3, 4 * n + 4], 1, 4, n) for n in (1, 3, 5)],
    "as_strided": lambda x: x.contiguous().clone()[1:].as_strided((4, 7), (3, 2)).contiguous(),
    "as_strided with offset": lambda x: x.contiguous().clone().as_strided((4, 7), (1, 9), 5).contiguous(),
    "bitcast": lambda x: x.view({1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[x.itemsize]).clone(),
    "full": lambda x: (torch.full((2, 19), 3, dtype=x.dtype), torch.ones_like(x), x.new_zeros(())),
    "full from tensor": lambda x: x.clone().copy_(x[0, 0]),
    "arange": lambda x: torch.arange(2, 100, 3, dtype=x.dtype),
    "cast": lambda x: (x.double(), x.bool(), x.to(torch.bfloat16), x.half(), x.int()),
    "flip": lambda x: x.flip(0, 2),
    "cat": lambda x: (torch.cat([x, x[:, :2], x[:, :0]], 1), torch.cat([x, x.float()], -1)),
    "pad": lambda x: F.pad(x, (2, -3, 0, 1), value=1),
    "gather": lambda x: x.gather(2, torch.arange(42).view(2, 3, 7) % 18),
    "index_select": lambda x: x.index_select(1, torch.tensor([4, 0, 0, 2], dtype=torch.int32)),
    "embedding": lambda x: F.embedding(torch.tensor([[4, 0], [1, 4]]), x[0]),
    "index": lambda x: x[:, torch.tensor([[-1], [2]]), torch.tensor([0, -18, 17])],
    "index apart": lambda x: x[torch.tensor([2, 0]), :, torch.tensor([3, -1])],
}

POSITIONS = torch.tensor([4, 0, 0, 2])
ELEMENTS = torch.arange(42).view(2, 3, 7) * 5 % 18

# These take a tensor of sizes [3, 5, 18].
SCATTERS = {
    "slice_scatter": lambda x: x.slice_scatter(x[..., :6], 2, 1, None, 3),
    "select_scatter": lambda x: x.select_scatter(x[:, 0], 1, -2),
    "diagonal_scatter": lambda x: x.diagonal_scatter(x[:, 0, :4], 14, 1, 2),
    "as_strided_scatter": lambda x: x.contiguous().clone().as_strided_scatter(x[0, :, :2], (5, 2), (7, 2), 3),
    "index_put": lambda x: x.index_put((POSITIONS[1::2, None], POSITIONS[:2] - 3), x[0, 0]),
    "index_put by mask": lambda x: x.index_put((x[:, :, 0] > x[:, :, 1],), x[0, 0]),
    "index_copy": lambda x: x.index_copy(1, POSITIONS[:2], x[:, 2:4]),
    "index_add": lambda x: x.index_add(1, POSITIONS[:2], x[:, 2:4]),
    "scatter": lambda x: (x.scatter(2, ELEMENTS, x), x.scatter(2, ELEMENTS, 1)),
    "scatter_add": lambda x: x.scatter_add(2, ELEMENTS, x),
    "scatter_reduce": lambda x: [x.scatter_reduce(2, ELEMENTS % 4, x, r, include_self=False) for r in ("amax", "amin")],
}

# These take a tensor and one of its dimensions.
REDUCTIONS = {
    "sum": lambda x, dim: x.sum(dim),
    "sum of all": lambda x, dim: x.sum(dtype=torch.float64),
    "prod": lambda x, dim: x.prod(dim, keepdim=True),
    "mean": lambda x, dim: x.mean(dim),
    "var": lambda x, dim: x.var(dim),
    "var biased": lambda x, dim: x.var(dim, correction=0, keepdim=True),
    "amax": lambda x, dim: x.amax(dim),
    "amin": lambda x, dim: x.amin(dim, keepdim=True),
    "amin of all": lambda x, dim: x.min(),
    "argmax": lambda x, dim: x.argmax(dim),
    "argmin": lambda x, dim: x.argmin(dim),
    "argmin of all": lambda x, dim: x.argmin(),
    "any": lambda x, dim: x.any(dim),
    "all": lambda x, dim: x.all(dim),
    "cumsum": lambda x, dim: x.cumsum(dim),
    "cumprod": lambda x, dim: x.cumprod(dim),
    "cummax": lambda x, dim: tuple(x.cummax(dim)),
    "cummin": lambda x, dim: tuple(x.cummin(dim)),
    "sort": lambda x, dim: tuple(x.sort(dim=dim, descending=True, stable=True)),
    "sort for the least": lambda x, dim: x.topk(2, dim, largest=False).values,
    "softmax": lambda x, dim: x.softmax(dim),
    "log_softmax": lambda x, dim: x.log_softmax(dim),
}


def _attend(**options):
    return lambda query, key, value: F.scaled_dot_product_attention(query, key, value, **options)


def _bags(table):
    return torch.tensor([4, 1, 0, 0, 3, 1, 2]), table, torch.tensor([0, 3, 3, 5])


# Each function has the sizes of its inputs beside it.
LAYERS = {
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (37,), w, b), [(5, 37), (37,), (37,)]),
    "layer_norm bare": (lambda x: F.layer_norm(x, (5, 7), eps=0.1), [(3, 5, 7)]),
    "layer_norm statistics": (lambda x: torch.native_layer_norm(x.float(), (19,), None, None, 1e-5), [(4, 19)]),
    "batch_norm": (lambda x, m, v, w, b: F.batch_norm(x, m, v.exp(), w, b), [(2, 3, 5, 7), (3,), (3,), (3,), (3,)]),
    "matmul": (torch.mm, [(7, 19), (19, 33)]),
    "matmul batched": (lambda a, b: a @ b.mT, [(3, 5, 17), (3, 4, 17)]),
    "matmul with bias": (F.linear, [(2, 3, 18), (5, 18), (5,)]),
    "matmul of nothing": (torch.mm, [(3, 0), (0, 4)]),
    "convolution 1d": (lambda x, w: F.conv1d(x, w, dilation=2), [(2, 3, 21), (4, 3, 3)]),
    "convolution 2d": (lambda x, w, b: F.conv2d(x, w, b, 2, 1, groups=2), [(2, 4, 9, 11), (6, 2, 3, 3), (6,)]),
    "convolution 3d": (lambda x, w: F.conv3d(x, w, padding=(1, 0, 1)), [(1, 2, 4, 5, 6), (3, 2, 2, 3, 2)]),
    # Without oneDNN's 16-bit kernels, eager rounds each partial sum. Those of small integers are exact.
    "transposed_convolution": (
        lambda x, w: F.conv_transpose2d((x * 2).round(), (w * 2).round(), None, 2, 1, 1),
        [(2, 4, 5, 6), (4, 3, 3, 3)],
    ),
    "attention": (_attend(scale=0.3), [(2, 2, 5, 8), (2, 2, 19, 8), (2, 2, 19, 8)]),
    "attention causal": (_attend(is_causal=True), [(1, 2, 17, 8)] * 3),
    "attention masked": (
        lambda q, k, mask: F.scaled_dot_product_attention(q, k, k, mask > 0),
        [(1, 2, 5, 8), (1, 2, 19, 8), (5, 19)],
    ),
    "bag_sum": (lambda x, w: F.embedding_bag(*_bags(x), mode="sum", per_sample_weights=w), [(5, 37), (7,)]),
    "bag_max": (lambda x: F.embedding_bag(*_bags(x), mode="max", padding_idx=1), [(5, 37)]),
    "max_pool2d": (lambda x: F.max_pool2d(x, 2), [(3, 9, 37)]),
    "max_pool2d positions": (lambda x: F.max_pool2d(x, 3, 2, 1, (1, 2), True, True), [(2, 3, 10, 13)]),
    "avg_pool2d": (lambda x: F.avg_pool2d(x, (3, 2), 2, 1, True, False), [(2, 3, 8, 9)]),
    "avg_pool2d divided": (lambda x: F.avg_pool2d(x, 2, divisor_override=3), [(3, 8, 9)]),
    "adaptive_avg_pool2d": (lambda x: F.adaptive_avg_pool2d(x, (3, 5)), [(2, 3, 7, 17)]),
}

# These take a long vector of ones. The mean and the variance are beside each.
RANDOM = {
    "uniform": (torch.rand_like, 1 / 2, 1 / 12),
    "uniform between": (lambda x: x.clone().uniform_(-2, 4), 1, 3),
    "normal": (lambda x: torch.randn(x.shape), 0, 1),
    "normal around": (lambda x: torch.normal(x, 3.0), 1, 9),
    "randint": (lambda x: torch.randint(1, 7, x.shape), 3.5, 35 / 12),
    "bernoulli": (lambda x: (x / 4).bernoulli(), 1 / 4, 3 / 16),
    "bernoulli by channel": (lambda x: F.dropout1d(x[:, None], 0.2), 1, 1 / 4),
    "dropout": (lambda x: F.dropout(x, 0.2), 1, 1 / 4),
}
