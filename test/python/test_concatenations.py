"""Rows that are joined from pieces and then reduced."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F

from parity import assert_same, check, compiled, sample


def reductions(dim, *pieces):
    x = torch.cat(pieces, dim)
    return {"softmax": x.softmax(dim), "variance": x.var(dim), "greatest": x.amax(dim), "place": x.argmin(dim)}


@pytest.mark.parametrize("lengths", [(200, 1), (1, 37, 1), (20, 20, 20, 20), (3, 2), (9, 8, 7, 6, 5, 4, 3)], ids=str)
@pytest.mark.parametrize("dim", [0, 1])
def test_pieces_of_any_length(lengths, dim):
    pieces = [sample(length, 21).movedim(0, dim).contiguous() for length in lengths]
    for row, piece in enumerate(pieces):
        piece.movedim(dim, 0)[0, row] = nan
        piece.movedim(dim, 0)[:, 10 + row] = -inf
    check(lambda *pieces: reductions(dim, *pieces), *pieces)


def test_pieces_of_symbolic_length():
    def normalized(a, b):
        x = torch.cat((a, b * 2), -1)
        return F.normalize(x - x.mean(-1, keepdim=True), dim=-1)

    function = compiled(normalized, dynamic=True)
    for first, second in [(40, 9), (2, 300), (70_000, 3)]:
        a, b = sample(5, first), sample(5, second)
        assert_same(function(a, b), normalized(a, b))


def test_one_long_row():
    check(lambda a, b: torch.cat((a, b)).square().mean(), sample(300_001), sample(77_777))
