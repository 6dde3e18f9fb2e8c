"""No batch size, width or team size changes the result or reaches outside a buffer."""

import numpy as np
import pytest
import torch
from artifact import Entry
from networks import NARROW, WIDE, Mlp, in_f64
from tolerances import Tolerance

from bench.binding import Role, SmallnnError, Tensors


def mlp(*widths):
    return Mlp(widths, "adam", {"eps": 1e-3})


ODD_WIDTHS = [
    mlp(1, 1, 1),
    mlp(15, 17, 66, 15),
    mlp(66, 1, 15, 17),
    mlp(17, 66, 1),
    mlp(36, 64, 9, 1),
]
TEAMS = [mlp(*NARROW), mlp(*WIDE), Mlp(WIDE, "sgd", {"lr": 0.1, "momentum": 0.9, "clip_norm": 0.5})]


def describe(network):
    return "-".join(map(str, [network.optimizer, *network.widths]))


def check_every_entry(artifact, network, rows):
    twin, batch = network.twin(artifact), network.batch(rows)
    artifact.run(Entry.PREDICT, {"x": batch["x"]})
    with torch.no_grad():
        expected = network.output(twin.parameters, in_f64(batch["x"]))
    Tolerance.LONG_SUM.check(artifact.get(Role.OUTPUT, "out"), expected, "output")
    loss = twin.gradients(batch)
    twin.check_losses(artifact.run(Entry.EVALUATE, batch).loss, loss)
    twin.check_losses(artifact.run(Entry.GRADIENTS, batch).loss, loss)
    twin.check_gradients()
    for _ in range(2):
        twin.check_losses(artifact.run(Entry.TRAIN, batch).loss, twin.step(batch))
    twin.check_parameters_and_state()


@pytest.mark.parametrize("network", TEAMS, ids=describe)
def test_the_batch_sizes_here_reach_every_schedule(load_artifact, count_rows, network):
    artifact, many = load_artifact(network.source), count_rows(network.source, "many")
    limits = {s.max_rows for s in artifact.schedules if s.entry == Entry.TRAIN}
    assert {artifact.schedule(Entry.TRAIN, rows).max_rows for rows in (1, 100, many)} == limits
    assert artifact.schedule(Entry.TRAIN, 100).max_workers >= 5
    assert artifact.schedule(Entry.TRAIN, many).max_workers >= 5


@pytest.mark.parametrize("rows", [1, 2, 5, 8, 9, 16, 17, 63, 64, 65, 129, "many"])
@pytest.mark.parametrize("network", ODD_WIDTHS, ids=describe)
def test_every_row_is_right_and_bytes_beside_buffers_are_untouched(
    load_artifact, count_rows, network, rows
):
    check_every_entry(load_artifact(network.source), network, count_rows(network.source, rows))


@pytest.mark.parametrize("workers", [1, 2, 3, 5])
@pytest.mark.parametrize("rows", [1, 7, 9, 100, 128, 129, 333, "many"])
@pytest.mark.parametrize("network", TEAMS, ids=describe)
def test_any_team_gives_the_same_result_to_rounding(
    load_artifact, count_rows, network, rows, workers
):
    rows = count_rows(network.source, rows)
    check_every_entry(load_artifact(network.source, workers=workers), network, rows)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("batch_rows", "last_rows"), [(5, 3), (100, 1), ("many", 70)])
@pytest.mark.parametrize("network", TEAMS, ids=describe)
def test_a_short_last_batch_is_averaged_over_its_real_rows(
    load_artifact, count_rows, network, batch_rows, last_rows, shuffled, workers
):
    batch_rows = count_rows(network.source, batch_rows)
    rows = 2 * batch_rows + last_rows
    artifact = load_artifact(network.source, workers=workers)
    twin, data = network.twin(artifact), network.batch(rows)
    order = np.random.default_rng(0).permutation(rows) if shuffled else np.arange(rows)
    call = artifact.run(Entry.TRAIN, data, batch_rows=batch_rows, order=order if shuffled else None)
    batches = np.split(order, range(batch_rows, rows, batch_rows))
    total = sum(len(b) * twin.step({name: x[b] for name, x in data.items()}) for b in batches)
    assert call.steps_done == len(batches)
    twin.check_losses(call.loss, total / rows)
    twin.check_parameters_and_state()


@pytest.mark.parametrize("threads", [1, 2, 3, 5, 9])
def test_fit_follows_pytorch_at_any_thread_count(load, threads):
    network = mlp(*WIDE)
    model = load(network.source, threads=threads)
    twin, data = network.twin(model), network.batch(450)
    losses = model.fit(Tensors(data), epochs=2, batch_rows=200, shuffle=False)
    batches = [{name: x[at : at + 200] for name, x in data.items()} for at in (0, 200, 400)]
    expected = [np.average([twin.step(b) for b in batches], weights=[4, 4, 1]) for _ in losses]
    twin.check_losses(losses, expected)
    twin.check_parameters_and_state()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("batch_rows", [5, 100, "many"])
def test_the_same_team_and_seed_give_the_same_bits(load_artifact, count_rows, batch_rows, workers):
    network = mlp(*WIDE)
    batch_rows = count_rows(network.source, batch_rows)

    def train(seed):
        artifact = load_artifact(network.source, seed=seed, workers=workers)
        artifact.run(Entry.TRAIN, network.batch(5 * batch_rows), batch_rows=batch_rows)
        return artifact.snapshot()

    assert train(seed=1) == train(seed=1) != train(seed=2)


@pytest.mark.parametrize("network", ODD_WIDTHS, ids=describe)
def test_a_batch_of_no_rows_is_an_error(load, network):
    model = load(network.source)
    for call in (model.step, model.gradients, model.evaluate, model.predict):
        with pytest.raises(SmallnnError, match="row"):
            call(Tensors(network.batch(0)))


@pytest.mark.parametrize("workers", [1, 2, 5])
@pytest.mark.parametrize("rows", [5, 100, "many"])
@pytest.mark.parametrize("network", TEAMS, ids=describe)
def test_a_bad_label_is_named_and_its_step_changes_nothing(
    load_artifact, count_rows, network, rows, workers
):
    rows = count_rows(network.source, rows)
    classes, data = network.widths[-1], network.batch(3 * rows)
    clean = load_artifact(network.source, workers=workers)
    clean.run(Entry.TRAIN, {name: x[:rows] for name, x in data.items()})
    # 2^32 is a good label if only its low half is read.
    for row, label in [(rows, -1), (rows + rows // 2, classes), (2 * rows - 1, 2**32)]:
        artifact = load_artifact(network.source, workers=workers)
        labels = data["y"].copy()
        labels[row] = label
        call = artifact.run(Entry.TRAIN, data | {"y": labels}, batch_rows=rows)
        assert call.fault_message.decode().endswith(f"label is outside 0 to {classes - 1}")
        assert (call.steps_done, call.fault_row, call.fault_value) == (1, row, label)
        assert artifact.snapshot() == clean.snapshot()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("rows", [5, 100, "many"])
def test_decaying_state_never_becomes_denormal(load_artifact, count_rows, rows, workers):
    network = mlp(*WIDE)
    artifact = load_artifact(network.source, workers=workers)
    smallest = np.finfo(np.float32).tiny
    names = ["0.weight.exp_avg", "0.weight.exp_avg_sq"]
    for name in names:
        artifact.buffers[Role.STATE, name].array[:] = smallest
    batch = network.batch(count_rows(network.source, rows))
    batch["x"][:] = 0
    artifact.run(Entry.TRAIN, batch)
    assert not any(artifact.get(Role.STATE, name).view(np.int32).any() for name in names)


@pytest.mark.parametrize("label", [0, -1], ids=["completed", "faulted"])
@pytest.mark.parametrize("entry", list(Entry)[1 : Entry.ENSEMBLE], ids=lambda entry: entry.name)
def test_the_caller_keeps_its_denormals(load_artifact, entry, label):
    network = mlp(*NARROW)
    load_artifact(network.source).run(entry, network.batch(20) | {"y": np.full(20, label)})
    assert (np.finfo(np.float32).tiny / np.float32(2)).view(np.int32) == 1 << 22
