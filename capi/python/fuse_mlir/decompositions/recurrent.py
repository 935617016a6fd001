"""LSTM and GRU layers that need no gradient, as native loops. The products with their inputs come before the loop."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._decomp import decompositions as pytorchs

Cell = Callable[[Tensor, Tensor, Sequence[Tensor]], tuple[Tensor, ...]]
"""From the gates of the input and of the hidden state, and the states, to the next states."""


def _lstm_cell(given: Tensor, own: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, ...]:
    admit, keep, new, show = (given + own).chunk(4, -1)
    memory = keep.sigmoid() * states[1] + admit.sigmoid() * new.tanh()
    return show.sigmoid() * memory.tanh(), memory


def _gru_cell(given: Tensor, own: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, ...]:
    (reset, update, new), (own_reset, own_update, own_new) = given.chunk(3, -1), own.chunk(3, -1)
    new = (new + (reset + own_reset).sigmoid() * own_new).tanh()
    return ((states[0] - new) * (update + own_update).sigmoid() + new,)


def _run_direction(cell: Cell, x: Tensor, states: list[Tensor], weights: Sequence[Tensor], backwards: bool) -> Any:
    """Gives the outputs, and then the last states."""
    count = len(states)

    def goes_on(step: Tensor, outputs: Tensor, *_: Tensor) -> Tensor:
        return step < outputs.shape[0]

    def advance(step: Tensor, outputs: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        old, (gates, *own) = rest[:count], rest[count:]
        position = (outputs.shape[0] - 1 - step if backwards else step).view(1)
        new = cell(gates.index_select(0, position)[0], F.linear(old[0], *own), old)
        return step + 1, outputs.index_copy(0, position, new[0][None]), *new

    first = [state.clone(memory_format=torch.contiguous_format) for state in states]
    carried = torch.zeros((), dtype=torch.int64), x.new_zeros(x.shape[0], *states[0].shape), *first
    return torch.ops.higher_order.while_loop(goes_on, advance, carried, (F.linear(x, *weights[::2]), *weights[1::2]))[
        1:
    ]


def _run(cell: Cell, x: Tensor, states: Sequence[Tensor], weights: Sequence[Tensor], *settings: Any) -> Any:
    """None for what is left to PyTorch, which writes out every step."""
    has_biases, layers, dropout, trains, is_bidirectional, is_batch_first = settings
    directions, each = 1 + is_bidirectional, 4 if has_biases else 2
    needs_gradients = torch.is_grad_enabled() and any(given.requires_grad for given in (x, *states, *weights))
    if needs_gradients or (dropout and trains) or len(weights) != layers * directions * each:
        return None
    if torch.is_autocast_enabled("cpu") or x.dtype not in (torch.float32, torch.float64):
        return None
    x, last = x.transpose(0, 1) if is_batch_first else x, []
    for layer in range(layers):
        runs = [
            _run_direction(
                cell, x, [state[i] for state in states], weights[each * i : each * (i + 1)], i % directions > 0
            )
            for i in range(layer * directions, (layer + 1) * directions)
        ]
        x = torch.cat([run[0] for run in runs], -1)
        last += [run[1:] for run in runs]
    return x.transpose(0, 1) if is_batch_first else x, *map(torch.stack, zip(*last, strict=True))


def lstm(x: Tensor, states: Sequence[Tensor], weights: Sequence[Tensor], *settings: Any) -> Any:
    return _run(_lstm_cell, x, states, weights, *settings) or pytorchs.lstm_impl(x, states, weights, *settings)


def gru(x: Tensor, state: Tensor, weights: Sequence[Tensor], *settings: Any) -> Any:
    return _run(_gru_cell, x, [state], weights, *settings) or pytorchs.gru_impl(x, state, weights, *settings)
