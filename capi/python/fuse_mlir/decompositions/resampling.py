"""Interpolation, with the positions and the arithmetic of eager's kernels.

Each axis gives its taps: positions in the input, and their weights. A size that is symbolic is compared as a tensor,
so that no guard is needed.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true

from ..layouts import is_compact, memory_order
from .registry import KeptWholeError, decomposes, may_fix, rewrites, widened

aten = torch.ops.aten

_Taps = list[tuple[Tensor, Tensor | None]]

# Up to these, eager's products in f32 are never rounded to another pixel than that of a division of integers.
_MOST_FACTOR, _MOST_COUNT = 16, 2**21


def _number(size: Any) -> Any:
    return size if isinstance(size, int) else torch.full((), size)


def _equal(a: Any, b: Any) -> Any:
    return _number(a) == _number(b)


def _choose(condition: Any, chosen: Any, otherwise: Any) -> Any:
    if isinstance(condition, Tensor):
        return torch.where(condition, chosen, otherwise)
    return chosen if condition else otherwise


def _step(size: Any, count: Any, scale: float | None, dtype: torch.dtype) -> Any:
    """How far the input moves for each of `count` results."""
    if scale is not None and scale > 0:
        return torch.full((), 1 / scale, dtype=dtype)
    return torch.full((), size, dtype=dtype) / count


def _is_at_most(size: int, most: int) -> bool:
    return (guard_or_false if may_fix(size) else statically_known_true)(size <= most)


def pixel_index(places: Tensor, size: int) -> Tensor:
    """Truncates places that are near the image. With both bounds, the compiler sees that a gather needs no check."""
    return places.to(torch.int32 if _is_at_most(size, 2**30) else torch.int64).clamp(0, size - 1)


def _whole_factor(size: int, count: int, scale: float | None) -> int | None:
    """How often each pixel is repeated, if all are alike."""
    factors = [k for k in range(1, _MOST_FACTOR + 1) if scale in (None, k) and statically_known_true(count == k * size)]
    return factors[0] if factors and _is_at_most(count, _MOST_COUNT) else None


def _nearest(size: int, count: int, scale: float | None, dtype: torch.dtype, is_exact: bool, rounds: bool) -> Tensor:
    """With `rounds`, a size that stays or doubles makes the scale 1 or 2."""
    step = _step(size, count, scale, dtype)
    if rounds and scale is not None and not is_exact:
        step = _choose(_equal(count, size), 1, _choose(_equal(count, 2 * size), 0.5, step))
    places = torch.arange(count, dtype=dtype)
    return pixel_index(((places + 0.5 if is_exact else places) * step).float().long().clamp(max=size), size)


def _has_channels_last(x: Tensor) -> bool:
    return x.dim() > 3 and memory_order(x.movedim(1, -1)) == list(range(x.dim()))


def _uses_pixel_kernel(x: Tensor, counts: Sequence[int]) -> Any:
    """Eager has a second kernel, for many channels that lie last and for small images. It rounds scales, in f32."""
    is_small = len(counts) == 2 and _number(sum(counts)) <= 128
    return (_has_channels_last(x) and is_compact(x) and _number(x.shape[1]) > 3) | is_small


def cubic_weights(fraction: Tensor) -> list[Tensor]:
    """Keys's kernel, with a = -3/4."""

    def inner(x: Tensor) -> Tensor:
        return (1.25 * x - 2.25) * x * x + 1

    def outer(x: Tensor) -> Tensor:
        return ((-0.75 * x + 3.75) * x - 6) * x + 3

    return [outer(fraction + 1), inner(fraction), inner(1 - fraction), outer((1 - fraction) + 1)]


def cubic_slopes(fraction: Tensor) -> list[Tensor]:
    """The derivatives of `cubic_weights`."""

    def inner(x: Tensor) -> Tensor:
        return (3.75 * x - 4.5) * x

    def outer(x: Tensor) -> Tensor:
        return (-2.25 * x + 7.5) * x - 6

    return [outer(fraction + 1), inner(fraction), -inner(1 - fraction), -outer(2 - fraction)]


def _smooth_taps(size: int, count: int, step: Any, dtype: torch.dtype, aligns: bool, is_cubic: bool) -> _Taps:
    places = torch.arange(count, dtype=dtype)
    if aligns:
        places = places * _step(size - 1, torch.sym_max(count - 1, 1), None, dtype)
    else:
        places = step * (places + 0.5) - 0.5
    places = places if is_cubic else places.clamp(min=0)
    first = places.floor().long().clamp(max=size - 1)
    fraction = (places - first).clamp(0, 1)
    if is_cubic:
        return [(pixel_index(first + i, size), weight) for i, weight in enumerate(cubic_weights(fraction), -1)]
    second = _choose(_equal(count, size), first, first + 1)
    return [(pixel_index(first, size), 1 - fraction), (pixel_index(second, size), fraction)]


def _all_smooth_taps(
    sizes: Sequence[int], counts: Sequence[int], settings: Sequence[Any], dtype: torch.dtype, kind: str
) -> list[_Taps]:
    aligns, scales = settings[0], [*settings[1:], *[None] * len(sizes)]
    stays = [_equal(count, size) for size, count in zip(sizes, counts, strict=True)]
    # An axis whose size stays is copied, whatever its scale. For a cubic that holds only of a gradient's whole image.
    copies = {"linear": stays, "cubic": [False] * 2, "cubic gradient": [functools.reduce(operator.and_, stays)] * 2}
    return [
        _smooth_taps(size, count, _choose(copy, 1, _step(size, count, scale, dtype)), dtype, aligns, kind != "linear")
        for size, count, scale, copy in zip(sizes, counts, scales, copies[kind], strict=False)
    ]


def along(x: Tensor, dim: int) -> Tensor:
    """A vector with sizes that put it along a dimension that counts from the end."""
    return x[(..., *[None] * (-1 - dim))]


def _resized(x: Tensor, dim: int, resize: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Resizes a dimension that counts from the end. Channels that lie last stay there."""
    return resize(x.movedim(1, -1), dim - 1).movedim(-1, 1) if _has_channels_last(x) else resize(x, dim)


def _gathered(taps: _Taps, x: Tensor, dim: int) -> Tensor:
    picks = [(x.index_select(dim, places), weights) for places, weights in taps]
    return functools.reduce(torch.add, [pick if w is None else pick * along(w, dim) for pick, w in picks])


def _repeated(factor: int, x: Tensor, dim: int) -> Tensor:
    return x.repeat_interleave(factor, dim)


def _in_fixed_point(x: Tensor, dim: int, taps: Any) -> Tensor:
    """Bytes get weights of 16 bits, those of one position together, and are rounded after each axis."""
    merged: list[Any] = []
    for i, (places, _) in enumerate(taps):
        total = sum(torch.where(others == places, weights, 0) for others, weights in taps[i:])
        merged.append(torch.where(taps[i - 1][0] == places, 0, total) if i else total)
    greatest = functools.reduce(torch.maximum, merged).amax()
    bits = (greatest * (2 << torch.arange(22)) + 0.5 < 2**15).sum().int()
    total = 1 << (bits - 1)
    for (places, _), weights in zip(taps, merged, strict=True):
        whole = (weights * (1 << bits) + torch.where(weights < 0, -0.5, 0.5)).int()
        total = total + x.index_select(dim, places).int() * along(whole, dim)
    return (total >> bits).clamp(0, 255).to(torch.uint8)  # type: ignore[no-any-return]


def _upsample_smoothly(kind: str, x: Tensor, counts: list[int], *settings: Any) -> Tensor:
    if x.is_floating_point():
        # Eager sums along the last axis first.
        for dim, taps in enumerate(reversed(_all_smooth_taps(x.shape[2:], counts, settings, x.dtype, kind)), 1):
            x = _resized(x, -dim, functools.partial(_gathered, taps))
        return x
    if x.dtype != torch.uint8 or len(counts) != 2:
        raise KeptWholeError
    aligns, scales = settings[0], [*settings[1:], None, None]
    for dim in (-1, -2):
        size, count = x.shape[dim], counts[dim]
        step = _choose(_equal(count, size), 1, _step(size, count, scales[2 + dim], torch.float64))
        x = _in_fixed_point(x, dim, _smooth_taps(size, count, step, torch.float64, aligns, kind == "cubic"))
    return x


def _upsample_nearest(is_exact: bool, x: Tensor, counts: list[int], *scales: float | None) -> Tensor:
    dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
    result = x
    axes = zip(x.shape[2:], counts, (*scales, *[None] * len(counts)), strict=False)
    for dim, (size, count, scale) in enumerate(axes, -len(counts)):
        if factor := _whole_factor(size, count, scale):
            result = _resized(result, dim, functools.partial(_repeated, factor))
            continue
        places = _nearest(size, count, scale, dtype, is_exact, rounds=False)
        if dtype == torch.float64 or (scale is not None and scale % 1 and not is_exact):
            rounded = _nearest(size, count, scale, torch.float32, is_exact, rounds=True)
            places = _choose(_uses_pixel_kernel(x, counts), rounded, places)
        result = _resized(result, dim, functools.partial(_gathered, [(places, None)]))
    return result


def _scattered(gradient: Tensor, sizes: Sequence[int], axes: Sequence[_Taps]) -> Tensor:
    """The adjoint of `_gathered`, an axis at a time."""
    x = widened(gradient)
    for dim, taps in enumerate(axes, -len(axes)):
        total = x.new_zeros(*sizes[: len(sizes) + dim + 1], *x.shape[len(sizes) + dim + 1 :])
        for places, weights in taps:
            total = total.index_add(dim, places, x if weights is None else x * along(weights, dim))
        x = total
    return x.to(gradient.dtype)  # type: ignore[no-any-return]


def _smooth_gradient(kind: str, gradient: Tensor, counts: list[int], sizes: list[int], *settings: Any) -> Tensor:
    dtype = torch.promote_types(gradient.dtype, torch.float32)
    kind = "cubic gradient" if kind == "cubic" else kind
    return _scattered(gradient, sizes, _all_smooth_taps(sizes[2:], counts, settings, dtype, kind))


def _nearest_gradient(is_exact: bool, gradient: Tensor, counts: list[int], sizes: list[int], *scales: Any) -> Tensor:
    settings = zip(sizes[2:], counts, (*scales, *[None] * len(counts)), strict=False)
    return _scattered(gradient, sizes, [[(_nearest(*axis, torch.float32, is_exact, True), None)] for axis in settings])


INTERPOLATIONS: dict[torch._ops.OpOverload, Callable[..., Tensor]] = {}


def _register(name: str, setting: Any, forward: Callable[..., Tensor], backward: Callable[..., Tensor]) -> None:
    op = getattr(aten, name).default
    INTERPOLATIONS[op] = decomposes(op, widens=True)(functools.partial(forward, setting))
    rewrites(getattr(aten, f"{name}_backward").default)(functools.partial(backward, setting))


for _axes in (1, 2, 3):
    _register(f"upsample_nearest{_axes}d", False, _upsample_nearest, _nearest_gradient)
    _register(f"_upsample_nearest_exact{_axes}d", True, _upsample_nearest, _nearest_gradient)
for _name in ("linear1d", "bilinear2d", "trilinear3d", "bicubic2d"):
    _register(f"upsample_{_name}", "cubic" if "cubic" in _name else "linear", _upsample_smoothly, _smooth_gradient)
