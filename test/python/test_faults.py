"""Kills, full disks, interrupts, threads and forks lose nothing."""

import contextlib
import multiprocessing
import os
import queue
import random
import resource
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from twins import Twins, assert_close, assert_unchanged, classify, network, points, snapshot

import smallnn
from smallnn import cache

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")

DISK_BYTES = 1 << 20
MANY = points(20_000)
QUIET = {"progress": False, "shuffle": False}


@pytest.fixture
def disk(tmp_path):
    """A small file system, which a process with mounts of its own keeps."""
    script = f'mount -t tmpfs -o size={DISK_BYTES} none "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        if not keeper.stdout.readline():
            pytest.skip("no mount namespace")
        yield Path(f"/proc/{keeper.pid}/root{tmp_path}")


def fill(disk, spare):
    status = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(status.f_bavail * status.f_frsize - spare))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def status_of_child(function):
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    child.join(120)
    return child.exitcode


def test_a_full_disk_under_the_cache_only_costs_the_entry(disk, monkeypatch):
    monkeypatch.setenv("SMALLNN_CACHE_DIR", str(disk / "cache"))
    cache.store(key := cache.key_of([]), b"earlier")
    fill(disk, spare=4096)
    Twins().train(*points(6))
    assert [*contents(disk / "cache")] == [key]
    assert cache.load(key) == b"earlier"


def test_a_kill_while_an_entry_is_written_leaves_the_old_one(tmp_path, monkeypatch):
    monkeypatch.setenv("SMALLNN_CACHE_DIR", str(tmp_path))
    cache.store(key := cache.key_of([]), b"earlier")

    def die_halfway():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        cache.store(key, bytes(10_000))

    assert status_of_child(die_halfway) == -signal.SIGXFSZ
    assert cache.load(key) == b"earlier"
    # What the writer left counts toward the cache's size, and goes in its turn.
    assert len(contents(tmp_path)) == 2
    monkeypatch.setattr(cache, "MAX_BYTES", 1000)
    cache.store(key, b"later")
    assert [*contents(tmp_path)] == [key]


@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "kill"])
def test_a_failed_export_leaves_the_earlier_library_and_its_header(disk, killed, monkeypatch):
    smallnn.compile(torch.sin).export(disk / "model.so", points(2)[0])
    before = contents(disk)
    step = smallnn.compile(torch.nn.Linear(4, 8192))
    # There is room for the header, but not for the weights.
    fill(disk, spare=1 << 16)
    if killed:
        # The tracer kills the compiler as it waits for its first file to reach the disk.
        (disk / "filler").unlink()
        tracer = ["strace", "-o/dev/null", "-efsync", "-einject=fsync:signal=KILL"]
        run = subprocess.run
        monkeypatch.setattr(subprocess, "run", lambda line, **how: run(tracer + line, **how))
    with pytest.raises(smallnn.Error, match="signal 9" if killed else "No space left"):
        step.export(disk / "model.so", points(2)[0])
    assert {name: (disk / name).read_bytes() for name in before} == before
    assert killed or contents(disk).keys() == {*before, "filler"}


def fit_until_ctrl_c(twins, rows, meanwhile=lambda: None):
    """Trains one epoch, and then on. Gives what another thread got from `meanwhile` during that."""
    twins.step.fit(*MANY, epochs=1, batch_size=rows, **QUIET)
    weight = twins.ours.model[0].weight.detach()
    before, results = weight.clone(), []

    def interrupt():
        while torch.equal(weight, before):
            pass
        try:
            results.append(meanwhile())
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        twins.step.fit(*MANY, epochs=10**9, batch_size=rows, **QUIET)
    return results[0]


def test_ctrl_c_within_an_epoch_keeps_whole_steps_and_training_goes_on():
    twins, rows = Twins(threads=2), 4000
    fit_until_ctrl_c(twins, rows)
    [state, *_] = twins.ours.optimizer.state.values()

    # The same steps without an interruption give the same bits.
    calm, batches = Twins(threads=2), [*zip(*(x.split(rows) for x in MANY), strict=True)]
    for index in range(int(state["step"])):
        calm.step(*batches[index % len(batches)])
    assert twins.step.history.epochs == int(state["step"]) // len(batches) - 1
    assert twins.step(*batches[0]) == calm.step(*batches[0])
    assert_unchanged(twins.ours, snapshot(calm.ours))


def test_ctrl_c_while_a_fit_records_changes_nothing():
    interruptions = iter([True])

    def loss(model, x, y):
        model.calls += 1
        for _ in interruptions:
            raise KeyboardInterrupt
        return classify(model, x, y)

    def counting():
        model = network()
        model.register_buffer("calls", torch.zeros(()))
        return model

    twins = Twins(loss, make_model=counting)
    before = snapshot(twins.ours)
    with pytest.raises(KeyboardInterrupt):
        twins.step.fit(*points(6), epochs=1, batch_size=3, **QUIET)
    assert_unchanged(twins.ours, before)
    twins.train(*points(6))


def test_two_threads_record_and_train_two_models_at_once():
    pairs, start = [Twins(threads=2), Twins(threads=2)], threading.Barrier(2)
    data = [points(8000, seed) for seed in range(2)]

    def train(twins, batch):
        start.wait()
        return twins.step.fit(*batch, epochs=5, batch_size=4000, **QUIET).loss

    with ThreadPoolExecutor(2) as threads:
        histories = list(threads.map(train, pairs, data))
    for twins, batch, history in zip(pairs, data, histories, strict=True):
        assert_close(history, [twins.eager_epoch(*batch, 4000) for _ in range(5)])
        twins.assert_alike()


@contextlib.contextmanager
def paused_in(work):
    """Runs `work(pause)` in a thread, and the block while that is in its first pause."""
    # A recording would put an Event's flag back, as it does all that its function reaches.
    pauses, permits = queue.SimpleQueue(), queue.SimpleQueue()

    def pause(*_):
        pauses.put(None)
        permits.put(permits.get(timeout=120))

    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(work, pause)
        done.add_done_callback(pauses.put)
        pauses.get()
        try:
            yield lambda: permits.put(None)
        finally:
            permits.put(None)
        done.result()


def record_sine(pause):
    x = points(2)[0]
    assert_close(smallnn.compile(lambda x: pause() or x.sin())(x), x.sin())


def test_a_recording_neither_minds_nor_repeats_the_draws_of_another_thread():
    def draw():
        return random.random(), np.random.rand(), torch.rand((), dtype=torch.float64).item()

    with paused_in(record_sine):
        first = draw()
    assert set(first).isdisjoint(draw())


def test_a_fork_waits_for_the_recording_of_another_thread():
    twins = Twins()
    with paused_in(record_sine) as go_on:
        threading.Timer(0.1, go_on).start()
        assert status_of_child(lambda: twins.train(*points(6))) == 0


def test_a_child_refuses_the_step_that_another_thread_was_in():
    twins = Twins()

    def step():
        with pytest.raises(smallnn.Error, match="fork between steps"):
            twins.step(*points(10))

    assert fit_until_ctrl_c(twins, rows=10, meanwhile=lambda: status_of_child(step)) == 0


def test_more_threads_than_cores_give_the_same_result():
    twins = Twins(threads=64)

    def train_on_one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        history = twins.step.fit(*MANY, epochs=3, batch_size=10_000, **QUIET)
        assert_close(history.loss, [twins.eager_epoch(*MANY, 10_000) for _ in range(3)])
        twins.assert_alike()

    assert status_of_child(train_on_one_core) == 0
