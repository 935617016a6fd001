"""Pointwise ops that are short formulas over the op table."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .registry import KeptWholeError, decomposes, rewrites, untraced

aten = torch.ops.aten

_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


@rewrites(aten._to_copy.default)
def _to_copy(x: Any, *, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    """`vmap` converts the numbers that meet its tensors, and tracing sees those as numbers."""
    if isinstance(x, Tensor) or dtype is None:
        raise KeptWholeError
    return torch.full((), x, dtype=torch.float64 if isinstance(x, float | torch.SymFloat) else torch.int64).to(dtype)


@rewrites(aten.clamp.default)
def _clamp(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    """A bound beyond all that an integer dtype holds changes nothing. Converted, it would wrap."""
    is_whole = all(bound is None or isinstance(bound, int | torch.SymInt) for bound in (low, high))
    if not is_whole or x.is_floating_point() or x.dtype in (torch.bool, torch.int64):
        raise KeptWholeError
    limits = torch.iinfo(x.dtype)
    if (low is None or statically_known_true(low >= limits.min)) and (
        high is None or statically_known_true(high <= limits.max)
    ):
        raise KeptWholeError
    x = x if low is None else x.maximum(x.new_full((), torch.sym_max(low, limits.min)))
    return x if high is None else x.minimum(x.new_full((), torch.sym_min(high, limits.max)))


@decomposes(aten.threshold_backward.default, widens=True)
def _threshold_backward(gradient: Tensor, x: Tensor, threshold: float) -> Tensor:
    """Eager does not round the threshold to 16 bits."""
    return torch.where(x <= threshold, 0, gradient)


@decomposes(aten.signbit.default)
def _signbit(x: Tensor) -> Tensor:
    return (x.view(_BITS[x.itemsize]) if x.is_floating_point() else x) < 0


@decomposes(aten.angle.default, widens=True)
def _angle(x: Tensor) -> Tensor:
    x = x if x.is_floating_point() else x.double()
    return torch.where(x.isnan(), x, x.signbit().to(x.dtype) * math.pi)


@decomposes(aten.hypot.default, widens=True)
def _hypot(x: Tensor, y: Tensor) -> Tensor:
    """Dividing by the longer side keeps the squares in range."""
    longer, shorter = torch.maximum(x.abs(), y.abs()), torch.minimum(x.abs(), y.abs())
    length = torch.where(longer == 0, 0, longer * (1 + (shorter / longer) ** 2).sqrt())
    return torch.where(x.isinf() | y.isinf(), math.inf, length)


@decomposes(aten.round.decimals, widens=True)
def _round(x: Tensor, *, decimals: int) -> Tensor:
    if not x.is_floating_point():
        raise KeptWholeError
    scale = math.pow(10, abs(decimals))
    return (x * scale).round() / scale if decimals >= 0 else (x / scale).round() * scale


@decomposes(aten.nextafter.default)
def _nextafter(x: Tensor, target: Tensor) -> Tensor:
    """Floats of one sign are ordered as their bits are."""
    dtype = torch.result_type(x, target)
    x, target = x.to(dtype), target.to(dtype)
    bits = x.view(_BITS[dtype.itemsize])
    neighbour = torch.where((x < target) == (x > 0), bits + 1, bits - 1).view(dtype)
    least = torch.ones_like(bits).view(dtype).copysign(target)
    moved = torch.where(x == target, target, torch.where(x == 0, least, neighbour))
    return torch.where(x.isnan() | target.isnan(), math.nan, moved)


def _power_of_two(exponent: Tensor) -> Tensor:
    """Exact, for the exponents of normal f64 numbers."""
    return ((exponent + 1023) << 52).view(torch.float64)


def _scaled(x: Tensor, exponent: Tensor) -> Tensor:
    """`x * 2**exponent` in f64. It takes three steps to get from the least f64 to beyond the greatest."""
    exponent = exponent.long().clamp(-3000, 3000)
    third = torch.div(exponent, 3, rounding_mode="trunc")
    return x.double() * _power_of_two(third) * _power_of_two(third) * _power_of_two(exponent - 2 * third)


@rewrites(aten.ldexp.Tensor)
def _ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    if x.is_floating_point() and not exponent.is_floating_point():
        return _scaled(x, exponent).to(x.dtype)
    # For two integers the meta kernel has f32, whatever the default.
    dtype = (
        untraced(aten.ldexp.Tensor, x, exponent).dtype if exponent.is_floating_point() else torch.get_default_dtype()
    )
    return x.to(dtype) * torch.pow(2.0, exponent.to(dtype))


@decomposes(aten.frexp.Tensor)
def _frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    x = x.double()
    lift = torch.where(x.abs() < 1, 64, 0)  # Makes a subnormal number normal.
    stored = ((x * _power_of_two(lift)).view(torch.int64) >> 52) & 0x7FF
    exponent = torch.where(x.isfinite() & (x != 0), stored - 1022 - lift, 0)
    return _scaled(x, -exponent), exponent


@rewrites(aten.equal.default)
def _equal(x: Tensor, y: Tensor) -> bool:
    return x.shape == y.shape and aten._local_scalar_dense((x == y).all())


@rewrites(aten.allclose.default)
def _allclose(x: Tensor, y: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    return aten._local_scalar_dense(torch.isclose(x, y, rtol, atol, equal_nan).all())  # type: ignore[no-any-return]


@rewrites(aten.linspace.default, aten.linspace.Tensor_Tensor, aten.linspace.Tensor_Scalar, aten.linspace.Scalar_Tensor)
def _linspace(start: Tensor | float, end: Tensor | float, steps: int, **options: Any) -> Tensor:
    """Eager rounds the ends to the dtype, and steps in f64 for integers. PyTorch's decomposition does neither."""
    dtype = options.get("dtype") or torch.get_default_dtype()
    if dtype in (torch.float32, torch.float64) or dtype.is_complex or steps < 2:
        return torch._refs.linspace(start, end, steps, **options)
    zero = torch.zeros(
        (), dtype=torch.float32 if dtype.is_floating_point else torch.float64, device=options.get("device")
    )
    first, last = ((zero.double() + bound).to(dtype).to(zero.dtype) for bound in (start, end))
    step, position = (last - first) / (steps - 1), torch.arange(steps, device=zero.device)
    return torch.where(position < steps // 2, first + step * position, last - step * (steps - 1 - position)).to(dtype)
