"""One text serves every batch size where it can, and the result is right where it cannot."""

import math

import pytest
import torch
import torch.nn.functional as F
from eager import assert_close, texts
from torch import nn

import smallnn
from smallnn.capture import Capturer

LAYER = nn.Linear(4, 4)

# Each takes f32[rows, 4].
FOLLOWED = {
    "view": lambda x: LAYER(x.view(x.size(0), -1)),
    "view_rest": lambda x: LAYER(x.view(-1, 2, 2).flatten(1)),
    "zeros": lambda x: LAYER(x + torch.zeros(len(x), 4)),
    "divided": lambda x: LAYER(x).square().sum() / len(x) / 4,
    "arange": lambda x: LAYER(x)[torch.arange(x.shape[0]), x.argmax(1)],
    "merged": lambda x: F.cross_entropy(LAYER(x).view(-1, 2), x.view(-1, 2, 2).argmax(2).view(-1)),
    "size_alone": lambda x: LAYER(torch.randn(x.size(0), 4)).mean(),
    "joined": lambda x: LAYER(torch.cat([x, -x])).mean(),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_one_text_serves_every_size(name):
    assert (
        len(texts(FOLLOWED[name], [(torch.randn(rows, 4),) for rows in (4, 1, 2, 3, 8, 64)])) == 1
    )


def test_two_hundred_sizes_give_at_most_three_texts():
    def function(x):
        return LAYER(x).squeeze().sum() * math.sqrt(len(x))

    assert len(texts(function, [(torch.randn(rows, 4),) for rows in range(1, 201)])) <= 3


def test_rows_are_found_after_time_and_not_in_one_sample():
    lstm = nn.LSTM(4, 2)
    capture = Capturer(lambda x: lstm(x)[0][-1]).capture((torch.randn(5, 3, 4),), {})
    assert (capture.rows, capture.time) == (3, 5)
    assert Capturer(LAYER).capture((torch.randn(4),), {}).rows is None


def test_a_second_batch_assigned_through_a_mask():
    def function(mask, states):
        values = torch.zeros(len(mask))
        values[mask] = LAYER(states).max(1).values
        return values

    masks = [torch.randperm(70) < count for count in (60, 65, 70, 9, 66)]
    batches = [(mask, torch.randn(int(mask.sum()), 4)) for mask in masks]
    step = smallnn.compile(function)
    for batch in batches:
        assert_close(step(*batch), function(*batch))
    assert len(texts(function, batches)) <= 3
    with pytest.raises(smallnn.Error, match="another number of elements"):
        step(masks[0], batches[1][1])


def test_one_row_does_not_borrow_numbers_from_two():
    step = smallnn.compile(lambda x: x * torch.Tensor([len(x)]))
    for rows in (3, 1):
        assert_close(step(torch.ones(rows, 2)), torch.full((rows, 2), float(rows)))


def test_what_depends_on_the_size_is_still_right():
    def function(x):
        y = LAYER(x)
        y[1:] *= 2
        return (y * 2 if len(x) > 3 else y).squeeze(), y.view(4, -1), y[: len(x) // 2 + 1].sum(0)

    step = smallnn.compile(function)
    for rows in (4, 1, 2, 4):
        x = torch.randn(rows, 4)
        assert_close(step(x), function(x))
