"""The ways in which fusers go wrong: each stress case is wholly compiled, and agrees with eager."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

from parity import assert_same
from stress_cases import CASES


def outcomes(case, wrap):
    """For each call, the exception, or the outputs and what the inputs have become."""
    torch.manual_seed(0)
    function, calls = case()
    function = wrap(function)
    for arguments in calls:
        try:
            yield tree_leaves(function(*arguments)) + list(arguments)
        except (RuntimeError, IndexError) as error:
            yield error


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_case(case):
    ours = outcomes(case, torch.compile(backend="fuse", fullgraph=True, options={"fallback": False}))
    for got, want in zip(ours, outcomes(case, lambda function: function), strict=True):
        if isinstance(want, Exception):
            assert isinstance(got, type(want))
        else:
            assert not isinstance(got, Exception), got
            assert_same(got, want)
