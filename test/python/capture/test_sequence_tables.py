"""Recurrent layers, packed sequences and Python's loops give PyTorch's results."""

import math

import pytest
import torch
import torch.nn.functional as F
from eager import Cases, assert_same_gradients, count_ops, texts
from test_layer_tables import Calls
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import smallnn

# The cases take x: f32[rows, time, 3] and lengths: i64[rows].


def layers():
    def given_state(lstm, x, _):
        state = x.mean(1).expand(1, -1, -1)
        return lstm(x.transpose(0, 1), (state[..., :2].contiguous(), state.contiguous()))

    return {
        "lstm": Calls(nn.LSTM(3, 3, proj_size=2), given_state),
        "gru": Calls(
            nn.GRU(3, 5, 2, batch_first=True, bias=False), lambda gru, x, _: gru(x)[0][:, -1]
        ),
        "rnn": Calls(
            nn.RNN(3, 2, nonlinearity="relu", batch_first=True, bidirectional=True),
            lambda rnn, x, _: rnn(x),
        ),
        "positions": Calls(nn.Embedding(50, 3), lambda table, x, _: x + table.weight[: x.size(1)]),
        "embedding": Calls(
            nn.Embedding(4, 3, padding_idx=1), lambda table, x, _: x * table(x.argmax(2))
        ),
    }


def packed():
    def padded(layer, x, lengths, **options):
        y, state = layer(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        return pad_packed_sequence(y, batch_first=True, **options)[0], state

    def sorted_by_hand(layer, x, lengths):
        lengths, order = lengths.sort(descending=True, stable=True)
        return layer(pack_padded_sequence(x[order], lengths.tolist(), batch_first=True))[1]

    def pooled(layer, x, lengths):
        y, _ = padded(layer, x, lengths, padding_value=-2.0)
        weights = y.sum(2).softmax(1)
        return (
            y.mean(1),
            y.max(1)[0],
            y[:, -1],
            torch.bmm(weights[:, None], y),
            x[:, : y.size(1)].sum(1) / y.size(1),
        )

    def measured(layer, x, lengths):
        y, _ = padded(layer, x, lengths)
        rows, time, width = y.shape
        return (
            y[:, time - 1] * time**-0.5 + y[:, -1:].sum(1) * (1.0 / time),
            y[:, [0, -1]] * math.sqrt(width),
            y.transpose(0, 1).reshape(time, rows, 1, width).mean(0),
            y.reshape(rows * time, width).view(rows, time, -1).amin(1),
            x[:, 0].repeat(time, 1, 1).sum(0) + torch.ones(time, rows, 3).sum(0),
            torch.ones_like(y).sum(1) * y[:, 0] * torch.arange(time).sum(),
            F.max_pool1d(y.transpose(1, 2), time) + F.adaptive_avg_pool1d(y.transpose(1, 2), 1),
        )

    return {
        "both_ways": Calls(nn.LSTM(3, 2, bidirectional=True), padded),
        "sorted": Calls(nn.GRU(3, 2), sorted_by_hand),
        "pooled": Calls(nn.RNN(3, 2), pooled),
        "measured": Calls(nn.RNN(3, 2), measured),
        "total_length": Calls(
            nn.RNN(3, 2), lambda rnn, x, n: padded(rnn, x, n, total_length=x.size(1))[0].mean(1)
        ),
    }


def stacked_cells(cells, x, _):
    states, outputs = [None, None], []
    for step in x.unbind(1):
        for layer, cell in enumerate(cells):
            step = states[layer] = cell(step, states[layer])
        outputs.append(step)
    return torch.stack(outputs, 1)


def one_loop_each(cells, x, _):
    steps = list(x.transpose(0, 1))
    for cell in cells:
        state, outputs = None, []
        for step in steps:
            state = cell(step, state)
            outputs.append(state)
        steps = outputs
    return torch.cat([step[:, None] for step in steps], 1)


def backwards(layer, x, _):
    state, outputs = x.new_zeros(len(x), 3), torch.zeros_like(x)
    for t in reversed(range(x.size(1))):
        state = torch.tanh(layer(state) + x[:, t] * t)
        outputs[:, t] = state
    return outputs, state


def own_cell_with_loss(layer, x, _):
    state, loss = torch.zeros(x.size(0), 3), 0
    for t in range(x.size(1)):
        gate, update = layer(torch.cat([x[:, t], state], 1)).chunk(2, 1)
        state = gate.sigmoid() * state + update.tanh()
        loss += F.mse_loss(state, x[:, t, :])
    return loss / x.size(1)


def first_differs(layer, x, _):
    state, outputs = None, []
    for t in range(x.size(1)):
        state = x[:, t].sin() if state is None else layer(state) * x[:, t]
        outputs.append(state + 1)
    return torch.stack(outputs)


def only_last_used(layer, x, _):
    state = torch.zeros(len(x), 3)
    for step in x.transpose(0, 1):
        state = (layer(state) + step).tanh()
        output = layer(state).softmax(1)
    return output


def last_differs(layer, x, _):
    total, returns = 0, []
    for t in reversed(range(x.size(1))):
        total = layer(x[:, t]) + 0.9 * total
        returns.insert(0, total)
    return torch.stack(returns, 1)


def grown(cell, x, _):
    state, outputs = None, torch.zeros(len(x), 0, 2)
    for t in range(x.size(1)):
        state = cell(x[:, t : t + 1].squeeze(1), state)
        outputs = torch.cat([outputs, state[0].unsqueeze(1)], 1)
    return outputs


def loops():
    layers = {
        stacked_cells: nn.ModuleList([nn.GRUCell(3, 3), nn.GRUCell(3, 3)]),
        one_loop_each: nn.ModuleList([nn.RNNCell(3, 3), nn.RNNCell(3, 3)]),
        backwards: nn.Linear(3, 3),
        own_cell_with_loss: nn.Linear(6, 6),
        first_differs: nn.Linear(3, 3),
        last_differs: nn.Linear(3, 3),
        only_last_used: nn.Linear(3, 3),
        grown: nn.LSTMCell(3, 2),
    }
    return {call.__name__: Calls(layer, call) for call, layer in layers.items()}


def irregular_loops():
    def next_step(layer, x, _):
        errors = [(layer(x[:, t]) - x[:, t + 1]) * 0.9**t for t in range(x.size(1) - 1)]
        return torch.stack(errors[::-1])

    def two_back(layer, x, _):
        states = [x[:, 0], x[:, 1]]
        for t in range(2, x.size(1)):
            states.append(layer(states[-1]).tanh() + states[-2] * x[:, t])
        return states[-1], states[3]

    def no_sequence(layer, x, _):
        state = x[:, 0]
        for _ in range(12):
            state = state + 0.1 * layer(state).tanh()
        return state

    return {
        call.__name__: Calls(nn.Linear(3, 3), call) for call in (next_step, two_back, no_sequence)
    }


def batch(rows, time, longest=None):
    lengths = torch.randint(1, (longest or time) + 1, (rows,))
    lengths[-1] = longest or time
    return torch.randn(rows, time, 3), lengths


BATCHES = {
    layers: [(4, 6), (5, 9)],
    packed: [(4, 7, 5), (4, 7, 7), (4, 7, 2), (70, 9, 8)],
    loops: [(4, 6), (70, 11)],
    irregular_loops: [(4, 10)],
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("table", BATCHES)
def test_sequences_match_eager(table):
    assert_same_gradients(Cases(table(), 3), [batch(*sizes) for sizes in BATCHES[table]])


@pytest.mark.parametrize("name", [*layers(), *packed(), *loops()])
def test_one_text_serves_every_length(name):
    model = (layers() | packed() | loops())[name]
    sizes = [(4, 5), (7, 40), (3, 4), (6, 6), (1, 9)]
    found = texts(model, [batch(*size) for size in sizes])
    # An axis that nothing scans along is fixed until it is seen to change.
    assert len(found) == (2 if name in ("embedding", "positions") else 1)
    if name in loops():
        assert count_ops(found.pop(), "scan") == (2 if name == "one_loop_each" else 1)


NEEDS_PADDED_LENGTH = {
    "joined to an input": lambda x, y: x + y,
    "counted by Python": lambda _, y: y.sum(1) * sum(range(y.size(1))),
    "indexed from the start": lambda _, y: y[:, 5],
}


@pytest.mark.parametrize("name", NEEDS_PADDED_LENGTH)
def test_what_needs_the_padded_length_says_so(name):
    rnn = nn.RNN(3, 3)

    def function(x, lengths):
        y, _ = rnn(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        return NEEDS_PADDED_LENGTH[name](x, pad_packed_sequence(y, batch_first=True)[0])

    step = smallnn.compile(function)
    inputs = batch(4, 6)
    torch.testing.assert_close(step(*inputs), function(*inputs))
    with pytest.raises(smallnn.Error, match="total_length"):
        step(*batch(4, 6, 5))
    assert "view" not in vars(torch.Tensor)


def test_lengths_that_must_be_sorted_are_checked_at_every_call():
    rnn, (x, lengths) = nn.RNN(3, 2), batch(150, 6)
    step = smallnn.compile(lambda x, n: rnn(pack_padded_sequence(x, n, batch_first=True))[1])
    lengths = lengths.sort(descending=True).values
    step(x, lengths)
    lengths[128] = lengths[127] + 1
    with pytest.raises(smallnn.Error, match="enforce_sorted=False"):
        step(x, lengths)


@pytest.mark.parametrize("uses_mkldnn", [True, False])
def test_a_penalty_on_an_lstms_gradient(uses_mkldnn, monkeypatch):
    lstm, (x, _) = nn.LSTM(3, 5, 2, batch_first=True), batch(4, 6)

    def loss(x):
        x = x.clone().requires_grad_()
        torch.backends.mkldnn.enabled = uses_mkldnn
        y = lstm(x)[0][:, -1].sum()
        torch.backends.mkldnn.enabled = True
        return torch.autograd.grad(y, x, create_graph=True)[0].square().sum()

    monkeypatch.setattr(torch.backends.mkldnn, "enabled", True)
    expected = loss(x).detach()
    step = smallnn.compile(loss, torch.optim.SGD(lstm.parameters(), lr=0.1))
    torch.testing.assert_close(step(x), expected)
