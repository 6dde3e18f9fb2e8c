"""Convolution, pooling, normalization and attention give PyTorch's results and buffers."""

import pytest
import torch
import torch.nn.functional as F
from eager import Cases, assert_same_gradients
from torch import nn
from torch.nn.utils import parametrizations


class Calls(nn.Module):
    """A layer, and how to call it."""

    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, *inputs):
        return self.call(self.layer, *inputs)


def convolutions():
    return {
        "plain": nn.Conv2d(4, 3, 3),
        "options": nn.Conv2d(4, 6, (2, 3), (2, 1), 1, (1, 2), groups=2, bias=False),
        "same": nn.Conv2d(4, 2, 3, padding="same", padding_mode="reflect"),
        "transposed": nn.ConvTranspose2d(4, 2, 3, 2, 1, 1),
        "line": nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 2, 3, 2), nn.ConvTranspose1d(2, 2, 2, 2)),
        "max_pool": nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        "avg_pool": nn.AvgPool2d(2, padding=1, count_include_pad=False),
        "adaptive": lambda x: (F.adaptive_avg_pool2d(x, (4, 2)), F.adaptive_max_pool2d(x, 1)),
        "line_pools": lambda x: F.avg_pool1d(F.max_pool1d(x.flatten(2), 2), 3),
        "resized": lambda x: (
            F.interpolate(x, scale_factor=2),
            F.interpolate(x, (4, 7), mode="bilinear"),
        ),
    }


def norms():
    return {
        "batch": nn.BatchNorm2d(4, momentum=0.3),
        "batch_twice": Calls(
            nn.BatchNorm1d(5), lambda norm, x: norm(x[:, 0, 0]) * norm(x[:, 1, 0])
        ),
        "batch_eval": nn.BatchNorm2d(4).eval(),
        "layer": nn.LayerNorm([6, 5]),
        "group": nn.GroupNorm(2, 4),
        "instance": nn.InstanceNorm2d(4, affine=True, track_running_stats=True),
        "rms": nn.RMSNorm(5),
        "weight": parametrizations.weight_norm(nn.Linear(5, 3)),
    }


def attention():
    def padding(x):
        return (x[..., 0].detach() > 0.5) & (torch.arange(x.size(1)) > 0)

    def heads(x):
        return x.view(len(x), -1, 2, 4).transpose(1, 2)

    layer = nn.TransformerEncoderLayer(8, 2, 12, dropout=0, batch_first=True)
    causal = nn.Transformer.generate_square_subsequent_mask
    return {
        "causal": lambda x: F.scaled_dot_product_attention(*[heads(x)] * 3, is_causal=True),
        "masked": lambda x: F.scaled_dot_product_attention(
            x, x, x, ~padding(x)[:, None], scale=0.3
        ),
        "weights": Calls(
            nn.MultiheadAttention(8, 2, batch_first=True),
            lambda layer, x: layer(x, x, x, key_padding_mask=padding(x)),
        ),
        "cross": Calls(
            nn.MultiheadAttention(8, 4, kdim=3, vdim=3),
            lambda layer, x: layer(
                *(y.transpose(0, 1) for y in (x, x[..., :3], x[..., 3:6])), need_weights=False
            )[0],
        ),
        "encoder": Calls(
            nn.TransformerEncoder(layer, 1), lambda layer, x: layer(x, causal(x.size(1)))
        ),
    }


TABLES = {convolutions: (4, 6, 5), norms: (4, 6, 5), attention: (5, 8)}


@pytest.mark.parametrize("table", TABLES)
def test_layers_match_eager(table):
    batches = [(torch.randn(rows, *TABLES[table]),) for rows in (3, 4)]
    assert_same_gradients(Cases(table(), TABLES[table][-1]), batches)
