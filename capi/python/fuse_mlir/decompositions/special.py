"""Special functions, from their series. Most are computed in f64 to about 11 digits, so f64 results stay in PyTorch."""

import functools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .registry import KeptWholeError, decomposes

aten = torch.ops.aten

# The Bernoulli numbers of even index, from the second.
_BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730]
# From this argument on, the series in the Bernoulli numbers have converged well enough.
_FAR = 8
# Higher derivatives would need a greater _FAR.
_MOST_DERIVATIVES = 6
_ERFINV_MIDDLE = [
    *(1.50140936, 0.246640278, -0.00417738849, -0.00125272523, 0.000218345898),
    *(-4.97306572e-06, -3.46309651e-06, 4.68265825e-07, 2.3265116e-08, -8.94131065e-09),
]
_ERFINV_TAIL = [
    *(2.83297679, 1.00167509, 0.00944582098, -0.00763948579, 0.00568204846),
    *(-0.00358626906, 0.00149881809, -7.87888596e-05, -0.000321173633, 0.000130969594),
]


def _in_f64(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if (x.dtype if x.is_floating_point() else torch.get_default_dtype()) == torch.float64:
        raise KeptWholeError
    return function(x.double())


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The constant term comes first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def _lgamma(x: Tensor) -> Tensor:
    """Stirling's series, after the recurrence has moved the argument away from 0, and reflection below 1/2."""
    reflected = x < 0.5
    near = torch.where(reflected, 1 - x, x)
    far = near + _FAR
    steps = functools.reduce(torch.mul, [(near + step) / far for step in range(_FAR)])
    terms = [number / (2 * k * (2 * k - 1)) for k, number in enumerate(_BERNOULLI, 1)]
    value = (near - 0.5) * far.log() - far + 0.5 * math.log(2 * math.pi) + _polynomial(far**-2, terms) / far
    sine = (math.pi * (x - x.round())).sin().abs()
    value = value - torch.where(reflected, steps * math.pi / sine, steps).log()
    return torch.where(x.isinf(), math.inf, torch.where((x == 1) | (x == 2), 0, torch.where(reflected, -value, value)))


def _cotangent_derivative(order: int) -> list[float]:
    """As a polynomial in the cotangent, whose own derivative is -1 - cot**2."""
    coefficients = [0.0, 1.0]
    for _ in range(order):
        slopes = [power * coefficient for power, coefficient in enumerate(coefficients)][1:]
        coefficients = [-a - b for a, b in zip([*slopes, 0, 0], [0, 0, *slopes], strict=True)]
    return coefficients


def _polygamma(order: int, x: Tensor) -> Tensor:
    """The derivatives of what _lgamma sums."""
    reflected = x < 0
    near = torch.where(reflected, 1 - x, x)
    far = near + _FAR
    terms = [b * math.factorial(2 * k + order - 1) / math.factorial(2 * k) for k, b in enumerate(_BERNOULLI, 1)]
    powers = [functools.reduce(torch.mul, [(near + step).reciprocal()] * (order + 1)) for step in range(_FAR + 1)]
    value = math.factorial(order) * (functools.reduce(torch.add, powers[:-1]) + powers[-1] / 2)
    value = value + powers[-1] * _polynomial(far**-2, terms) / far
    value = value + (math.factorial(order - 1) * far**-order if order else -far.log())
    value = value if order % 2 else -value
    offset = x - x.round()
    if order == 1:  # Eager takes this sine in f32, and so is finite at the poles.
        periodic = -((math.pi * x.float()).sin().double() ** -2)
    else:
        periodic = _polynomial((math.pi * offset).tan().reciprocal(), _cotangent_derivative(order))
    value = torch.where(reflected, (-1) ** order * value - math.pi ** (order + 1) * periodic, value)
    if order == 0:
        return torch.where(x == 0, -1 / x, torch.where(reflected & (offset == 0), math.nan, value))
    return value if order == 1 else torch.where((x <= 0) & (x == x.floor()), (-1) ** (order + 1) * math.inf, value)


def _erfcinv(tail: Tensor) -> Tensor:
    """For `tail` up to 1. Winitzki's approximation has three digits, and each of Halley's steps triples them."""
    logarithm = (tail * (2 - tail)).log()
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    x = ((middle * middle - logarithm / 0.147).sqrt() - middle).clamp(min=0).sqrt()
    for _ in range(3):
        step = (x.erfc() - tail) * (x * x).exp() * (math.sqrt(math.pi) / 2)
        x = x + step / (1 - x * step)
    return torch.where(tail == 0, math.inf, torch.where(tail == 1, 0, x))


def _erfinv(x: Tensor) -> Tensor:
    """Polynomials that were fitted in Giles's variable, for which f32 is enough."""
    x = x.float()
    w = -((1 - x) * (1 + x)).log()
    ratio = torch.where(w < 5, _polynomial(w - 2.5, _ERFINV_MIDDLE), _polynomial(w.sqrt() - 3, _ERFINV_TAIL))
    return ratio * x


def _ndtri(p: Tensor) -> Tensor:
    return (math.sqrt(2) * _erfcinv(2 * torch.minimum(p, 1 - p))).copysign(p - 0.5)


def _erfcx(x: Tensor) -> Tensor:
    asymptote = _polynomial(0.5 / (x * x), [1, -1, 3, -15, 105]) / (x * math.sqrt(math.pi))
    return torch.where(x > 25, asymptote, (x * x).exp() * x.erfc())


def _bessel_i(order: int, scaled: bool, x: Tensor) -> Tensor:
    """The modified function of order 0 or 1: its power series below 14, and Hankel's expansion above."""
    size = x.abs()
    series = _polynomial(x * x / 4, [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(25)])
    series = series * size / 2 if order else series
    terms = [math.prod(((2 * j - 1) ** 2 - 4 * order) / (8 * j) for j in range(1, k + 1)) for k in range(12)]
    expansion = _polynomial(1 / size, terms) * (2 * math.pi * size).rsqrt()
    if scaled:
        value = torch.where(size < 14, series * (-size).exp(), expansion)
    else:  # Eager overflows where an f32 exponential does.
        value = torch.where(size < 14, series, expansion * size.float().exp())
    return value.copysign(x) if order else value


_FUNCTIONS: list[tuple[Callable[[Tensor], Tensor], list[torch._ops.OpOverload]]] = [
    (_lgamma, [aten.lgamma.default]),
    (functools.partial(_polygamma, 0), [aten.digamma.default]),
    (_erfinv, [aten.erfinv.default]),
    (_ndtri, [aten.special_ndtri.default]),
    (_erfcx, [aten.special_erfcx.default]),
    (functools.partial(_bessel_i, 0, False), [aten.i0.default, aten.special_modified_bessel_i0.default]),
    (functools.partial(_bessel_i, 1, False), [aten.special_i1.default, aten.special_modified_bessel_i1.default]),
    (functools.partial(_bessel_i, 0, True), [aten.special_i0e.default]),
    (functools.partial(_bessel_i, 1, True), [aten.special_i1e.default]),
]

for _function, _ops in _FUNCTIONS:
    decomposes(*_ops)(functools.partial(_in_f64, _function))


@decomposes(aten.polygamma.default)
def _any_polygamma(order: int, x: Tensor) -> Tensor:
    if not 0 <= order <= _MOST_DERIVATIVES:
        raise KeptWholeError
    return _in_f64(functools.partial(_polygamma, order), x)
