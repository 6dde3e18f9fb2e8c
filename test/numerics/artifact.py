"""Calls a compiled model through smallnn/abi.h, with every buffer fenced and any team size."""

import ctypes
import mmap
import threading
from ctypes import c_int64, c_void_p

import numpy as np

from bench.abi import Call, Descriptor
from bench.binding import DTYPES, Entry, Role

LIBC = ctypes.CDLL(None)
ROWS = -1
# As a float of either width, a run of these is NaN.
POISON = 0xFF


class Fenced:
    """A poisoned array in more poison, as near as `alignment` lets it be to a page that faults."""

    def __init__(self, shape, dtype, alignment=1):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        end = (size // mmap.PAGESIZE + 2) * mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
        memory[:] = POISON
        assert LIBC.mprotect(c_void_p(memory.ctypes.data + end), mmap.PAGESIZE, 0) == 0
        start = end - size - -size % alignment
        self.margins = memory[:start], memory[start + size : end]
        self.array = memory[start : start + size].view(dtype).reshape(shape)

    def is_intact(self):
        return all((margin == POISON).all() for margin in self.margins)


def run_team(schedule, call, workers):
    """Worker 0 is the calling thread."""
    barrier = (c_int64 * 8)()  # Room for a pthread_barrier_t.
    assert LIBC.pthread_barrier_init(barrier, None, workers) == 0

    def work(worker):
        schedule.run(call, worker, workers, LIBC.pthread_barrier_wait, barrier)

    others = [threading.Thread(target=work, args=[worker]) for worker in range(1, workers)]
    for thread in others:
        thread.start()
    work(0)
    for thread in others:
        thread.join()


class Artifact:
    """An initialised model. `workers` is cut to what a schedule takes."""

    WORKSPACE_ALIGNMENT = 64

    def __init__(self, path, *, seed=0, workers=1):
        descriptor = self.describe(path)
        self.schedules = descriptor.schedules[: descriptor.schedule_count]
        self.slots = {
            (slot.role, slot.name.decode()): slot
            for slot in descriptor.slots[: descriptor.slot_count]
        }
        self.workers = workers
        self.buffers = {}
        for key in self.slots:
            self._allocate(key, rows=1)
        self._only(Role.SEED)[...] = seed
        self.run(Entry.INITIALIZE, {})

    @staticmethod
    def describe(path):
        return Descriptor.in_dll(ctypes.CDLL(path), "smallnn_artifact")

    def _alignment(self, role):
        return 1

    def _execute(self, schedule, call, workers, fences):
        """Fills in the results of `call`, which points only into `fences`."""
        run_team(schedule, call, workers)

    def _allocate(self, key, rows):
        slot = self.slots[key]
        shape = [rows if size == ROWS else size for size in slot.shape[: slot.rank]]
        self.buffers[key] = Fenced(shape, DTYPES[slot.dtype], self._alignment(slot.role))

    def _only(self, role):
        return next(buffer.array for key, buffer in self.buffers.items() if key[0] == role)

    def get(self, role, name):
        return self.buffers[role, name].array.copy()

    def snapshot(self, roles=(Role.PARAMETER, Role.STATE)):
        return {key: x.array.tobytes() for key, x in self.buffers.items() if key[0] in roles}

    def schedule(self, entry, batch_rows):
        return next(s for s in self.schedules if s.entry == entry and batch_rows <= s.max_rows)

    def run(self, entry, inputs, *, batch_rows=None, order=None):
        """Gives the finished call, with the mean `loss` of its rows."""
        rows = max(map(len, inputs.values()), default=1)
        for key in self.slots:
            if key[0] in (Role.INPUT, Role.OUTPUT):
                self._allocate(key, rows)
        for name, array in inputs.items():
            self.buffers[Role.INPUT, name].array[...] = array
        self._only(Role.LOSS_SUM)[...] = 0
        pointers = (c_void_p * len(self.slots))(
            *(
                self.buffers[key].array.ctypes.data if slot.entries >> entry & 1 else None
                for key, slot in self.slots.items()
            )
        )
        call = Call(
            ctypes.addressof(pointers), end=rows, batch_rows=batch_rows or rows, data_rows=rows
        )
        fences = list(self.buffers.values())
        if order is not None:
            fences.append(Fenced([rows], np.int64))
            fences[-1].array[:] = order
            call.order = fences[-1].array.ctypes.data

        schedule = self.schedule(entry, call.batch_rows)
        workers = min(self.workers, schedule.max_workers)
        size = schedule.workspace_bytes(call, workers)
        fences.append(Fenced([size], np.uint8, self.WORKSPACE_ALIGNMENT))
        call.workspace = fences[-1].array.ctypes.data
        unchanged = (
            (Role.INPUT,) if entry <= Entry.TRAIN else (Role.INPUT, Role.PARAMETER, Role.STATE)
        )
        before = self.snapshot(unchanged)
        self._execute(schedule, call, workers, fences)
        assert all(fence.is_intact() for fence in fences)
        assert self.snapshot(unchanged) == before
        call.loss = self._only(Role.LOSS_SUM).item() / rows
        return call
