"""A recording's work grows as the job does, and what is past the limits is refused."""

import sys

import pytest
import torch
from eager import assert_close
from torch import nn

import smallnn
from smallnn.capture import Capturer


def layers(depth):
    return nn.Sequential(*(nn.Sequential(nn.Linear(4, 4), nn.ReLU(True)) for _ in range(depth)))


def filling(cell):
    def function(x):
        h, states = x.new_zeros(len(x), 4), torch.zeros_like(x)
        for t in range(x.size(1)):
            states[:, t] = h = cell(h + x[:, t])
        return states

    return function


def transposing(count):
    def function(x):
        view = x = x.clone()
        for _ in range(count):
            view = view.t()
        view[0] = 1
        x *= 2
        return view

    return function


JOBS = {
    "rows": lambda n: (layers(2), torch.ones(100 * n, 4)),
    "depth": lambda n: (layers(n), torch.ones(3, 4)),
    "length": lambda n: (filling(layers(1)), torch.ones(3, 2 * n, 4)),
    "depth of a loop": lambda n: (filling(layers(n)), torch.ones(3, 3, 4)),
    "views": lambda n: (transposing(n), torch.ones(3, 3)),
}


def lines_to_capture(function, x):
    """Unlike a time, this count is the same in every run."""
    count, previous = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        Capturer(function).capture([x], {})
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize("name", JOBS)
def test_each_further_part_of_a_job_takes_the_same_work(name):
    _, small, medium, large = (lines_to_capture(*JOBS[name](n)) for n in (5, 10, 20, 100))
    assert large - medium <= 1.1 * 8 * (medium - small) + small / 100


def test_a_chain_of_views_may_be_deeper_than_pythons_stack():
    function, x = transposing(sys.getrecursionlimit() + 1), torch.randn(3, 3)
    assert_close(smallnn.compile(function)(x), function(x))


def test_an_earlier_state_of_a_filled_tensor_keeps_its_values():
    def function(x):
        states, copies = torch.zeros_like(x), []
        for t in range(x.size(1)):
            states[:, t] = x[:, t] + states[:, t - 1]
            copies += [states.clone()] * (t % 3 == 0)
        return states, copies

    x = torch.randn(2, 9)
    assert_close(smallnn.compile(function)(x), function(x))


def test_a_tensor_past_the_limit_is_refused_before_it_is_copied():
    # A copy of this view would take four terabytes.
    table = torch.ones(()).expand(2**20, 2**20)
    with pytest.raises(
        smallnn.Error, match=r"`table` has \d+ elements, but the limit is 268435456"
    ):
        smallnn.compile(lambda x: x + table[0, 0])(torch.ones(2))


def test_a_result_past_the_limit_is_refused_before_a_second_run():
    with pytest.raises(smallnn.Error, match=r"expand: its result has \d+ elements, but the limit"):
        smallnn.compile(lambda x: x[:, None, None].expand(-1, 2**20, 2**20))(torch.ones(2))


def test_too_many_axes_are_refused_at_the_users_line():
    with pytest.raises(smallnn.Error, match=r"test_scaling.py:\d+.* 9 axes"):
        smallnn.compile(lambda x: x.view([2] * 9).permute(*range(8, -1, -1)).flatten())(
            torch.ones(512)
        )
