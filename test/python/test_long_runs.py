"""Calls that are far longer than the one that was compiled for."""

import signal

import pytest
import torch
import torch.nn.functional as F

from parity import compiled

LONG = 500_000


def depthwise_gradient(x, slope):
    return F.conv1d(x.mT, slope.mT, groups=8)


SUMS = {
    "dot_products": (torch.matmul, lambda n: [(3, n), (n, 5)]),
    "one_row": (torch.matmul, lambda n: [(1, n), (n, 16)]),
    "panels": (torch.matmul, lambda n: [(13, n), (n, 16)]),
    "window": (depthwise_gradient, lambda n: [(2, n + 3, 8), (8, n, 1)]),
    "one_query": (F.scaled_dot_product_attention, lambda n: [(1, 2, 1, 8), (1, 2, n, 8), (1, 2, n, 8)]),
    "columns": (lambda x: x.sum(0), lambda n: [(n, 9)]),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_long_sum_is_accurate_after_a_short_first_call(name):
    """Equal terms round the same way again and again, which a running sum does not survive."""
    function, shapes = SUMS[name]
    fast = compiled(function, dynamic=True)
    fast(*map(torch.rand, shapes(40)))
    operands = [torch.full(shape, 0.3) for shape in shapes(LONG)]
    with torch.compiler.set_stance("fail_on_recompile"):
        got = fast(*operands)
    torch.testing.assert_close(got, function(*(x.double() for x in operands)).float(), rtol=5e-5, atol=0)


def test_a_signal_stops_a_loop_that_does_not_end():
    loop = compiled(lambda x: torch.while_loop(lambda x: x.sum() > 0, lambda x: (x.sqrt(),), (x,)))
    loop(torch.zeros(4))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012 - The signal may come before the call.
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            loop(torch.ones(4))
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert torch.equal(loop(-torch.ones(4))[0], -torch.ones(4))
